package systemtest

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// loopBody gives the next values of a loop's x and y, in iteration i.
type loopBody func(b *graph.Builder, i, x, y graph.Value) (nextX, nextY graph.Value)

// countedLoop is a graph that applies body to the feeds "x" and "y" as often as the feed "n" says.
// It returns the names of what they become.
func countedLoop(t testing.TB, ops *op.Registry, dtype tensor.DType, body loopBody) (*tfpb.GraphDef, []string) {
	function := func(name string, results func(b *graph.Builder, i, n, x, y graph.Value) []graph.Value) *tfpb.FunctionDef {
		b := graph.NewBuilder(ops)
		def, err := b.Function(name, results(b, b.Arg("i", tensor.Int32), b.Arg("n", tensor.Int32), b.Arg("x", dtype), b.Arg("y", dtype))...)
		expect.OK(t, err)
		return def
	}
	b := graph.NewBuilder(ops,
		function("test", func(b *graph.Builder, i, n, _, _ graph.Value) []graph.Value { return []graph.Value{b.Op("Less", i, n)} }),
		function("step", func(b *graph.Builder, i, n, x, y graph.Value) []graph.Value {
			x, y = body(b, i, x, y)
			return []graph.Value{b.Op("AddV2", i, constant(b, 1)), n, x, y}
		}))
	loop := b.Op("While", constant(b, 0), b.Placeholder("n", tensor.Int32), b.Placeholder("x", dtype), b.Placeholder("y", dtype)).
		With("cond", &tfpb.NameAttrList{Name: "test"}).With("body", &tfpb.NameAttrList{Name: "step"})
	b.Op("Identity", loop.Out(2)).Named("lastX")
	b.Op("Identity", loop.Out(3)).Named("lastY")
	def, err := b.Graph()
	expect.OK(t, err)
	return def, []string{"lastX", "lastY"}
}

func runLoop(ctx context.Context, t *testing.T, rt *troupe.Runtime, ops *op.Registry, body loopBody, n int32) (troupe.Tensors, error) {
	def, fetches := countedLoop(t, ops, tensor.Float32, body)
	model, err := rt.LoadGraph(t.Context(), def)
	expect.OK(t, err)
	feeds := troupe.Tensors{"n": tensor.Scalar(n), "x": tensor.Of([]float32{1, -2, 3}), "y": tensor.Of([]float32{0.5, 0.25, 4})}
	return model.Run(ctx, troupe.Step{Feeds: feeds, Fetches: fetches})
}

func asFloat(b *graph.Builder, i graph.Value) graph.Value {
	return b.Op("Cast", i).With("DstT", tensor.Float32)
}

// A long loop that has no state is run another way once it is under way. A stateful op prevents that.
func TestALongPureLoopGivesTheBitsOfOneWithState(t *testing.T) {
	rt := newRuntime(t)
	for name, body := range map[string]loopBody{
		"a formula": func(b *graph.Builder, i, x, y graph.Value) (_, _ graph.Value) {
			return b.Op("Tanh", b.Op("Sub", b.Op("Mul", x, y), b.Op("Sin", asFloat(b, i)))), b.Op("AddV2", x, y)
		},
		"a swap":    func(_ *graph.Builder, _, x, y graph.Value) (_, _ graph.Value) { return y, x },
		"a shift":   func(b *graph.Builder, _, x, y graph.Value) (_, _ graph.Value) { return y, b.Op("Sub", y, x) },
		"one value": func(b *graph.Builder, _, _, y graph.Value) (_, _ graph.Value) { z := b.Op("Cos", y); return z, z },
		"a product of carried values": func(b *graph.Builder, i, x, y graph.Value) (_, _ graph.Value) {
			wide := b.Op("Tile", b.Op("Reshape", y, b.Const(tensor.Of([]int32{1, 3}))), b.Const(tensor.Of([]int32{16, 1})))
			product := b.Op("MatMul", wide, wide).With("transpose_b", true)
			return b.Op("AddV2", x, b.Op("Mean", product, b.Const(tensor.Of([]int32{0, 1})))), b.Op("Sin", b.Op("AddV2", y, asFloat(b, i)))
		},
		"a shape that changes late": func(b *graph.Builder, i, x, y graph.Value) (_, _ graph.Value) {
			counts := b.Op("Range", constant(b, 0), b.Op("FloorDiv", i, constant(b, 50)), constant(b, 1))
			return b.Op("AddV2", x, asFloat(b, b.Op("Sum", counts, constant(b, 0)))), y
		},
		"a value that grows": func(b *graph.Builder, _, x, y graph.Value) (_, _ graph.Value) {
			return b.Op("ConcatV2", x, y, constant(b, 0)), b.Op("Neg", y)
		},
	} {
		stateful := func(b *graph.Builder, i, x, y graph.Value) (_, _ graph.Value) {
			x, y = body(b, i, x, y)
			return b.Op("DeepCopy", x), y
		}
		for _, n := range []int32{64, 65, 66, 203} {
			got, err := runLoop(t.Context(), t, rt, builtIn, body, n)
			expect.OK(t, err)
			want, err := runLoop(t.Context(), t, rt, builtIn, stateful, n)
			expect.OK(t, err)
			for key := range want {
				expect.Equal(t, name+": "+key, got[key].Bytes(), want[key].Bytes())
			}
		}
	}
}

func TestALongPureLoopFailsAtTheNodeThatDoes(t *testing.T) {
	_, err := runLoop(t.Context(), t, newRuntime(t), builtIn, func(b *graph.Builder, i, x, y graph.Value) (_, _ graph.Value) {
		quotient := b.Op("FloorDiv", i, b.Op("Sub", i, constant(b, 100))).Named("quotient")
		return b.Op("AddV2", x, asFloat(b, quotient)), y
	}, 200)
	expect.Error(t, err, codes.InvalidArgument, "quotient", "zero")
}

func TestALongPureLoopCanBeCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tripwire := op.Op{
		Signature: "Tripwire(i: int32) -> (same: int32)", Cost: func([]*tensor.Tensor) int { return 0 },
		Kernel: func(*op.Node) (op.Kernel, error) {
			return func(c *op.Context) error {
				if c.SetOutput(0, c.Inputs[0]); tensor.MustData[int32](c.Inputs[0])[0] == 1000 {
					cancel()
				}
				return nil
			}, nil
		},
	}
	ops := graph.NewRegistry()
	expect.OK(t, ops.Add(tripwire))
	_, err := runLoop(ctx, t, newRuntime(t, troupe.WithOps(tripwire)), ops, func(b *graph.Builder, i, x, y graph.Value) (_, _ graph.Value) {
		return b.Op("AddV2", x, asFloat(b, b.Op("Tripwire", i))), y
	}, 1<<31-1)
	expect.Error(t, err, codes.Canceled)
}
