package npy_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func counts[T tensor.Element](convert func(int) T, dims ...int) *tensor.Tensor {
	data := make([]T, tensor.Shape(dims).Size())
	for i := range data {
		data[i] = convert(i)
	}
	return tensor.Of(data, dims...)
}

func realCounts[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64]() *tensor.Tensor {
	return counts(func(i int) T { return T(i) }, 2, 3)
}

// numpyArrays returns what testdata/generate.py saves.
func numpyArrays() map[string]*tensor.Tensor {
	words := tensor.Of([]string{"", "a\x00b", "naïve", "数🙂"}, 2, 2)
	arrays := map[string]*tensor.Tensor{
		"scalar":  tensor.Scalar[float32](2.5),
		"empty":   tensor.Of([]int64{}, 2, 0, 3),
		"fortran": counts(func(i int) int32 { return int32(i) }, 2, 3, 4),
		"bytes":   words, "unicode": words, "unicode/big/fortran": words,
		"version:2": tensor.Of([]uint8{2}), "version:3": tensor.Of([]uint8{3}),
	}
	for code, numbers := range map[string]*tensor.Tensor{
		"b1": counts(func(i int) bool { return i > 0 }, 2, 3),
		"i1": realCounts[int8](), "i2": realCounts[int16](), "i4": realCounts[int32](), "i8": realCounts[int64](),
		"u1": realCounts[uint8](), "u2": realCounts[uint16](), "u4": realCounts[uint32](), "u8": realCounts[uint64](),
		"f2": counts(func(i int) tensor.F16 { return tensor.ToF16(float32(i)) }, 2, 3),
		"f4": realCounts[float32](), "f8": realCounts[float64](),
		"c8":  counts(func(i int) complex64 { return complex(float32(i), 1) }, 2, 3),
		"c16": counts(func(i int) complex128 { return complex(float64(i), 1) }, 2, 3),
	} {
		arrays["little/"+code], arrays["big/"+code] = numbers, numbers
	}
	return arrays
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encoded(t *testing.T, array *tensor.Tensor) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := npy.Write(&file, array); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func archived(t *testing.T, arrays map[string]*tensor.Tensor) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := npy.WriteArchive(&file, arrays); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func readArchive(file []byte) (map[string]*tensor.Tensor, error) {
	return npy.ReadArchive(bytes.NewReader(file), int64(len(file)))
}

func withHeader(header, data string) string {
	return string(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))) + header + data
}

func described(descr, shape, data string) string {
	return withHeader(fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': %s}", descr, shape), data)
}

func wantError(t *testing.T, err error, code codes.Code, words string) {
	t.Helper()
	if errs.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v (%v), want %v with %q", errs.Code(err), err, code, words)
	}
}

func TestArchivesHoldTheirArrays(t *testing.T) {
	want := numpyArrays()
	for writer, file := range map[string][]byte{"NumPy": must(os.ReadFile("testdata/numpy.npz")), "WriteArchive": archived(t, want)} {
		got := must(readArchive(file))
		if len(got) != len(want) {
			t.Fatalf("from %s, read %d arrays of %d", writer, len(got), len(want))
		}
		for key := range want {
			t.Run(writer+"/"+key, func(t *testing.T) { kerneltest.Near(t, got[key], want[key], 0) })
		}
	}
}

func TestWriteGivesNumPysBytes(t *testing.T) {
	archive := must(zip.OpenReader("testdata/numpy.npz"))
	defer archive.Close()
	for key, array := range numpyArrays() {
		if strings.HasPrefix(key, "little/") || slices.Contains([]string{"scalar", "empty", "bytes"}, key) {
			if got, want := encoded(t, array), must(io.ReadAll(must(archive.Open(key+".npy")))); !bytes.Equal(got, want) {
				t.Errorf("%s:\n got %q\nwant %q", key, got, want)
			}
		}
	}
}

func TestWriteArchiveIsSortedAndRepeatable(t *testing.T) {
	arrays := numpyArrays()
	file := archived(t, arrays)
	if !bytes.Equal(file, archived(t, arrays)) {
		t.Error("two writes differ")
	}
	var keys []string
	for _, member := range must(zip.NewReader(bytes.NewReader(file), int64(len(file)))).File {
		keys = append(keys, strings.TrimSuffix(member.Name, ".npy"))
	}
	if !slices.Equal(keys, slices.Sorted(maps.Keys(arrays))) {
		t.Errorf("the keys are %q", keys)
	}
}

func TestReadStopsAtTheEndOfAnArray(t *testing.T) {
	first, second := tensor.Of([]string{"", ""}), tensor.Of([]int16{7})
	stream := bytes.NewReader(slices.Concat(encoded(t, first), encoded(t, second)))
	kerneltest.Near(t, must(npy.Read(stream)), first, 0)
	kerneltest.Near(t, must(npy.Read(stream)), second, 0)
}

func TestBFloat16IsWrittenAsFloat32(t *testing.T) {
	if got, want := encoded(t, tensor.Scalar(tensor.ToBF16(-1.5))), encoded(t, tensor.Scalar[float32](-1.5)); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReadTakesOtherWritersHeaders(t *testing.T) {
	for file, want := range map[string]*tensor.Tensor{
		withHeader(`{"shape":(2L,),"fortran_order":False,"descr":"u1"}`, "\x01\x02"): tensor.Of([]uint8{1, 2}),
		described("'|b1'", "(2,)", "\x00\xff"):                                       tensor.Of([]bool{false, true}),
		described("'|S0'", "(0,)", ""):                                               tensor.Of([]string{}),
	} {
		if got := must(npy.Read(strings.NewReader(file))); !bytes.Equal(encoded(t, got), encoded(t, want)) {
			t.Errorf("%q: got %v, want %v", file, got, want)
		}
	}
}

func TestReadRefusesBadFiles(t *testing.T) {
	for _, c := range []struct {
		file  string
		code  codes.Code
		words string
	}{
		{"1,2,3\n4,5,6\n", codes.InvalidArgument, "not a .npy file"},
		{"\x93NUMPY\x04\x00", codes.Unimplemented, "version 4"},
		{"\x93NUMPY\x02\x00\xff\xff\xff\xff", codes.InvalidArgument, "over the limit"},
		{withHeader("{}", ""), codes.InvalidArgument, "must give descr"},
		{described("'|O'", "(1,)", ""), codes.Unimplemented, "pickled"},
		{described("[('a', '<i4')]", "(1,)", ""), codes.Unimplemented, "records"},
		{described("'<M8[s]'", "(1,)", ""), codes.Unimplemented, `"M8[s]"`},
		{described("'<f4'", "(-1,)", ""), codes.InvalidArgument, "negative"},
		{described("'<f4'", "(x,)", ""), codes.InvalidArgument, `"x"`},
		{described("'<f4'", "(4294967296, 4294967296)", ""), codes.InvalidArgument, "too many"},
		{described("'<f4'", "(1000000000000,)", ""), codes.ResourceExhausted, "over the limit"},
		{described("'<U999999999'", "(5,)", ""), codes.ResourceExhausted, "over the limit"},
		{described("'<U1'", "(2,)", "a\x00\x00\x00\xe9\xdc\x00\x00"), codes.InvalidArgument, "string 1 has U+DCE9"},
		{described("'|S0'", "(1000000000,)", ""), codes.InvalidArgument, "width of 0"},
	} {
		_, err := npy.Read(strings.NewReader(c.file))
		wantError(t, err, c.code, c.words)
	}
	if _, err := npy.Read(iotest.ErrReader(os.ErrClosed)); !errors.Is(err, os.ErrClosed) {
		t.Errorf("the reader's error became %v", err)
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	array := tensor.Of([]float32{1, 2, 3})
	file := encoded(t, array)
	for end := range file {
		_, err := npy.Read(bytes.NewReader(file[:end]))
		wantError(t, err, codes.DataLoss, "truncated")
	}
	file = archived(t, map[string]*tensor.Tensor{"x": array})
	for end := range file {
		_, err := readArchive(file[:end])
		wantError(t, err, codes.InvalidArgument, "truncated")
	}
}

func TestAHeaderAloneAllocatesLittle(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := npy.Read(strings.NewReader(described("'<f8'", "(1000000000,)", "12345678")))
	runtime.ReadMemStats(&after)
	wantError(t, err, codes.DataLoss, "7999999992 bytes short")
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func TestAStreamOfUnknownLengthGivesTheSameArray(t *testing.T) {
	values := make([]int64, 50_001)
	for i := range values {
		values[i] = int64(i)
	}
	file := encoded(t, tensor.Of(values))
	kerneltest.Near(t, must(npy.Read(iotest.HalfReader(bytes.NewReader(file)))), tensor.Of(values), 0)
	_, err := npy.Read(iotest.HalfReader(bytes.NewReader(file[:len(file)-3])))
	wantError(t, err, codes.DataLoss, "3 bytes short")
}

func TestReadMemberReadsOnlyItsArray(t *testing.T) {
	good := tensor.Of([]int32{1})
	file := archived(t, map[string]*tensor.Tensor{"dense/kernel:0": good, "word": tensor.Scalar("original")})
	file = bytes.Replace(file, []byte("original"), []byte("tampered"), 1)
	member := func(key string) (*tensor.Tensor, error) {
		return npy.ReadMember(bytes.NewReader(file), int64(len(file)), key)
	}
	kerneltest.Near(t, must(member("dense/kernel:0")), good, 0)
	_, err := member("word")
	wantError(t, err, codes.DataLoss, `array "word" is damaged`)
	_, err = member("bias")
	wantError(t, err, codes.NotFound, `"dense/kernel:0", "word"`)
}

func TestNothingIsWrittenOfWhatNumPyLacks(t *testing.T) {
	for _, c := range []struct {
		array *tensor.Tensor
		code  codes.Code
		words string
	}{
		{tensor.Scalar(tensor.Handle{}), codes.Unimplemented, "resource"},
		{tensor.Scalar(tensor.Box{}), codes.Unimplemented, "variant"},
		{must(tensor.New(tensor.Int4, nil)), codes.Unimplemented, "int4"},
		{nil, codes.InvalidArgument, "nil"},
	} {
		var file bytes.Buffer
		wantError(t, npy.Write(&file, c.array), c.code, c.words)
		large := tensor.Of(make([]byte, 1<<16))
		wantError(t, npy.WriteArchive(&file, map[string]*tensor.Tensor{"a": large, "b": c.array}), c.code, `array "b"`)
		if file.Len() > 0 {
			t.Errorf("%d bytes were written for %v", file.Len(), c.array)
		}
	}
}
