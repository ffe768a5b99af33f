package troupe_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/expect"
)

// feeder reads feeds for a model that has an input named for each of some types and shapes.
type feeder struct {
	t     *testing.T
	model *troupe.Model
	dir   string
}

func newFeeder(t *testing.T) feeder {
	b := newBuilder(t)
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.Float32, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Uint64, tensor.Bool, tensor.String} {
		b.Placeholder(dtype.String(), dtype)
	}
	for name, dims := range map[string][]int{"scalar": {}, "vector": {tensor.Unknown}, "squares": {tensor.Unknown, 2, 2}} {
		b.Placeholder(name, tensor.Float32).With("shape", tensor.Ranked(dims...))
	}
	return feeder{t, load(t, newRuntime(t), b), t.TempDir()}
}

// read takes "NAME=SOURCE", and what the source's file holds if it has one.
func (f feeder) read(feed, contents string) (*tensor.Tensor, error) {
	name, source, _ := strings.Cut(feed, "=")
	if file, _, _ := strings.Cut(source, "["); contents != "" {
		writeFile(f.t, f.dir, file, contents)
	}
	plan := troupe.Plan{Dir: f.dir, Steps: []troupe.PlanStep{{Feeds: troupe.PlanFeeds{name: source}}}}
	step, err := plan.ReadStepFor(f.model, 0)
	return step.Feeds[name], err
}

func (f feeder) expect(feed, contents, want string) {
	f.t.Helper()
	got, err := f.read(feed, contents)
	if err != nil || got.String() != want {
		f.t.Errorf("%s with %q: got %v and error %v, want %s", feed, contents, got, err, want)
	}
}

func npyOf(t *testing.T, value *tensor.Tensor) string {
	var file bytes.Buffer
	expect.OK(t, npy.Write(&file, value))
	return file.String()
}

func TestAFeedTakesItsInputsTypeAndShape(t *testing.T) {
	var archive bytes.Buffer
	expect.OK(t, npy.WriteArchive(&archive, troupe.Tensors{"int32": tensor.Scalar[int64](1), "uint8:0": tensor.Scalar[int64](2)}))
	f := newFeeder(t)
	for _, c := range [][3]string{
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
		{"scalar=a.csv", "rate\n0.5\n", "float32[] 0.5"},
		{"vector=a.csv", "1\n2\n", "float32[2] [1 2]"},
		{"vector=a.csv", "2024Q1\n1\n2\n", "float32[2] [1 2]"},
		{"vector=a.csv", "Q1 2024\nprice\n1\n2\n", "float32[2] [1 2]"},
		{"vector=a.csv[O2]", "O2\n1\n2\n", "float32[2] [1 2]"},
		{"int32=a.csv", "O2\na,b\n2,3\n", "int32[1,2] [[2 3]]"},
		{"vector=a.csv", "id,Vector\nx,1\ny,2\n", "float32[2] [1 2]"},
		{"squares=a.csv", "1,2,3,4\n", "float32[1,2,2] [[[1 2] [3 4]]]"},
		{"int32=a.csv", "0,1\n2,3\n", "int32[2,2] [[0 1] [2 3]]"},
		{"int32=a.csv[c, a]", "a,b,c\n1,x,3\n", "int32[1,2] [[3 1]]"},
		{"string=a.csv", "one; two\n\"3, 4\"\nfive\n", `string[3,1] [["one; two"] ["3, 4"] ["five"]]`},
		{"vector=a.csv", "vector\r\n1,5\r\n2,25\r\n3\r\n", "float32[3] [1.5 2.25 3]"},
		{"vector=a.csv[price]", "price\n1,5\n2,25\n", "float32[2] [1.5 2.25]"},
		{"vector=a.csv", "vector,id,\n1,x,\n2,y,a note\n", "float32[2] [1 2]"},
		{"string=a.csv", "string\nhello, world\n\"\"\nthis, too\n", `string[3,1] [["hello, world"] [""] ["this, too"]]`},
		{"string=a.csv", "Reviews\nid,string\n1,good\n", `string[1,1] [["good"]]`},
		{"string=a.csv[text]", "Reviews\nid;text\n1;très bien\n", `string[1,1] [["très bien"]]`},
	} {
		f.expect(c[0], c[1], c[2])
	}
}

func TestATableIsReadHoweverItWasSaved(t *testing.T) {
	f := newFeeder(t)
	const want = "float32[2,2] [[1.5 2] [-3 4000]]"
	for _, text := range []string{
		"1.5,2\n-3,4000",
		"\ufeff1.5,2\r\n-3,4e3\r\n",
		"1.5,2\r-3,4000\r",
		"a,b\n\n 1.5 , 2\n,\n\"-3\", \"4000\"\n\n",
		"Measurements, 2 of them\n\na,b,\n1.5,2,\n-3,4000,\n",
		"sep=;\na;b\n1,5;2\n-3;4000\n",
		"a\tb\n1.5\t2\n-3\t4000\n",
		",a,b\n0,1.5,2\n1,-3,4000\n",
		",0,1\n0,1.5,2\n1,-3,4000\n",
		",1.5,2\n,-3,4000\n",
		"\xff\xfe" + strings.Join(strings.Split("1.5\t2\n-3\t4000\n", ""), "\x00") + "\x00",
	} {
		f.expect("float32=a.csv", text, want)
	}
	f.expect("float32=a.txt", "# a b\n1.5e+00  2\n-3 4000\n", want)
}

func TestAFeedThatCantBeUsedSaysWhy(t *testing.T) {
	f := newFeeder(t)
	for _, c := range [][3]string{
		{"int32=2147483648", "", "the value, 2147483648, doesn't fit in int32"},
		{"uint8=[1,-1]", "", "element [1], -1, doesn't fit in uint8"},
		{"uint64=1e20", "", "doesn't fit in uint64"},
		{"int32=1.5", "", "not a whole number"},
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
		{"float32=a.csv", "a,b\n", "no row"},
		{"float32=a.csv", "1,2\n\n3\n", "line 3 has no value in column 2"},
		{"float32=a.csv", "1,2\n3,4,5\n", "line 2 has 3 values"},
		{"float32=a.csv", "a,b,c\n1,2\n3,4\n", "line 2 has no value in column 3"},
		{"float32=a.csv", "NA,NA\n3,4\n", `line 1, column 1, "NA", is not`},
		{"float32=a.csv", "growth\n#DIV/0!\n3\n", `line 2, column 1, "#DIV/0!", is not`},
		{"float32=a.csv", "a,b\n?,-\n3,4\n", `line 2, column 1, "?", is not`},
		{"float32=a.csv", "share\n5%\n0\n", `line 2, column 1, "5%", is not`},
		{"float32=a.csv", "price\n$5.50\n0\n", `line 2, column 1, "$5.50", is not`},
		{"float32=a.csv", "1O\n11\n", `line 1, "1O", could be a name or a mistyped number`},
		{"float32=a.csv", "price\nl0\n2\n", `line 2, "l0", could be`},
		{"float32=a.csv", "price\n１．５\n2\n", `line 2, "１．５", could be`},
		{"float32=a.csv", "price\nabout 1.5\n2\n", `line 2, "about 1.5", could be`},
		{"float32=a.csv", "1,234;2\n", "decimal comma or a separator of thousands"},
		{"float32=a.csv", "1,5;1.250,75\n", `column 2, "1.250,75", has a separator of thousands`},
		{"vector=a.csv", "id,vector\na,1\nTotal,1\n", "line 3 is a total"},
		{"vector=a.csv", "id,vector\na,1\nGrand Total,1\n", "line 3 is a total"},
		{"vector=a.csv", "id,vector\na,1\nSum:,1\n", "line 3 is a total"},
		{"vector=a.csv", "vector\n1,200\n2,500\n", "decimal comma or a separator of thousands"},
		{"vector=a.csv", "vector,id\n1,x\n2,5,y\n", "line 3 has 3 values, but the rows above have 2"},
		{"vector=a.tsv[a]", "a\tb\n1\t1.5\t2\n", "line 2 has 3 values, but the rows above have 2"},
		{"float32=a.tsv", "a\tb\n1\t1.5\t2\n", "line 2 has 3 values, but the rows above have 2"},
		{"vector=a.csv", "price\n\"\"\n4\n", "line 2 has no value"},
		{"vector=a.txt", "1\n\"\"\n", "line 2 has no value"},
		{"vector=a.csv", "1\u00a0200\n950\n", "line 1, column 1"},
		{"vector=a.csv", "(5)\n3\n", `line 1, column 1, "(5)", is not`},
		{"vector=a.csv", "<0.1\n3\n", `line 1, column 1, "<0.1", is not`},
		{"string=a.csv", "hello\nString\nworld\n", "line 2 has the input's name"},
		{"float32=a.csv", "a,note\n1,good\n", `FILE[A,B] takes only some of the columns "a", "note"`},
		{"float32=a.csv", "0,1\n0.5,1.5\n", "pandas"},
		{"float32=a.csv", "1,\"2\n", "line 1"},
		{"string=a.csv", "caf\xe9\n", "not UTF-8"},
	} {
		_, err := f.read(c[0], c[1])
		expect.Error(t, err, codes.InvalidArgument, c[2])
	}
	for _, c := range [][3]string{
		{"vectr=1", "", `"vector:0"`},
		{"int32=a.csv[z]", "a,b\n1,2\n", `no column "z"; its first row has "a", "b"`},
		{"int32=a.json", `{"a": 1, "b": 2}`, `its keys are "a", "b"`},
		{"string=hello", "", "double quotes"},
	} {
		_, err := f.read(c[0], c[1])
		expect.Error(t, err, codes.NotFound, c[2])
	}
}

func TestAPlanCanHoldValues(t *testing.T) {
	dir := t.TempDir()
	expect.OK(t, os.Mkdir(filepath.Join(dir, "data"), 0o777))
	writeFile(t, dir, "data/d.csv", "1")
	plan, err := troupe.ReadPlan(writeFile(t, dir, "plan.json", `{"model": "m", "steps": [{"feeds": {"a": 1.0, "b": [1, 2], "c": ["x"], "d": " data\\d.csv"}}]}`))
	expect.OK(t, err)
	step, err := plan.ReadStepFor(nil, 0)
	expect.OK(t, err)
	for name, want := range map[string]string{"a": "float32[] 1", "b": "int32[2] [1 2]", "c": `string[1] ["x"]`, "d": "float32[1,1] [[1]]"} {
		expect.Equal(t, name, step.Feeds[name].String(), want)
	}
}

func TestAFolderOfVersionsLoadsTheHighest(t *testing.T) {
	dir := t.TempDir()
	for version, model := range map[string]string{"9": digits, "10": "testdata/digits_untrained", "11": "testdata/checkpoint1", "tmp12": digits} {
		expect.OK(t, os.CopyFS(filepath.Join(dir, version), os.DirFS(model)))
	}
	model, err := newRuntime(t).Load(t.Context(), dir)
	expect.OK(t, err)
	expect.Equal(t, "its signatures", len(model.Signatures()), 2)
}

func TestAnotherKindOfModelIsNamed(t *testing.T) {
	rt := newRuntime(t)
	for name, c := range map[string][3]string{
		"m.keras": {"PK\x03\x04", "a Keras model,", ".export("},
		"m.H5":    {"", "HDF5", ".export("},
		"weights": {"\x89HDF\r\n\x1a\n", "HDF5", ".export("},
		"m.pb":    {"\x1c\x00\x00\x00TFL3", "TensorFlow Lite", "tf.saved_model.save"},
		"m.onnx":  {"\x08\x07", "ONNX", "tf.saved_model.save"},
		"m.zip":   {"PK\x03\x04", "an archive", "unpack"},
	} {
		_, err := rt.LoadFS(t.Context(), fstest.MapFS{name: {Data: []byte(c[0])}}, name)
		expect.Error(t, err, codes.InvalidArgument, name, c[1], c[2])
	}
}

func TestACommentThatWouldSwallowNodesIsRefused(t *testing.T) {
	const text = "node { name: 'a' op: 'NoOp' }\n# and\nnode { name: 'b' op: 'NoOp' }\n"
	rt, dir := newRuntime(t), t.TempDir()
	_, err := rt.Load(t.Context(), writeFile(t, dir, "g.pbtxt", strings.ReplaceAll(text, "\n", "\r")))
	expect.Error(t, err, codes.InvalidArgument, "CR alone")
	model, err := rt.Load(t.Context(), writeFile(t, dir, "g.pbtxt", strings.ReplaceAll(text, "\n", "\r\n")))
	expect.OK(t, err)
	run(t, model, targets("b"))
}

func FuzzAFeedIsReadOrRefused(f *testing.F) {
	for _, seed := range []string{"a;b\n1,5;2\n", ",0,1\n0,1,2\n", `{"x": [[1], [2e3]]}`, "[[], []]", "x\n\"a\"\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		feeder := newFeeder(t)
		for _, feed := range []string{"int32=a.csv", "squares=a.txt", "string=a.csv", "float32=a.csv[a,b]", "uint64=a.json"} {
			if got, err := feeder.read(feed, text); err == nil {
				expect.OK(t, got.Err())
			}
		}
	})
}
