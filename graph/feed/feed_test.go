package feed_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/feed"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// inputs are named for their types or shapes. Any other has neither.
var inputs = map[string]tensor.Spec{
	"float16": {DType: tensor.Float16}, "float32": {DType: tensor.Float32}, "int32": {DType: tensor.Int32}, "int64": {DType: tensor.Int64},
	"uint8": {DType: tensor.Uint8}, "uint64": {DType: tensor.Uint64}, "bool": {DType: tensor.Bool}, "string": {DType: tensor.String},
	"scalar":  {DType: tensor.Float32, Shape: tensor.Ranked()},
	"vector":  {DType: tensor.Float32, Shape: tensor.Ranked(tensor.Unknown)},
	"pairs":   {DType: tensor.Float32, Shape: tensor.Ranked(tensor.Unknown, 2)},
	"squares": {DType: tensor.Float32, Shape: tensor.Ranked(tensor.Unknown, 2, 2)},
	"text":    {DType: tensor.String, Shape: tensor.Ranked(tensor.Unknown)},
}

// prepare takes "NAME=SOURCE", and what the source's file holds if it has one. It returns a function that reads the feed.
func prepare(t *testing.T, flag, contents string) func() (*tensor.Tensor, error) {
	t.Helper()
	dir := t.TempDir()
	name, source, _ := strings.Cut(flag, "=")
	if contents != "" {
		file := source[:strings.IndexAny(source+":", "[:")]
		expect.OK(t, os.WriteFile(filepath.Join(dir, file), []byte(contents), 0o600))
	}
	return func() (*tensor.Tensor, error) {
		return feed.Read(source, dir, name, inputs[strings.TrimSuffix(name, ":0")])
	}
}

// cases are each a flag, the contents of its file, and what is wanted.
type cases [][3]string

func (cs cases) give(t *testing.T) {
	t.Helper()
	for _, c := range cs {
		if got, err := prepare(t, c[0], c[1])(); err != nil || got.String() != c[2] {
			t.Errorf("%s with %q: got %v and error %v, want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func (cs cases) fail(t *testing.T, code codes.Code) {
	t.Helper()
	for _, c := range cs {
		t.Run(c[0], func(t *testing.T) {
			t.Logf("the file holds %.100q", c[1])
			_, err := prepare(t, c[0], c[1])()
			expect.Error(t, err, code, c[2])
		})
	}
}

func npyOf(t *testing.T, value *tensor.Tensor) string {
	var file bytes.Buffer
	expect.OK(t, npy.Write(&file, value))
	return file.String()
}

func TestAFeedTakesItsInputsType(t *testing.T) {
	var archive bytes.Buffer
	expect.OK(t, npy.WriteArchive(&archive, map[string]*tensor.Tensor{"int32": tensor.Scalar[int64](1), "uint8:0": tensor.Scalar[int64](2)}))
	cases{
		{"float32=3", "", "float32[] 3"},
		{"float32=-.5", "", "float32[] -0.5"},
		{"float32=nan", "", "float32[] NaN"},
		{"int32=1,2.0,1e3", "", "int32[3] [1 2 1000]"},
		{"int64:0=[[9007199254740993], [-1]]", "", "int64[2,1] [[9007199254740993] [-1]]"},
		{"uint64=18446744073709551615", "", "uint64[] 18446744073709551615"},
		{"bool=True", "", "bool[] true"},
		{"float16=[]", "", "float16[0] []"},
		{`string="a.npy"`, "", `string[] "a.npy"`},
		{"int32=a.json", "\ufeff[1,\r\n 2]", "int32[2] [1 2]"},
		{"int32:0=a.json", `{"other": 1, "int32": 2}`, "int32[] 2"},
		{"int32=a.JSON[other]", `{"other": 1, "int32": 2}`, "int32[] 1"},
		{"float32=a.npy", npyOf(t, tensor.Of([]float64{0.1, math.Inf(1)})), "float32[2] [0.1 +Inf]"},
		{"float32=a.npy", npyOf(t, tensor.Of([]uint8{255})), "float32[1] [255]"},
		{"int32=a.npy", npyOf(t, tensor.Of([]int64{math.MinInt32})), "int32[1] [-2147483648]"},
		{"int32=a.npy", npyOf(t, tensor.Of([]float64{7})), "int32[1] [7]"},
		{"int32:0=a.npz", archive.String(), "int32[] 1"},
		{"uint8=a.npz", archive.String(), "uint8[] 2"},
		{"text=a.json", `[" a ", "\u00e9\n", "007", 1.50]`, `string[4] [" a " "é\n" "007" "1.50"]`},
	}.give(t)
}

func TestAValueWithNoTypeTakesTheFirstThatHoldsIt(t *testing.T) {
	cases{
		{"x=1,2", "", "int32[2] [1 2]"},
		{"x=1.0", "", "float32[] 1"},
		{"x=.5", "", "float32[] 0.5"},
		{`x=[1, "NaN"]`, "", "float32[2] [1 NaN]"},
		{"x=True", "", "bool[] true"},
		{`x="007"`, "", `string[] "007"`},
	}.give(t)
}

func TestAFeedThatCantBeUsedSaysWhy(t *testing.T) {
	cases{
		{"int32=2147483648", "", "the value, 2147483648, doesn't fit in int32"},
		{"uint8=[1,-1]", "", "element [1], -1, doesn't fit in uint8"},
		{"uint64=1e20", "", "doesn't fit in uint64"},
		{"int32=1.5", "", "not a whole number"},
		{"int32=1.00000000000000000001", "", "not a whole number"},
		{"int32=1e-400", "", "not a whole number"},
		{"float16=70000", "", "doesn't fit in float16"},
		{`float32=["a"]`, "", `"a", is not a value of type float32`},
		{"int32=[[1,2],[3]]", "", "uneven"},
		{"int32=[1,[2]]", "", "uneven"},
		{"int32=[1,null]", "", "element [1] is null"},
		{"int32=[1 2]", "", "line 1"},
		{"int32=a.json[k]", "[1]", "not a JSON object"},
		{"int32=a.xlsx", "PK", "save a spreadsheet as CSV"},
		{"int32=a.npy", npyOf(t, tensor.Of([]int64{0, 1 << 31}, 1, 2)), "element [0,1], 2147483648, doesn't fit in int32"},
		{"uint64=a.npy", npyOf(t, tensor.Of([]int64{-1})), "doesn't fit in uint64"},
		{"float32=a.npy", npyOf(t, tensor.Of([]int64{1<<24 + 1})), "doesn't fit in float32"},
		{"float32=a.npy", npyOf(t, tensor.Of([]float64{1e39})), "doesn't fit in float32"},
		{"int32=a.npy", npyOf(t, tensor.Of([]float64{math.NaN()})), "doesn't fit in int32"},
		{"int32=a.json", `{"int32": 1, "int32": 2}`, `key "int32" is given twice`},
		{"int32=a.json", "[1]\n[2]", "line 2: there is more"},
		{"float32=a.json", "[1, NaN]", `write those as "NaN"`},
		{"int32=a.json:header", "[1]", "only a table takes"},
		{"int32=a.csv:headers", "1", "unknown option :headers"},
		{"int32=a.csv:skip=-1", "1", "unknown option :skip=-1"},
	}.fail(t, codes.InvalidArgument)
	cases{
		{"int32=a.csv[z]", "a,b\n1,2\n", `no column "z"; line 1 has "a", "b"`},
		{"int32=a.json", `{"a": 1, "b": 2}`, `its keys are "a", "b"`},
		{"string=hello", "", "double quotes"},
	}.fail(t, codes.NotFound)
}

func TestTextThatIsNotUTF8IsRefusedInEveryFormat(t *testing.T) {
	cases{
		{"text=\"caf\xe9\"", "", "line 1 is not UTF-8"},
		{"text=a.json", "[\n\"caf\xe9\"]", "line 2 is not UTF-8"},
		{"text=a.json", `["\ud800"]`, "line 1: invalid surrogate"},
		{"text=a.txt", "tea\ncaf\xe9\n", "line 2 is not UTF-8"},
		{"text=a.txt", "t\x00e\x00a\x00", "line 1 is not UTF-8"},
		{"text=a.csv", "text\ncaf\xe9\n", "line 2 is not UTF-8"},
		{"vector=a.tsv", "caf\xe9\n1\n", "line 1 is not UTF-8"},
	}.fail(t, codes.InvalidArgument)
}

func FuzzAFeedIsReadOrRefused(f *testing.F) {
	for _, seed := range []string{"a;b\n1,5;2\n", ",0,1\n0,1,2\n", `{"x": [[1], [2e3]]}`, "[[], []]", "x\n\"a\"\n", "sep= \n\"1\" 2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, flag := range []string{"int32=a.csv", "squares=a.txt", "text=a.txt", "string=a.csv:no-header", "float32=a.csv[a,b]", "uint64=a.json", "x=a.json"} {
			if got, err := prepare(t, flag, text)(); err == nil {
				expect.OK(t, got.Err())
			}
		}
	})
}
