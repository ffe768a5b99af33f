package systemtest

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/race"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

var (
	seedCount = flag.Uint64("seeds", 0, "how many random graphs to try (default 21, or 7 under the race detector)")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random graph")
)

// generator is the randomness of one graph. A value is known by the state that it was drawn from. One that
// is omitted repeats the value before it, and the state skips ahead, so that all the others stay the same.
type generator struct {
	state   rand.PCG
	random  *rand.Rand
	omitted map[rand.PCG]rand.PCG
	added   []span // each after the values inside it
}

// span is the state before and after a value was drawn.
type span struct{ before, after rand.PCG }

// region is a random graph, function, branch or loop body that is being built. Its values are
// 2×2 matrices. It uses an int32 variable, in a fixed order, so that it has just one right answer.
type region struct {
	scope
	*generator
	depth  int
	values []graph.Value
	row    graph.Value   // an index, which a step can feed out of range to make some nodes fail
	pivot  []graph.Value // what a constant must wait for to be here
	last   []graph.Value // the latest use of the variable
}

func (r *region) pick() graph.Value {
	return r.values[max(r.random.IntN(len(r.values)), r.random.IntN(len(r.values)))] // The later the likelier.
}

func (r *region) fixed(t *tensor.Tensor) graph.Value { return r.Const(t).After(r.pivot...) }

func (r *region) ints(values ...int32) graph.Value { return r.fixed(tensor.Of(values)) }

func (r *region) noise(dims ...int) graph.Value {
	data := make([]float32, tensor.Shape(dims).Size())
	for i := range data {
		data[i] = float32(r.random.IntN(9)-4) / 4
	}
	return r.fixed(tensor.Of(data, dims...))
}

func (r *region) inOrder(v graph.Value) graph.Value {
	v.After(r.last...).After(r.pivot...)
	r.last = []graph.Value{v}
	return v
}

func (r *region) float(v graph.Value) graph.Value {
	return r.Op("Cast", v).With("DstT", tensor.Float32)
}

// grow adds some values, and returns one that comes after every use of the variable.
func (r *region) grow(count int) graph.Value {
	for range count {
		before := r.state
		if after, ok := r.omitted[before]; ok {
			r.state, r.values = after, append(r.values, r.values[len(r.values)-1])
			continue
		}
		if r.depth > 0 && r.random.IntN(4) == 0 {
			r.values = append(r.values, []func() graph.Value{r.rawBranch, r.rawLoop, r.branch, r.loop}[r.random.IntN(4)]())
		} else {
			r.values = append(r.values, r.plain())
		}
		r.added = append(r.added, span{before, r.state})
	}
	return r.Op("Identity", r.Op("Sub", r.values[len(r.values)-1], r.pick())).After(r.last...)
}

func (r *region) plain() graph.Value {
	x, y := r.pick(), r.pick()
	flip := func(v graph.Value) graph.Value { return r.Op("Transpose", v, r.ints(1, 0)) }
	choices := []func() graph.Value{
		func() graph.Value { return r.noise(2, 2) },
		func() graph.Value { return r.Op("AddV2", r.Op("Tanh", x), r.Op("Tanh", x)) },
		func() graph.Value { return r.Op("Mul", x, r.fixed(tensor.Scalar(float32(r.random.IntN(2))))) },
		func() graph.Value { return r.Op("Neg", r.Op("Neg", r.float(x))) },
		func() graph.Value { return flip(flip(x)) },
		func() graph.Value { return r.Op("Relu6", r.Op("BiasAdd", r.Op("MatMul", flip(x), y), r.noise(2))) },
		func() graph.Value {
			return r.Op("Tanh", r.Op("AddV2", r.pick(), r.Op("Mul", r.Op("MatMul", x, y), r.noise(2, 1+r.random.IntN(2)))))
		},
		func() graph.Value { return r.Op("Reshape", x, r.Op("Shape", y)) },
		func() graph.Value { return r.Op("Identity", x).After(r.Op("NoOp").After(y, r.pick())) },
		func() graph.Value { return r.Op("IdentityN", x, y).Out(1) },
		func() graph.Value { return r.Op("AddV2", x, r.noise(2).After(y)) },
		func() graph.Value { return r.Op("Unpack", r.noise(2, 2, 2)).With("num", 2).Out(1) },
		func() graph.Value { return r.Op("Sub", x, r.float(r.Op("Size", r.Op("Gather", y, r.row)))) },
		func() graph.Value { return r.Op("Sin", r.Op("AddV2", x, r.float(r.inOrder(read(r.Builder, r.total))))) },
		func() graph.Value { // Neither update commutes with another.
			old := r.inOrder(read(r.Builder, r.total))
			r.inOrder(r.Op("AssignVariableOp", r.total, r.Op("Sub", r.fixed(tensor.Scalar(r.random.Int32N(99))), old)))
			return x
		},
	}
	return choices[r.random.IntN(len(choices))]()
}

func (r *region) predicate() graph.Value {
	if r.random.IntN(3) == 0 {
		return r.fixed(tensor.Scalar(r.random.IntN(2) == 0))
	}
	return r.Op("Greater", r.Op("Sum", r.pick(), r.ints(0, 1)), r.fixed(tensor.Scalar(float32(0.123))))
}

// inner returns a region inside r, which gets at r's values through bring.
func (r *region) inner(pivot graph.Value, bring func(graph.Value) graph.Value, values ...graph.Value) *region {
	in := &region{scope: r.scope, generator: r.generator, depth: r.depth - 1, values: values, row: bring(r.row), pivot: []graph.Value{pivot}}
	in.total = bring(r.total)
	return in
}

func (r *region) rawBranch() graph.Value {
	predicate, x, y := r.inOrder(r.Op("Identity", r.predicate())), r.pick(), r.pick()
	var results []graph.Value
	for side := range 2 {
		bring := func(v graph.Value) graph.Value { return r.Op("Switch", v, predicate).Out(side) }
		results = append(results, r.inner(r.Op("Identity", bring(predicate)), bring, bring(x), bring(y)).grow(3))
	}
	return r.inOrder(r.Op("Identity", r.Op("Merge", results...)))
}

func (r *region) rawLoop() graph.Value {
	start := r.inOrder(r.Const(tensor.Scalar(int32(0))))
	enter := func(v graph.Value) graph.Value { return r.Op("Enter", v).With("frame_name", start.Node()) }
	count, value := r.Op("Merge", enter(start)).With("N", 2), r.Op("Merge", enter(r.pick())).With("N", 2)
	goOn := r.Op("LoopCond", r.Op("Less", count, constant(r.Builder, r.random.Int32N(4)).After(count)))
	countOn, valueOn := r.Op("Switch", count, goOn), r.Op("Switch", value, goOn)
	pivot := r.Op("Identity", countOn.Out(1))
	bring := func(v graph.Value) graph.Value {
		return r.Op("Identity", enter(v).With("is_constant", true)).After(pivot)
	}
	body := r.inner(pivot, bring, bring(r.pick()), valueOn.Out(1))
	value.AddInput(r.Op("NextIteration", body.grow(4)))
	count.AddInput(r.Op("NextIteration", r.Op("AddV2", pivot, body.fixed(tensor.Scalar(int32(1)))).After(body.last...)))
	r.last = []graph.Value{r.Op("Exit", countOn)}
	return r.Op("Exit", valueOn)
}

// function adds a function of a count, the variable, the row and two values.
func (r *region) function(results func(in *region, count graph.Value) []graph.Value) *tfpb.NameAttrList {
	in := &region{scope: r.scope, generator: r.generator, depth: r.depth - 1}
	in.Builder = graph.NewBuilder(builtIn)
	count := in.Arg("count", tensor.Int32)
	in.total, in.row = in.Arg("total", tensor.Resource), in.Arg("row", tensor.Int32)
	in.values = []graph.Value{in.Arg("x", tensor.Float32), in.Arg("y", tensor.Float32)}
	outputs := results(in, count)
	name := fmt.Sprint("f", len(r.library.GetFunction()))
	def, err := in.Function(name, outputs...)
	expect.OK(r.t, err)
	def.Signature.ControlOutput, def.ControlRet = nil, map[string]string{} // Nothing can wait for a node in a raw branch or loop.
	for _, last := range in.last {
		def.Signature.ControlOutput, def.ControlRet["last"] = []string{"last"}, last.Node()
	}
	r.library.Function = append(r.library.Function, def)
	return &tfpb.NameAttrList{Name: name}
}

func (r *region) arguments() []graph.Value {
	return []graph.Value{r.fixed(tensor.Scalar(int32(0))), r.total, r.row, r.pick(), r.pick()}
}

func (r *region) branch() graph.Value {
	side := func(in *region, _ graph.Value) []graph.Value { return []graph.Value{in.grow(3)} }
	return r.inOrder(r.Op("If", append([]graph.Value{r.predicate()}, r.arguments()...)...)).
		With("then_branch", r.function(side)).With("else_branch", r.function(side)).With("Tout", []tensor.DType{tensor.Float32})
}

func (r *region) loop() graph.Value {
	test := r.function(func(in *region, count graph.Value) []graph.Value {
		return []graph.Value{in.with("Less", count, r.random.Int32N(4))}
	})
	body := r.function(func(in *region, count graph.Value) []graph.Value {
		return []graph.Value{in.with("AddV2", count, 1), in.total, in.row, in.values[0], in.grow(4)}
	})
	return r.inOrder(r.Op("While", r.arguments()...)).With("cond", test).With("body", body).Out(4)
}

// randomGraph has the feeds x and row, and the results y and total.
func randomGraph(t *testing.T, seed uint64, omitted map[rand.PCG]rand.PCG) (*tfpb.GraphDef, []span) {
	r := &region{generator: &generator{state: *rand.NewPCG(seed, 0), omitted: omitted}, depth: 3}
	r.random = rand.New(&r.state)
	r.scope = scope{Builder: graph.NewBuilder(builtIn), t: t, library: new(tfpb.FunctionDefLibrary)}
	r.total, r.row = variable(r.Builder), r.Placeholder("row", tensor.Int32).With("shape", tensor.Ranked())
	r.values = []graph.Value{r.noise(2, 2), r.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(2, 2))}
	r.inOrder(r.Op("AssignVariableOp", r.total, constant(r.Builder, 1)))
	r.grow(12).Named("y")
	r.inOrder(read(r.Builder, r.total)).Named("total")
	def := defOf(t, r.Builder)
	def.Library = r.library
	return def, r.added
}

// shrink omits values from a seed's graph for as long as it still fails. It also returns how many are left.
func shrink(t *testing.T, seed uint64, fails func(*tfpb.GraphDef) bool) (*tfpb.GraphDef, int) {
	omitted := map[rand.PCG]rand.PCG{}
	def, added := randomGraph(t, seed, omitted)
	for isSmaller := true; isSmaller; {
		isSmaller = false
		for _, value := range slices.Backward(added) { // A branch or a loop is tried before its contents.
			if !slices.Contains(added, value) {
				continue
			}
			omitted[value.before] = value.after
			if smaller, left := randomGraph(t, seed, omitted); fails(smaller) {
				def, added, isSmaller = smaller, left, true
			} else {
				delete(omitted, value.before)
			}
		}
	}
	return def, len(added)
}

// way is a way to run a graph.
type way struct {
	rt      *troupe.Runtime
	options []troupe.ModelOption
}

// outcomes returns the results of a few steps. The last may fail, and then gives its error's code.
func (w way) outcomes(t *testing.T, def *tfpb.GraphDef) (numbers []float64, _ error) {
	model, err := w.rt.LoadGraph(t.Context(), def, append(w.options, troupe.WithChecks())...)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	for row, x := range [][]float32{{1, -2, 0.5, 3}, {-1, -0.25, 0, -2}, {2, 1, -1, 0}} { // The last row is out of range.
		feeds := troupe.Tensors{"x": tensor.Of(x, 2, 2), "row": tensor.Scalar(int32(row))}
		results, err := model.Run(t.Context(), troupe.Step{Feeds: feeds, Fetches: []string{"y", "total"}})
		if row == 2 && err != nil {
			return append(numbers, float64(errs.Code(err))), nil
		} else if err != nil {
			return nil, err
		}
		for _, y := range tensor.MustData[float32](results["y"]) {
			numbers = append(numbers, float64(y))
		}
		numbers = append(numbers, float64(tensor.MustData[int32](results["total"])[0]))
	}
	return numbers, nil
}

// compare returns an error unless a graph gives the outcomes that are wanted.
func (w way) compare(t *testing.T, def *tfpb.GraphDef, want []float64) error {
	got, err := w.outcomes(t, def)
	if err == nil && !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-4*(1+math.Abs(b)) }) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return err
}

// differsFrom returns a test of whether a graph runs in the reference way, and gives something else in this one.
func (w way) differsFrom(t *testing.T, reference way) func(*tfpb.GraphDef) bool {
	return func(def *tfpb.GraphDef) bool {
		want, err := reference.outcomes(t, def)
		return err == nil && w.compare(t, def, want) != nil
	}
}

var unoptimized = troupe.WithOptimizers(optimize.None())

func TestRandomGraphsGiveOneAnswerHoweverTheyAreOptimizedAndPlaced(t *testing.T) {
	alone, spread := newRuntime(t), newRuntime(t, threeWorkers)
	reference, seeds := way{alone, []troupe.ModelOption{unoptimized}}, uint64(21)
	if race.Enabled {
		seeds = 7
	}
	for i := range cmp.Or(*seedCount, seeds) {
		seed := *firstSeed + i
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			def, _ := randomGraph(t, seed, nil)
			want, err := reference.outcomes(t, def)
			expect.OK(t, err)
			scattered, without := troupe.WithPlacement(compile.Scatter(seed)), optimize.BuiltIn()[seed%uint64(len(optimize.BuiltIn()))]
			for how, w := range map[string]way{
				"optimized":                   {alone, nil},
				"without " + string(without):  {alone, []troupe.ModelOption{troupe.WithOptimizers(optimize.Switches{without: optimize.Off})}},
				"scattered":                   {spread, []troupe.ModelOption{scattered, unoptimized}},
				"scattered and optimized too": {spread, []troupe.ModelOption{scattered}},
			} {
				if err := w.compare(t, def, want); err != nil {
					smallest, _ := shrink(t, seed, w.differsFrom(t, reference))
					t.Fatalf("%s: %v\nRun it again with -seed %d -seeds 1. It shrinks to:\n%s", how, err, seed, prototext.Format(smallest))
				}
			}
		})
	}
}

func TestAGraphThatShowsAFaultIsShrunk(t *testing.T) {
	sinToCos := plugin("CPU", optimize.Switches{optimize.Remapping: optimize.Off}, func(item *optimize.Item) {
		for _, n := range item.Graph.Nodes() {
			if n.Op == "Sin" {
				n.Op = "Cos"
			}
		}
	})
	fails := way{rt: newRuntime(t, troupe.WithPlugins(sinToCos))}.differsFrom(t, way{newRuntime(t), []troupe.ModelOption{unoptimized}})
	for seed := range uint64(21) {
		if def, added := randomGraph(t, seed, nil); fails(def) {
			smallest, left := shrink(t, seed, fails)
			t.Logf("seed %d shrank from %d values to %d, and from %d bytes to %d", seed, len(added), left, proto.Size(def), proto.Size(smallest))
			expect.Equal(t, "whether the smallest graph fails", fails(smallest), true)
			if left > len(added)/5 { // What remains is the sine, the branches and loops around it, and its path to the result.
				t.Errorf("%d of %d values are left", left, len(added))
			}
			return
		}
	}
	t.Fatal("no graph shows the fault")
}
