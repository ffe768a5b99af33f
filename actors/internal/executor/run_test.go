package executor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

// fakeHost runs a plan's workers one after another, on the test's goroutine.
type fakeHost struct {
	started   int // workers
	run       *Run
	workers   []func()
	sent      []string
	received  *tensor.Tensor // what every _Recv node gets; nil is dead
	err       error
	succeeded bool
}

func (h *fakeHost) Go(work func()) { h.workers, h.started = append(h.workers, work), h.started+1 }

func (h *fakeHost) Send(_ int, at Place, value *tensor.Tensor, _ Ticket) bool {
	h.sent = append(h.sent, fmt.Sprint(at.Iteration, ":", spell(value)))
	return true
}

func (h *fakeHost) Recv(_ int, _ Place, ticket Ticket) {
	h.Go(func() { h.run.Deliver(ticket, h.received, nil) })
}

func (h *fakeHost) Succeeded() { h.succeeded = true }

func (h *fakeHost) Failed(err error) { h.err = err }

func spell(value *tensor.Tensor) string {
	if value == nil {
		return "dead"
	}
	return fmt.Sprint(value.At(0))
}

// builder makes a partition with one int32 argument, x.
type builder struct {
	*graph.Builder
	ops     *op.Registry
	x       graph.Value
	results int
	threads int // beside the first
}

func newBuilder(t *testing.T, ops ...op.Op) *builder {
	b := &builder{ops: graph.NewRegistry()}
	expect.OK(t, b.ops.Add(ops...))
	b.Builder = graph.NewBuilder(b.ops)
	b.x = b.Op("_Arg").With("T", tensor.Int32).With("index", 0)
	return b
}

func (b *builder) int(value int32) graph.Value { return b.Const(tensor.Scalar(value)) }

func (b *builder) fetch(values ...graph.Value) {
	for _, value := range values {
		b.Op("_Retval", value).With("index", b.results)
		b.results++
	}
}

// branches returns x on the branch for x <= 0, and on that for x > 0.
func (b *builder) branches() (ifNot, ifPositive graph.Value) {
	choice := b.Op("Switch", b.x, b.Op("Greater", b.x, b.int(0)))
	return choice, choice.Out(1)
}

func (b *builder) transfer(opName string, inputs ...graph.Value) graph.Value {
	return b.Op(opName, inputs...).With("tensor_name", "t").With("send_device", "a").With("recv_device", "b").With("send_device_incarnation", 1)
}

// sum returns the sum of term(i) for i from n down to 1, in a frame.
func (b *builder) sum(frame string, n, zero, one graph.Value, term func(i, zero, one graph.Value) graph.Value) graph.Value {
	enter := func(v graph.Value) graph.Value { return b.Op("Enter", v).With("frame_name", frame) }
	i, total := b.Op("Merge", enter(n)), b.Op("Merge", enter(zero))
	zero, one = enter(zero).With("is_constant", true), enter(one).With("is_constant", true)
	goOn := b.Op("LoopCond", b.Op("Greater", i, zero))
	body, totalSwitch := b.Op("Switch", i, goOn).Out(1), b.Op("Switch", total, goOn)
	i.AddInput(b.Op("NextIteration", b.Op("Sub", body, one)))
	total.AddInput(b.Op("NextIteration", b.Op("AddV2", totalSwitch.Out(1), term(body, zero, one))))
	return b.Op("Exit", totalSwitch)
}

func (b *builder) prepare(t *testing.T) *fakeHost {
	t.Helper()
	def, err := b.Graph()
	expect.OK(t, err)
	g, err := graph.Import(def, b.ops)
	expect.OK(t, err)
	plan, err := Prepare(g)
	expect.OK(t, err)
	h, claim := new(fakeHost), parallel.NewPool(1+b.threads).NewClaim(new(parallel.Queue), sched.System{})
	h.run = NewRun(plan, &op.Env{Pool: new(tensor.Pool), Threads: claim, Resources: new(op.Resources)}, claim, h)
	return h
}

// step returns the results and what was sent, or the error.
func (h *fakeHost) step(x int32) string {
	h.sent, h.succeeded = nil, false
	h.run.Start([]*tensor.Tensor{tensor.Scalar(x)})
	for h.Go(h.run.Work); len(h.workers) > 0; h.workers = h.workers[1:] {
		h.workers[0]()
	}
	if !h.succeeded {
		return fmt.Sprint("error: ", h.err)
	}
	var words []string
	for _, result := range h.run.Results {
		words = append(words, spell(result))
	}
	return strings.Join(append(words, h.sent...), " ")
}

func TestDeadValues(t *testing.T) {
	for name, c := range map[string]struct {
		build       func(b *builder, ifNot, ifPositive graph.Value)
		of3, ofZero string
	}{
		"a Merge takes the live input, and says which": {func(b *builder, ifNot, ifPositive graph.Value) {
			merge := b.Op("Merge", b.Op("Sub", ifNot, b.int(1)), b.Op("Neg", ifPositive))
			b.fetch(merge, merge.Out(1))
		}, "-3 1", "-1 0"},
		"a Merge of dead inputs is dead": {func(b *builder, _, ifPositive graph.Value) {
			b.transfer("_Send", b.Op("Merge", ifPositive, b.Op("Identity", ifPositive)))
		}, "0:3", "0:dead"},
		"a dead control input kills a node": {func(b *builder, _, ifPositive graph.Value) {
			b.transfer("_Send", b.int(7).After(b.Op("Identity", ifPositive)))
		}, "0:7", "0:dead"},
		"but not a ControlTrigger": {func(b *builder, _, ifPositive graph.Value) {
			b.fetch(b.int(7).After(b.Op("ControlTrigger").After(b.Op("Identity", ifPositive))))
		}, "7", "7"},
		"a _Recv can bring one": {func(b *builder, _, _ graph.Value) {
			b.fetch(b.Op("Merge", b.Op("Neg", b.transfer("_Recv").With("tensor_type", tensor.Int32)), b.x).Out(1))
		}, "1", "1"},
		"a loop whose inputs are dead has dead results": {func(b *builder, _, ifPositive graph.Value) {
			pivot := b.Op("Identity", ifPositive)
			b.transfer("_Send", b.sum("loop", pivot, b.int(0).After(pivot), b.int(1), func(i, _, _ graph.Value) graph.Value { return i }))
		}, "0:6", "0:dead"},
		"a dead fetch is an error": {func(b *builder, _, ifPositive graph.Value) {
			b.fetch(b.Op("Identity", ifPositive).Named("y"))
		}, "3", `error: node "y" (Identity): the fetched value is on a branch that was not taken`},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(t)
			ifNot, ifPositive := b.branches()
			c.build(b, ifNot, ifPositive)
			h := b.prepare(t)
			expect.Equal(t, "the step of 3", h.step(3), c.of3)
			expect.Equal(t, "the step of 0, on the same run", h.step(0), c.ofZero)
		})
	}
}

// engine is one of the three ways in which a loop runs. Which one follows from the ops in its body.
type engine struct {
	name, effects string
	cost          func([]*tensor.Tensor) int
}

func free([]*tensor.Tensor) int { return 0 }

var engines = []engine{{"dataflow", "", nil}, {"registers", "stateful", free}, {"steady", "", free}}

// square returns an op that fails on -13, and notes whether it has had the uncounted input that only a steady loop gives.
func (e engine) square(wasSteady *bool) op.Op {
	return op.Op{Signature: "Squared(x: int32) -> (y: int32) " + e.effects, Cost: e.cost, Kernel: func(*op.Node) (op.Kernel, error) {
		return func(c *op.Context) error {
			x, kept := tensor.MustData[int32](c.Inputs[0])[0], c.Inputs[0].Keep()
			*wasSteady = *wasSteady || kept != c.Inputs[0] && x != 1000 // The argument is uncounted too.
			if kept.Release(); x == -13 {
				return errs.Invalid("unlucky")
			}
			op.Output[int32](c, 0, nil)[0] = x * x
			return nil
		}, nil
	}}
}

func TestALoopGivesTheSameOnEachEngine(t *testing.T) {
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			wasSteady := false
			b := newBuilder(t, e.square(&wasSteady))
			b.fetch(b.sum("loop", b.x, b.int(0), b.int(1), func(i, _, _ graph.Value) graph.Value { return b.Op("Squared", i) }))
			h := b.prepare(t)
			expect.Equal(t, "the sum of 1,000 squares", h.step(1000), "333833500")
			expect.Equal(t, "whether it had a frame, and was steady", []bool{len(h.run.plan.layouts) > 1, wasSteady}, []bool{e.name == "dataflow", e.name == "steady"})
			for _, n := range []int32{0, 1, iterationsBeforeRecording, iterationsBeforeRecording + 1, iterationsBeforeRecording + 2} {
				expect.Equal(t, fmt.Sprint("the sum of ", n), h.step(n), fmt.Sprint(n*(n+1)*(2*n+1)/6))
			}
		})
	}
}

func TestAFailureLateInALoopNamesItsNodeOnEachEngine(t *testing.T) {
	for _, e := range engines {
		b := newBuilder(t, e.square(new(bool)))
		b.fetch(b.sum("loop", b.x, b.int(0), b.int(1), func(i, _, _ graph.Value) graph.Value { return b.Op("Squared", b.Op("Neg", i)).Named("s") }))
		expect.Equal(t, "the step on "+e.name, b.prepare(t).step(200), `error: node "s" (Squared): unlucky`)
	}
}

func TestNestedFramesOnEachEngine(t *testing.T) {
	for _, e := range engines {
		b := newBuilder(t, e.square(new(bool)))
		b.fetch(b.sum("outer", b.x, b.int(0), b.int(1), func(i, zero, one graph.Value) graph.Value {
			zero = b.Op("Identity", zero).After(b.Op("Identity", i)) // So that it is dead in the last iteration.
			return b.sum("inner", i, zero, one, func(j, _, _ graph.Value) graph.Value { return b.Op("Squared", j) })
		}))
		const n = 80
		expect.Equal(t, "the sum of sums on "+e.name, b.prepare(t).step(n), fmt.Sprint(n*(n+1)*(n+1)*(n+2)/12))
	}
}

func TestASendInALoopSendsInEveryIterationAndADeadValueInTheLast(t *testing.T) {
	b := newBuilder(t)
	b.fetch(b.sum("loop", b.x, b.int(0), b.int(1), func(i, _, _ graph.Value) graph.Value {
		b.transfer("_Send", i)
		return i
	}))
	expect.Equal(t, "the result and the sends", b.prepare(t).step(2), "3 0:2 1:1 2:dead")
}

func TestManyCheapNodesAreSharedAmongThreads(t *testing.T) {
	lookup := op.Op{
		Signature: "Lookup(x: int32) -> (y: int32)", Cost: func([]*tensor.Tensor) int { return sharedCost },
		Kernel: func(*op.Node) (op.Kernel, error) {
			return func(c *op.Context) error {
				c.SetOutput(0, c.Inputs[0])
				return nil
			}, nil
		},
	}
	for _, c := range []struct{ nodes, threads, workers int }{{2 * wideNodes, 2, 2}, {2 * wideNodes, 1, 1}, {wideNodes / 2, 2, 1}} {
		b := newBuilder(t, lookup)
		b.threads = c.threads - 1
		sum := b.int(0)
		for range c.nodes {
			sum = b.Op("AddV2", sum, b.Op("Lookup", b.x))
		}
		b.fetch(sum)
		h := b.prepare(t)
		expect.Equal(t, "the sum", h.step(3), fmt.Sprint(3*c.nodes))
		expect.Equal(t, fmt.Sprintf("the workers for %d nodes on %d threads", c.nodes, c.threads), h.started, c.workers)
	}
}
