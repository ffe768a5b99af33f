package image

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

// suite is some files, each with TensorFlow's result for each of some calls. testdata/generate.py writes them.
type suite struct {
	Calls []call
	Files []struct {
		Name, Results string
		Contents      []byte
	}
}

// call is an op's name, under "op", and its attributes.
type call map[string]any

func readSuites(t testing.TB) (suites map[string]suite) {
	t.Helper()
	text, err := os.ReadFile("testdata/decoded.json")
	expect.OK(t, err)
	expect.OK(t, json.Unmarshal(text, &suites))
	return suites
}

func (c call) try(d *kerneltest.Device, file []byte) ([]*tensor.Tensor, error) {
	attrs := op.Attrs{}
	for name, value := range c {
		switch name {
		case "op":
			continue
		case "channels", "ratio":
			value = int(value.(float64))
		case "acceptable_fraction":
			value = float32(value.(float64))
		case "dtype":
			value = map[any]tensor.DType{"uint8": tensor.Uint8, "uint16": tensor.Uint16, "float32": tensor.Float32}[value]
		}
		attrs[name] = op.Attr(value)
	}
	return d.Try(c["op"].(string), attrs, tensor.Scalar(string(file)))
}

// summarize returns an outcome in the form that a suite has.
func summarize(outputs []*tensor.Tensor, err error) string {
	if errs.Code(err) == codes.InvalidArgument {
		return "refused"
	} else if err != nil {
		return err.Error()
	}
	var dims []byte
	for _, dim := range outputs[0].Shape() {
		dims = binary.LittleEndian.AppendUint64(dims, uint64(dim))
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(append(dims, outputs[0].Bytes()...)))
}

func TestDecodersGiveTensorFlowsPixels(t *testing.T) {
	for name, s := range readSuites(t) {
		t.Run(name, func(t *testing.T) {
			d := kerneltest.New(t, Ops())
			for _, file := range s.Files {
				for i, want := range strings.Fields(file.Results) {
					if outputs, err := s.Calls[i].try(d, file.Contents); summarize(outputs, err) != want {
						t.Errorf("%s, %v: got %s (%v), want %s", file.Name, s.Calls[i], summarize(outputs, err), err, want)
					}
				}
			}
		})
	}
}

// A JPEG's Huffman tables are larger if much of the file remains, as it does in none of the suite's.
func TestDataAfterAJPEGChangeNoPixel(t *testing.T) {
	const end = "\xff\xd9"
	d, s := kerneltest.New(t, Ops()), readSuites(t)["JPEG"]
	for _, file := range s.Files {
		longer := slices.Concat(file.Contents, make([]byte, 8<<10), []byte(end))
		for i, want := range strings.Fields(file.Results) {
			if got := summarize(s.Calls[i].try(d, longer)); got != want && bytes.HasSuffix(file.Contents, []byte(end)) {
				t.Errorf("%s, %v: got %s, want %s", file.Name, s.Calls[i], got, want)
			}
		}
	}
}

// fileNamed returns a copy of a file of the suites.
func fileNamed(t testing.TB, suiteName, name string) []byte {
	t.Helper()
	for _, file := range readSuites(t)[suiteName].Files {
		if file.Name == name {
			return file.Contents
		}
	}
	t.Fatalf("suite %s has no file %q", suiteName, name)
	return nil
}

// withBudget returns a device that refuses any one allocation above a size.
func withBudget(t testing.TB, limit int) *kerneltest.Device {
	d := kerneltest.New(t, Ops())
	d.Pool.Limit = func(bytes int, allocate func()) error {
		if bytes > limit {
			return errs.New(codes.ResourceExhausted, "%d bytes are over the budget", bytes)
		}
		allocate()
		return nil
	}
	return d
}

// allocatedBy returns how many bytes a function takes from the heap.
func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// repairSums corrects those of a PNG's chunks, so that damage reaches what reads them.
func repairSums(file []byte) []byte {
	for at := 8; at+12 <= len(file); {
		end := at + 8 + int(binary.BigEndian.Uint32(file[at:]))
		if end+4 > len(file) {
			break
		}
		binary.BigEndian.PutUint32(file[end:], crc32.ChecksumIEEE(file[at+4:end]))
		at = end + 4
	}
	return file
}

// declaringMuch returns small files whose headers give them 4,000 pixels a side, or 2,000 frames.
func declaringMuch(t testing.TB) map[string][]byte {
	enlarged := func(file []byte, after string, offset int, size string) []byte {
		copy(file[strings.Index(string(file), after)+offset:], size)
		return file
	}
	blank := func(sides ...int) []byte {
		var file bytes.Buffer
		animation := gif.GIF{Delay: make([]int, len(sides))}
		for _, side := range sides {
			animation.Image = append(animation.Image, image.NewPaletted(image.Rect(0, 0, side, side), color.Palette{color.Black}))
		}
		expect.OK(t, gif.EncodeAll(&file, &animation))
		return file.Bytes()
	}
	return map[string][]byte{
		"baseline JPEG":    enlarged(fileNamed(t, "JPEG", "sampling 2x2"), "\xff\xc0", 5, "\x0f\xa0\x0f\xa0"),
		"progressive JPEG": enlarged(fileNamed(t, "JPEG", "progressive"), "\xff\xc2", 5, "\x0f\xa0\x0f\xa0"),
		"PNG":              repairSums(enlarged(fileNamed(t, "every op", "PNG"), "IHDR", 4, "\x00\x00\x0f\xa0\x00\x00\x0f\xa0")),
		"GIF":              blank(4000),
		"animation":        blank(append([]int{100}, slices.Repeat([]int{1}, 2000)...)...),
	}
}

func TestWhatAFileDeclaresIsCheckedBeforeItIsTaken(t *testing.T) {
	const budget = 4 << 20
	d, files := withBudget(t, budget), declaringMuch(t)
	for name, file := range files {
		contents := tensor.Scalar(string(file))
		if taken := allocatedBy(func() { d.Fails(codes.ResourceExhausted, "budget", "DecodeImage", nil, contents) }); taken > budget {
			t.Errorf("%s: %d bytes were taken before the refusal", name, taken)
		}
		if cost := decodeCost([]*tensor.Tensor{contents}); cost < 4e7 {
			t.Errorf("%s: the cost is only %d", name, cost)
		}
	}
	// Only the coefficients are over the budget.
	d.Fails(codes.ResourceExhausted, "budget", "DecodeJpeg", op.With("ratio", 8, "channels", 1), tensor.Scalar(string(files["progressive JPEG"])))
}

func TestDecodersNameWhatIsWrong(t *testing.T) {
	d := kerneltest.New(t, Ops())
	fails := func(words, name string, attrs op.Attrs, file []byte) {
		t.Helper()
		d.Fails(codes.InvalidArgument, words, name, attrs, tensor.Scalar(string(file)))
	}
	png, jpeg := fileNamed(t, "every op", "PNG"), fileNamed(t, "JPEG", "sampling 1x1")
	for length := 8; length < len(png); length++ {
		fails("PNG is truncated", "DecodePng", nil, png[:length])
	}
	fails("not a JPEG, PNG, GIF or BMP", "DecodeImage", nil, nil)
	fails("channels must", "DecodePng", op.With("channels", 2), png)
	fails("dct_method must", "DecodeJpeg", op.With("dct_method", "FLOAT"), jpeg)
	fails("truncated after 32 of its 35 rows", "DecodeJpeg", nil, jpeg[:len(jpeg)-20])
	fails("a BMP image", "DecodePng", nil, fileNamed(t, "every op", "BMP"))
	fails("has 2 frames", "DecodeJpeg", nil, fileNamed(t, "every op", "animation"))
	fails("GIF is truncated", "DecodeGif", nil, fileNamed(t, "GIF", "a full dictionary")[:2000])
	copy(png[16:], "\x00\x01\x00\x00\x00\x01\x00\x00")
	fails("65536 by 65536 is over the limit", "DecodeImage", nil, repairSums(png))
}

// checkDecodesOrRefuses also fails the test if a kernel panics, or gives other pixels a second time.
func checkDecodesOrRefuses(t *testing.T, d *kerneltest.Device, c call, file []byte) {
	t.Helper()
	if strings.HasPrefix(string(file), pngFormat.magic) {
		file = repairSums(slices.Clone(file))
	}
	if _, err := c.try(d, file); err != nil && errs.Code(err) != codes.InvalidArgument && errs.Code(err) != codes.ResourceExhausted {
		t.Errorf("%v on %q: %v", c, file, err)
	}
}

func mutated(random *rand.Rand, file []byte) []byte {
	file = slices.Clone(file)
	for range 1 + random.IntN(3) {
		switch at := random.IntN(len(file)); random.IntN(8) {
		case 0:
			file = file[:at+1]
		case 1:
			file = slices.Delete(file, at+1, min(at+1+random.IntN(20), len(file)))
		case 2:
			file = slices.Insert(file, at, 0xff, byte(random.Uint32()))
		case 3, 4:
			file[at] ^= 1 << random.IntN(8)
		default:
			file[at] = byte(random.Uint32())
		}
	}
	return file
}

func TestDamagedFilesAreDecodedOrRefused(t *testing.T) {
	d, random, suites := withBudget(t, 1<<18), rand.New(rand.NewPCG(1, 2)), readSuites(t)
	for _, name := range slices.Sorted(maps.Keys(suites)) {
		s := suites[name]
		for _, file := range s.Files {
			taken := allocatedBy(func() {
				for range 40 {
					checkDecodesOrRefuses(t, d, s.Calls[random.IntN(len(s.Calls))], mutated(random, file.Contents))
				}
			})
			if taken > 40<<21 {
				t.Errorf("damaged forms of %s %q took %d bytes", name, file.Name, taken)
			}
		}
	}
}

func FuzzDecoders(f *testing.F) {
	var calls []call
	suites := readSuites(f)
	for _, name := range slices.Sorted(maps.Keys(suites)) {
		for i, file := range suites[name].Files {
			f.Add(file.Contents, uint8(len(calls)+i%len(suites[name].Calls)))
		}
		calls = append(calls, suites[name].Calls...)
	}
	f.Fuzz(func(t *testing.T, file []byte, which uint8) {
		checkDecodesOrRefuses(t, withBudget(t, 1<<18), calls[int(which)%len(calls)], file)
	})
}
