package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/table"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

const wholeShard = "whole.data-00000-of-00001"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixtures returns a copy of what testdata/generate.py wrote.
func fixtures() fstest.MapFS {
	files := fstest.MapFS{}
	for _, entry := range must(os.ReadDir("testdata")) {
		files[entry.Name()] = &fstest.MapFile{Data: must(os.ReadFile("testdata/" + entry.Name()))}
	}
	return files
}

func read(files fs.FS, prefix, name, slice string) (*tensor.Tensor, error) {
	r, err := Open(files, prefix, Guard{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	stored, err := r.Find(name, must(ParseSlice(slice)))
	if err != nil {
		return nil, err
	}
	return stored.Read()
}

func wantError(t *testing.T, err error, code codes.Code, words ...string) {
	t.Helper()
	if errs.Code(err) != code || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Errorf("got %v (%v), want %v with %q", errs.Code(err), err, code, words)
	}
}

// rewrite changes one message in an index. It compresses the index, as early releases of TensorFlow did.
func rewrite[M proto.Message](files fstest.MapFS, prefix, key string, message M, change func(M)) {
	index := must(parseIndex(files[prefix+IndexSuffix].Data, Guard{}))
	err := proto.Unmarshal(index[key], message)
	change(message)
	index[key] = must(proto.Marshal(message))
	var file bytes.Buffer
	w := table.NewWriter(&file, &opt.Options{Compression: opt.SnappyCompression, BlockSize: 128})
	for _, key := range slices.Sorted(maps.Keys(index)) {
		err = errors.Join(err, w.Append([]byte(key), index[key]))
	}
	err = errors.Join(err, w.Close())
	files[prefix+IndexSuffix].Data = must(file.Bytes(), err)
}

func TestReadsEveryType(t *testing.T) {
	files := fixtures()
	want := map[string]string{
		"bool":       "bool[2,3] [[false true true] [true true true]]",
		"scalar":     "float32[] 2.5",
		"empty":      "float32[2,0] []",
		"strings":    `string[2,2] [["" "a\x00b"] ["\xff" "` + strings.Repeat("x", 200) + `"]]`,
		"no strings": "string[0] []",
	}
	for dtype := range strings.FieldsSeq("int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64") {
		want[dtype] = dtype + "[2,3] [[0 1 2] [3 4 5]]"
	}
	for _, dtype := range []string{"complex64", "complex128"} {
		want[dtype] = dtype + "[2,3] [[(0+0i) (1+0i) (2+0i)] [(3+0i) (4+0i) (5+0i)]]"
	}
	for name, text := range want {
		if got := must(read(files, "whole", name, "")); got.String() != text {
			t.Errorf("%s: got %v, want %s", name, got, text)
		}
	}
}

func TestSpecsListTensorsAndNotTheirSlices(t *testing.T) {
	got := fmt.Sprint(must(must(Open(fixtures(), "sliced", Guard{})).Specs()))
	want := "map[cube/boxes:int32[4,5,6] cube/rows:int32[4,5,6] cube/whole:int32[4,5,6] sparse:int64[72057594037927936] words:string[2,2]]"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnySliceIsTheSameHoweverItWasSaved(t *testing.T) {
	files, random := fixtures(), rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var start, length [3]int
		var extents [3]string
		for axis, size := range []int{4, 5, 6} {
			length[axis], extents[axis] = size, "-"
			if random.IntN(2) == 0 {
				start[axis] = random.IntN(size)
				length[axis] = 1 + random.IntN(size-start[axis])
				extents[axis] = fmt.Sprintf("%d,%d", start[axis], length[axis])
			}
		}
		var want []int32
		for i := range length[0] {
			for j := range length[1] {
				for k := range length[2] {
					want = append(want, int32((start[0]+i)*30+(start[1]+j)*6+start[2]+k))
				}
			}
		}
		for _, name := range []string{"cube/whole", "cube/rows", "cube/boxes"} {
			kerneltest.Near(t, must(read(files, "sliced", name, "4 5 6 "+strings.Join(extents[:], ":"))), tensor.Of(want, length[:]...), 0)
		}
	}
	kerneltest.Near(t, must(read(files, "sliced", "words", "")), tensor.Of([]string{"a", "bb", "ccc", ""}, 2, 2), 0)
}

func TestFindsSlicesWhoseKeysHoldLargeNumbers(t *testing.T) {
	files := fixtures()
	for _, start := range []int64{63, 64, 8191, 8192, 1 << 20, 1 << 40, 1 << 55} {
		kerneltest.Near(t, must(read(files, "sliced", "sparse", fmt.Sprintf("%d %d,1", 1<<56, start))), tensor.Of([]int64{start}), 0)
	}
}

func TestSignedCodesSortAsTheirValues(t *testing.T) {
	values := []int64{math.MinInt64, math.MaxInt64}
	for shift := range 63 {
		values = append(values, 1<<shift, 1<<shift-1, -1<<shift, -1<<shift-1)
	}
	slices.Sort(values)
	values = slices.Compact(values)
	for i, value := range values[1:] {
		if before, after := appendSigned(nil, values[i]), appendSigned(nil, value); bytes.Compare(before, after) >= 0 {
			t.Errorf("%d is %x, but %d is %x", values[i], before, value, after)
		}
	}
}

func TestParseSliceRefusesBadText(t *testing.T) {
	for _, text := range []string{"-", " ", "2 3", "x 3 -:-", "2 3 0,0:-", "2 3 -1,1:-", "2 3 0,-1:-", "2 3 0,1,1:-", "-2 -"} {
		_, err := ParseSlice(text)
		wantError(t, err, codes.InvalidArgument)
	}
	for _, text := range []string{"2 3 -", "2 3 1,2:-", "2 9223372036854775807,9223372036854775807"} {
		_, err := ParseSlice(text)
		wantError(t, err, codes.Internal, "doesn't fit")
	}
}

func TestSaysWhatIsMissing(t *testing.T) {
	files := fixtures()
	delete(files, "sliced.data-00001-of-00002")
	for _, c := range []struct {
		prefix, name, slice string
		code                codes.Code
		words               string
	}{
		{"other", "int32", "", codes.NotFound, "other.index"},
		{"sliced", "cube", "", codes.NotFound, `"cube/boxes", "cube/rows", "cube/whole", "sparse", "words"`},
		{"sliced", "", "", codes.NotFound, `no tensor ""`},
		{"sliced", "cube/rows", "", codes.NotFound, "sliced.data-00001-of-00002"},
		{"sliced", "sparse", "", codes.InvalidArgument, "only some slices"},
		{"whole", "int32", "2 4 -:-", codes.InvalidArgument, "saved with shape [2,3]"},
	} {
		_, err := read(files, c.prefix, c.name, c.slice)
		wantError(t, err, c.code, c.words)
	}
	kerneltest.Near(t, must(read(files, "sliced", "cube/rows", "4 5 6 0,1:1,1:0,2")), tensor.Of([]int32{6, 7}, 1, 1, 2), 0)
}

func TestDamageToATensorIsNamed(t *testing.T) {
	files := fixtures()
	data := files[wholeShard].Data
	for _, name := range []string{"float32", "strings"} {
		entry, _, err := must(Open(files, "whole", Guard{})).entry(name, name)
		for at := must(entry, err).GetOffset(); at < entry.GetOffset()+entry.GetSize(); at++ {
			files[wholeShard].Data = slices.Clone(data)
			files[wholeShard].Data[at] ^= 0x81
			_, err := read(files, "whole", name, "")
			wantError(t, err, codes.DataLoss, wholeShard, name)
			files[wholeShard].Data = data[:at]
			_, err = read(files, "whole", name, "")
			wantError(t, err, codes.DataLoss, wholeShard, name, "truncated")
		}
	}
}

func TestDamageToAnIndexIsNamedOrHarmless(t *testing.T) {
	files := fixtures()
	index := files["whole.index"]
	data, want := index.Data, must(Open(files, "whole", Guard{})).index
	for at := range data {
		index.Data = data[:at]
		_, err := Open(files, "whole", Guard{})
		wantError(t, err, codes.DataLoss, "whole.index")
		index.Data = slices.Clone(data)
		index.Data[at] ^= 0x81
		if r, err := Open(files, "whole", Guard{}); err != nil || !maps.EqualFunc(r.index, want, bytes.Equal) { // The footer has padding.
			wantError(t, err, codes.DataLoss, "whole.index")
		}
	}
	index.Data = slices.Clone(data)
	copy(index.Data[len(data)-footerBytes:], binary.AppendUvarint([]byte{0}, 1<<44))
	_, err := Open(files, "whole", Guard{})
	wantError(t, err, codes.DataLoss, errBadBlock.Error())
}

func TestEntriesAreCheckedBeforeUse(t *testing.T) {
	type entry = tfpb.BundleEntryProto
	huge := tensor.Ranked(1 << 40).Proto()
	for _, c := range []struct {
		name, words string
		change      func(*entry)
	}{
		{"cube/whole", "doesn't hold", func(e *entry) { e.Shape = huge }},
		{"cube/whole", "doesn't hold", func(e *entry) { e.Shape, e.Dtype = huge, tfpb.DataType_DT_STRING }},
		{"cube/whole", "truncated", func(e *entry) { e.Shape, e.Size = huge, 4<<40 }},
		{"cube/whole", "truncated", func(e *entry) { e.Offset = math.MaxInt64 }},
		{"cube/whole", "shape is invalid", func(e *entry) { e.Shape = tensor.Ranked(1<<40, 1<<40).Proto() }},
		{"cube/whole", "no offset -1", func(e *entry) { e.Offset = -1 }},
		{"cube/whole", "shard 2 of 2", func(e *entry) { e.ShardId = 2 }},
		{"cube/rows", "overlap", func(e *entry) { e.Slices[1] = e.Slices[0] }},
		{"cube/rows", "outside", func(e *entry) { e.Slices[0].Extent[0].Start = 4 }},
		{"cube/rows", "missing", func(e *entry) { e.Slices[0].Extent[0].Start = 3 }},
		{"cube/rows", "doesn't hold", func(e *entry) { e.Dtype = tfpb.DataType_DT_FLOAT }},
	} {
		files := fixtures()
		rewrite(files, "sliced", c.name, &entry{}, c.change)
		_, err := must(Open(files, "sliced", Guard{})).Find(c.name, nil)
		wantError(t, err, codes.DataLoss, c.name, c.words)
	}
}

type streamsOnly struct{ fs.FS }

func (s streamsOnly) Open(path string) (fs.File, error) {
	file, err := s.FS.Open(path)
	return struct{ fs.File }{file}, err
}

func TestSaysWhatItCannotRead(t *testing.T) {
	files := fixtures()
	_, err := read(streamsOnly{files}, "whole", "int32", "")
	wantError(t, err, codes.Unimplemented, wholeShard, "io.ReaderAt")

	rewrite(files, "whole", "int32", &tfpb.BundleEntryProto{}, func(e *tfpb.BundleEntryProto) { e.Dtype = tfpb.DataType_DT_VARIANT })
	_, err = read(files, "whole", "int32", "")
	wantError(t, err, codes.Unimplemented, "variant")

	type header = tfpb.BundleHeaderProto
	rewrite(files, "whole", headerKey, &header{}, func(h *header) { h.Version.MinConsumer = 2 })
	_, err = Open(files, "whole", Guard{})
	wantError(t, err, codes.InvalidArgument, "newer")

	rewrite(files, "sliced", headerKey, &header{}, func(h *header) { h.Endianness = tfpb.BundleHeaderProto_BIG })
	_, err = Open(files, "sliced", Guard{})
	wantError(t, err, codes.Unimplemented, "big-endian")
}

func TestReadingStopsOnAbort(t *testing.T) {
	var aborted atomic.Bool
	stored := must(must(Open(fixtures(), "whole", Guard{Aborted: &aborted})).Find("scalar", nil))
	aborted.Store(true)
	if err := stored.ReadInto(tensor.Scalar[float32](0)); !errors.Is(err, op.ErrAborted) {
		t.Errorf("got %v", err)
	}
}

func TestRowsAreReadInPlace(t *testing.T) {
	r := must(Open(fixtures(), "sliced", Guard{}))
	for name, want := range map[string]bool{"cube/whole": true, "cube/rows": true, "cube/boxes": false} {
		stored := must(r.Find(name, nil))
		if got := !slices.ContainsFunc(stored.pieces, func(p piece) bool { return !p.isOneRunOf(stored.slice) }); got != want {
			t.Errorf("%s is read in place: %v", name, got)
		}
	}
}
