package graph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func binaryOf(t *testing.T, text string) string {
	t.Helper()
	data, err := proto.Marshal(defOf(t, text))
	expect.OK(t, err)
	return string(data)
}

func TestParseReadsEveryFormOfAGraphAlike(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(negatedX)
	expect.OK(t, err)
	unknownField := protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "from the future")
	for form, data := range map[string]string{
		"binary":                     binaryOf(t, negatedX),
		"binary with unknown fields": binaryOf(t, negatedX) + string(unknownField),
		"text":                       negatedX,
		"text with unknown fields":   strings.ReplaceAll(negatedX, "op:", `experimental_type { type_id: TFT_PRODUCT } op:`) + "debug_info {}",
		"text with comments":         "# Négation\n\n" + negatedX + "# The end",
		"byte-order mark":            "\ufeff" + negatedX,
		"CRLF":                       strings.ReplaceAll(negatedX, "\n", "\r\n"),
		"UTF-16":                     wide,
	} {
		t.Run(form, func(t *testing.T) {
			def, err := graph.Parse([]byte(data))
			expect.OK(t, err)
			expect.Equal(t, "difference", graph.Diff(def, defOf(t, negatedX)), "")
		})
	}
}

func TestParseSaysWhyAFileIsNotAGraph(t *testing.T) {
	binary := binaryOf(t, negatedX)
	for name, c := range map[string]struct{ data, want string }{
		"empty":            {"", "empty"},
		"other text":       {"colour: 3", "another kind of message"},
		"truncated binary": {binary[:len(binary)-3], "cut short"},
		"truncated text":   {negatedX[:len(negatedX)-3], "unexpected EOF"},
		"a picture":        {"\x89PNG\r\n\x1a\n\x00\x00", "another kind of file"},
		"Latin-1":          {floatX + "# caf\xe9", "line 2 is not UTF-8"},
		"a slip":           {floatX + `node { name: y }`, "line 2"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := graph.Parse([]byte(c.data))
			expect.Error(t, err, codes.InvalidArgument, "not a GraphDef", c.want)
		})
	}
}

func TestImportNamesTheFaultInAGraph(t *testing.T) {
	neg := func(name string, inputs ...string) string {
		return fmt.Sprintf(`node { name: %q op: "Neg" input: [%s] %s }`, name, `"`+strings.Join(inputs, `", "`)+`"`, ofFloats)
	}
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"cycle":             {neg("tail", "a") + neg("a", "b") + neg("b", "a"), []string{`cycle: "a" needs "b" needs "a"`}},
		"cycle of one":      {neg("a", "a"), []string{`cycle: "a" needs "a"`}},
		"cycle of controls": {neg("a", "x", "^b") + neg("b", "a"), []string{"cycle", `"a"`, `"b"`}},
		"duplicate":         {floatX, []string{`two nodes are called "x"`}},
		"no name":           {neg("", "x"), []string{"can't be the name"}},
		"colon in a name":   {neg("a:0", "x"), []string{`"a:0" can't be the name`}},
		"unknown input":     {neg("a", "z"), []string{`node "a"`, `no node "z"`, `"x"`}},
		"unknown control":   {neg("a", "x", "^z"), []string{`node "a"`, `no node "z"`}},
		"unknown output":    {neg("a", "x:1"), []string{`no tensor "x:1"`, "has 1 outputs"}},
		"misspelled output": {neg("a", "x:first"), []string{"NODE:NUMBER"}},
		"too many inputs":   {neg("a", "x", "x"), []string{`node "a"`, "2 inputs, but needs 1"}},
		"wrong dtype": {
			strings.Replace(neg("a", "x"), "DT_FLOAT", "DT_INT32", 1), []string{`node "a"`, `must be int32, but "x:0" is float32`},
		},
		"missing attribute": {`node { name: "a" op: "Neg" input: "x" }`, []string{`node "a"`, `"T"`, "missing"}},
		"wrong attribute": {
			strings.Replace(neg("a", "x"), "type: DT_FLOAT", "i: 1", 1), []string{`"T" must be type, but is int`},
		},
		"placeholder outside a function": {
			strings.Replace(neg("a", "x"), "type: DT_FLOAT", `placeholder: "U"`, 1), []string{`node "a"`, `placeholder "U"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := graph.Import(defOf(t, floatX+c.text), graph.NewRegistry())
			expect.Error(t, err, codes.InvalidArgument, c.want...)
		})
	}
}

func TestImportFillsInDefaultsWithoutChangingItsInput(t *testing.T) {
	text := floatX + `node { name: "y" op: "MatMul" input: ["x", "x"] attr { key: "transpose_b" value { b: true } }` + ofFloats + "}"
	def := defOf(t, text)
	y := imported(t, def).Node("y")
	if y.Attrs["transpose_a"] == nil || y.Bool("transpose_a") || !y.Bool("transpose_b") {
		t.Errorf("got attributes %v", y.Attrs)
	}
	expect.Equal(t, "change to the input", graph.Diff(def, defOf(t, text)), "")
}

func TestAnEmptyShapeIsUnknownOnlyInOldPlaceholders(t *testing.T) {
	for _, c := range []struct {
		producer int
		dims     string
		hasRank  bool
	}{{0, "", false}, {21, "", false}, {22, "", true}, {21, "dim { size: 2 }", true}} {
		text := strings.Replace(floatX, "attr", `attr { key: "shape" value { shape {`+c.dims+`} } } attr`, 1)
		g := imported(t, defOf(t, fmt.Sprintf("%s versions { producer: %d }", text, c.producer)))
		expect.Equal(t, fmt.Sprint(c), g.Node("x").Shape("shape").HasRank, c.hasRank)
	}
}

func TestImportKeepsNodesOfUnknownOps(t *testing.T) {
	g := imported(t, defOf(t, `node { name: "y" op: "Neg" input: "odd:3"`+ofFloats+`} node { name: "odd" op: "Odd" }`))
	if odd := g.Node("odd"); odd.Def != nil || g.Node("y").Inputs[0] != odd.Out(3) {
		t.Errorf("got %v", g.Def())
	}
}

func TestAGraphSurvivesBeingWrittenAndRead(t *testing.T) {
	written := imported(t, defOf(t, negatedX+`
		node { name: "m" op: "Merge" input: ["y:0", "x", "^x"] device: "/cpu:0" attr { key: "N" value { i: 2 } }`+ofFloats+`}
		node { name: "i" op: "Identity" input: "m:1" attr { key: "T" value { type: DT_INT32 } } attr { key: "_mine" value { b: true } } }
		versions { producer: 100 }`)).Def()
	expect.Equal(t, "inputs", written.GetNode()[2].GetInput(), []string{"y", "x", "^x"})
	expect.Equal(t, "device", written.GetNode()[2].GetDevice(), "/cpu:0")
	expect.Equal(t, "private attribute", written.GetNode()[3].GetAttr()["_mine"].GetB(), true)
	expect.Equal(t, "producer", written.GetVersions().GetProducer(), 100)
	expect.Equal(t, "difference", graph.Diff(imported(t, written).Def(), written), "")
}

func TestLookupInALargeGraphOffersTheNearestNames(t *testing.T) {
	text := strings.Replace(floatX, `"x"`, `"softmax/logits"`, 1)
	for i := range 100 {
		text += fmt.Sprintf(`node { name: "layer%d" op: "NoOp" }`, i)
	}
	_, err := imported(t, defOf(t, text)).Lookup("Logit")
	expect.Error(t, err, codes.NotFound, `"softmax/logits"`, "91 more")
}

func TestPruningACloneLeavesTheOriginal(t *testing.T) {
	g := imported(t, defOf(t, `node { name: "z" op: "NoOp" input: "^y" } node { name: "spare" op: "NoOp" }`+negatedX))
	clone := g.Clone()
	clone.Prune([]*graph.Node{clone.Node("z")})
	order, err := clone.Sorted()
	expect.OK(t, err)
	expect.Equal(t, "the clone in order", names(order), []string{"x", "y", "z"})
	expect.Equal(t, "the original's sinks", names(g.Sinks()), []string{"z", "spare"})
	if slices.Contains(g.Nodes(), clone.Node("y").Inputs[0].Node) {
		t.Error("an edge of the clone leads into the original")
	}
}
