package draw_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/draw"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

var (
	ops         = graph.NewRegistry()
	left, right = device.Task("a", 0).Device(device.CPU, 0).String(), device.Task("b", 0).Device(device.CPU, 0).String()
)

// survey partitions a graph whose nodes are all placed.
func survey(t *testing.T, b *graph.Builder) *draw.Layout {
	t.Helper()
	def, err := b.Graph()
	expect.OK(t, err)
	g, err := graph.Import(def, ops)
	expect.OK(t, err)
	parts, err := compile.Partition(g, compile.PartitionOptions{})
	expect.OK(t, err)
	program := &compile.Program{}
	for _, location := range slices.Sorted(maps.Keys(parts)) {
		name, err := device.Parse(location)
		expect.OK(t, err)
		program.Parts = append(program.Parts, compile.Part{Device: name, Graph: parts[location]})
	}
	layout, err := draw.Survey(program, ops)
	expect.OK(t, err)
	return layout
}

func input(b *graph.Builder) graph.Value {
	return b.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(tensor.Unknown, 16)).On(left)
}

func twoDevices(t *testing.T) *draw.Layout {
	t.Helper()
	b := graph.NewBuilder(ops)
	w := b.Const(tensor.Of(make([]float32, 512), 16, 32)).Named("w").On(right)
	product := b.Op("MatMul", input(b), w).Named("product").On(right)
	b.Op("Neg", product).Named("y").On(left).After(w)
	return survey(t, b)
}

func TestASurveyFollowsShapesAcrossCuts(t *testing.T) {
	layout := twoDevices(t)
	cuts := map[string]string{}
	for _, cut := range layout.Cuts {
		if cuts[cut.Name] = fmt.Sprint(cut.Spec, cut.Size, cut.From == left); strings.HasPrefix(cut.Name, "^") {
			cuts[cut.Name] = "control"
		}
	}
	expect.Equal(t, "the cuts", cuts, map[string]string{"x:0": "float32[?,16] 64+ B true", "product:0": "float32[?,32] 128+ B false", "^w": "control"})
	expect.Equal(t, "the second device's weights", layout.Devices[1].Weights.String(), "2.0 KiB")
}

func TestATransferIsAnArrowBetweenColours(t *testing.T) {
	dot := string(twoDevices(t).DOT(draw.DefaultBoxes))
	expect.Contains(t, dot, "cluster_0", "cluster_1", `"product\nMatMul float32[?,32]"`, `float32[?,32]\n128+ B"`, "style=dashed")
	expect.Equal(t, "the boxes", strings.Count(dot, "\n    n"), 4)
	expect.Equal(t, "the arrows", strings.Count(dot, " -> "), 4)
	fills := map[string]int{}
	for line := range strings.Lines(dot) {
		if _, fill, _ := strings.Cut(line, "fillcolor="); strings.HasPrefix(line, "    n") {
			fills[fill]++
		}
	}
	expect.Equal(t, "the boxes of each colour", slices.Collect(maps.Values(fills)), []int{2, 2})
}

func TestALargeGraphCollapsesByScope(t *testing.T) {
	b := graph.NewBuilder(ops)
	x := input(b)
	for i := range 400 {
		x = b.Op("Neg", x).Named(fmt.Sprintf("net/block%d/unit%d/neg", i/100, i)).On([]string{left, right}[i/200])
	}
	layout := survey(t, b)
	for most, want := range map[int]int{1: 2, 10: 4, 401: 401} {
		expect.Equal(t, fmt.Sprint("the boxes, of at most ", most), strings.Count(string(layout.DOT(most)), "\n    n"), want)
	}
	expect.Contains(t, string(layout.DOT(10)), `"net/block2/*\n100 nodes"`, "64+ B")
}

// oddNames maps a node's name to how DOT must spell it, and how it must then look.
var oddNames = map[string][2]string{
	`a"] b -> c [x="`: {`a\"] b -> c [x=\"`, `a"] b -> c [x="`},
	`\N\l\`:           {`\\N\\l\\`, `\N\l\`},
	"<b>&lt;</b>":     {"<b>&amp;lt;</b>", "<b>&lt;</b>"},
	"two\nlines\x1b":  {`\"two\\nlines\\x1b\"`, `"two\nlines\x1b"`},
	"\xff":            {`\"\\xff\"`, `"\xff"`},
}

func oddlyNamed(t *testing.T) *draw.Layout {
	t.Helper()
	b := graph.NewBuilder(ops)
	for name := range oddNames {
		b.Op("NoOp").Named(name).On(left)
	}
	return survey(t, b)
}

func TestNamesStayTextInDOT(t *testing.T) {
	dot := string(oddlyNamed(t).DOT(draw.DefaultBoxes))
	for _, forms := range oddNames {
		expect.Contains(t, dot, `[label="`+forms[0]+`\nNoOp" `)
	}
}

func TestNamesStayTextInSVG(t *testing.T) {
	if _, err := exec.LookPath("dot"); err != nil {
		t.Skip("Graphviz is not installed")
	}
	svg, err := oddlyNamed(t).SVG(t.Context(), draw.DefaultBoxes)
	expect.OK(t, err)
	var parsed struct {
		Texts []string `xml:"g>g>text"`
	}
	expect.OK(t, xml.NewDecoder(bytes.NewReader(svg)).Decode(&parsed))
	for _, forms := range oddNames {
		expect.Equal(t, "the picture shows "+forms[1], slices.Contains(parsed.Texts, forms[1]), true)
	}
}

func TestSVGSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := twoDevices(t).SVG(t.Context(), draw.DefaultBoxes)
	expect.Error(t, err, codes.FailedPrecondition, "install Graphviz")
}
