package systemtest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// recurrentLayer is a graph whose "sum" mixes the products of the feed "w" with n items of the feed "x".
// Iteration i takes item i × stride, modulo 29. If it learns, it first changes the weights.
func recurrentLayer(t *testing.T, stride int32, learns bool) *tfpb.GraphDef {
	function := func(name string, results func(b *graph.Builder, args []graph.Value) []graph.Value) *tfpb.FunctionDef {
		b := graph.NewBuilder(builtIn)
		def, err := b.Function(name, results(b, []graph.Value{
			b.Arg("i", tensor.Int32), b.Arg("n", tensor.Int32), b.Arg("sum", tensor.Float32), b.Arg("list", tensor.Variant), b.Arg("v", tensor.Resource),
		})...)
		expect.OK(t, err)
		return def
	}
	b := graph.NewBuilder(builtIn,
		function("test", func(b *graph.Builder, args []graph.Value) []graph.Value {
			return []graph.Value{b.Op("Less", args[0], args[1])}
		}),
		function("step", func(b *graph.Builder, args []graph.Value) []graph.Value {
			i, sum, list, v := args[0], args[2], args[3], args[4]
			index := b.Op("FloorMod", b.Op("Mul", i, constant(b, stride)), constant(b, 29))
			weights := b.Op("ReadVariableOp", v).With("dtype", tensor.Float32)
			if learns {
				weights.After(b.Op("AssignAddVariableOp", v, b.Const(noise(300, 40))).After(b.Op("Identity", sum)))
			}
			item := b.Op("TensorListGetItem", list, index, constant(b, -1)).With("element_dtype", tensor.Float32).Named("item")
			sum = b.Op("Sub", b.Op("MatMul", item, weights).Named("product"), b.Op("Sin", sum))
			return []graph.Value{b.Op("AddV2", i, constant(b, 1)), args[1], sum, list, v}
		}))
	v := b.Op("VarHandleOp").With("dtype", tensor.Float32).With("shape", tensor.PartialShape{}).With("shared_name", "v")
	start := b.Const(tensor.Scalar[float32](0))
	list := b.Op("TensorListFromTensor", b.Placeholder("x", tensor.Float32), constant(b, -1))
	loop := b.Op("While", constant(b, 0), b.Placeholder("n", tensor.Int32), start, list, v).
		With("cond", &tfpb.NameAttrList{Name: "test"}).With("body", &tfpb.NameAttrList{Name: "step"}).
		After(b.Op("AssignVariableOp", v, b.Placeholder("w", tensor.Float32)))
	b.Op("Identity", loop.Out(2)).Named("sum")
	return defOf(t, b)
}

func recurrentStep(n int32, x, w *tensor.Tensor) troupe.Step {
	return troupe.Step{Feeds: troupe.Tensors{"n": tensor.Scalar(n), "x": x, "w": w}, Fetches: []string{"sum"}}
}

func TestMultiplyingItemsAheadChangesNoBit(t *testing.T) {
	rt := newRuntime(t)
	for name, def := range map[string]*tfpb.GraphDef{
		"in order": recurrentLayer(t, 1, false), "backwards": recurrentLayer(t, -1, false),
		"skipping": recurrentLayer(t, 3, false), "learning": recurrentLayer(t, 1, true),
	} {
		ahead, err := rt.LoadGraph(t.Context(), def)
		expect.OK(t, err)
		plain, err := rt.LoadGraph(t.Context(), def, troupe.WithOptimizers(optimize.None()))
		expect.OK(t, err)
		for _, n := range []int32{0, 5, 29, 70} {
			for _, rows := range []int{1, 5, 7} {
				step := recurrentStep(n, noise(29, rows, 300), noise(300, 40))
				expect.Equal(t, name, run(t, ahead, step)["sum"].Bytes(), run(t, plain, step)["sum"].Bytes())
			}
		}
		program, err := ahead.Compile(t.Context(), recurrentStep(0, nil, nil))
		expect.OK(t, err)
		if !slices.ContainsFunc(program.Parts[0].Graph.GetNode(), func(n *tfpb.NodeDef) bool { return n.GetOp() == "_MatMulOfItem" }) {
			t.Errorf("%s: no product looks ahead", name)
		}
	}
}

func TestMultiplyingItemsAheadKeepsTheErrors(t *testing.T) {
	model, err := newRuntime(t).LoadGraph(t.Context(), recurrentLayer(t, 1, false))
	expect.OK(t, err)
	_, err = model.Run(t.Context(), recurrentStep(9, noise(8, 1, 3), noise(3, 4)))
	expect.Error(t, err, codes.InvalidArgument, "item", "index 8 is outside")
	_, err = model.Run(t.Context(), recurrentStep(8, noise(8, 1, 3), noise(5, 4)))
	expect.Error(t, err, codes.InvalidArgument, "product", "[1,3] and [5,4]")
}

func noise(dims ...int) *tensor.Tensor {
	random, data := rand.New(rand.NewPCG(1, 2)), make([]float32, tensor.Shape(dims).Size())
	for i := range data {
		data[i] = (random.Float32() - 0.5) / 4
	}
	return tensor.Of(data, dims...)
}
