package systemtest

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

func TestPastItsMemoryBudgetANodeFailsTheStepAndLives(t *testing.T) {
	const room, tooMany = 64 << 20, 100 << 20
	c := newTasks(t, 2, nil)
	c.nodes[1].Close()
	listener := c.listen(1, c.spec["localhost"][1])
	node, err := cluster.Start(cluster.Config{Spec: c.spec, Job: "localhost", Task: 1, Listener: listener, Memory: liveHeap() + room})
	expect.OK(t, err)
	defer node.Close()

	b := newBuilder(t)
	zeros := func(task int) graph.Value {
		return b.Op("Fill", b.Placeholder(fmt.Sprint("size", task), tensor.Int32), b.Const(tensor.Scalar(uint8(0)))).On(taskDevice(task))
	}
	last := func(v graph.Value) graph.Value { return b.Op("Max", v, constant(b, 0)).On(taskDevice(1)) }
	made, sent := last(zeros(1)), last(zeros(0))
	model := load(t, c.Runtime, b)
	for size, fetch := range map[string]graph.Value{"size1": made, "size0": sent} {
		step := troupe.Step{Feeds: troupe.Tensors{size: tensor.Of([]int32{tooMany})}, Fetches: []string{fetch.String()}}
		_, err := model.Run(t.Context(), step)
		expect.Error(t, err, codes.ResourceExhausted, "memory budget")
		step.Feeds[size] = tensor.Of([]int32{1 << 20})
		run(t, model, step)
	}
}

func TestASlowReceiverSlowsALoopThatSendsToIt(t *testing.T) {
	for name, away := range map[string]string{"another task": taskDevice(1), "another device": "/task:0/cpu:1"} {
		t.Run(name, func(t *testing.T) {
			const iterations = 3000
			var made, taken, lead atomic.Int64
			count := func(name string, f func()) op.Op {
				return op.Op{
					Signature: name + "(x: int32) -> (y: int32) stateful", Cost: func([]*tensor.Tensor) int { return 0 },
					Kernel: func(*op.Node) (op.Kernel, error) {
						return func(c *op.Context) error { f(); c.SetOutput(0, c.Inputs[0]); return nil }, nil
					},
				}
			}
			ops := []op.Op{count("Make", func() { made.Add(1) }), count("Take", func() {
				for range 20 {
					runtime.Gosched()
				}
				lead.Store(max(lead.Load(), made.Load()-taken.Add(1)))
			})}
			c, b := newTasks(t, 2, ops, troupe.WithDevices(2)), newBuilder(t, ops...)
			enter := func(value int32) graph.Value { return b.Op("Enter", constant(b, value)).With("frame_name", "loop") }
			i := b.Op("Merge", enter(0))
			choice := b.Op("Switch", i, b.Op("LoopCond", b.Op("Less", i, enter(iterations).With("is_constant", true))))
			i.AddInput(b.Op("NextIteration", b.Op("AddV2", choice.Out(1), enter(1).With("is_constant", true))))
			take := b.Op("Take", b.Op("Make", choice.Out(1))).On(away)
			run(t, load(t, c.Runtime, b), targets(take.Node()))
			expect.Equal(t, "values taken", taken.Load(), iterations)
			if lead.Load() > 64+2*10 { // A receipt is due every 64 values, and each side has 10 iterations open.
				t.Errorf("the sender got %d values ahead", lead.Load())
			}
		})
	}
}

var huge = os.Getenv("TROUPE_TEST_HUGE") != ""

// scaled returns a count of repetitions, or a twentieth of it unless the long tests have been asked for.
func scaled(count int) int {
	if huge {
		return count
	}
	return count / 20
}

// slack is how far the heap may wander with nothing leaked.
const slack = 512 << 10

// expectFlatMemory checks that all the work after the first tenth leaves the heap as it was.
func expectFlatMemory(t *testing.T, total int, work func(i int)) {
	var before int64
	for i := range total {
		if work(i); i == total/10 {
			before = liveHeap()
		}
	}
	grown := liveHeap() - before
	if t.Logf("the heap grew by %d KiB", grown>>10); grown > slack {
		t.Fail()
	}
}

func TestMemoryIsFlatOverManyStepsSomeOfWhichFail(t *testing.T) {
	c, b := newTasks(t, 2, nil), newBuilder(t)
	table := b.Op("Neg", b.Placeholder("table", tensor.Float32)).On(taskDevice(0))
	b.Op("GatherV2", table, b.Placeholder("index", tensor.Int32), constant(b, 0)).On(taskDevice(1)).Named("picked")
	model, values := load(t, c.Runtime, b), ones(1000)
	expectFlatMemory(t, scaled(100_000), func(i int) {
		index, want := 0, codes.OK
		if i%10 == 9 {
			index, want = 1000, codes.InvalidArgument
		}
		_, err := model.Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"table": values, "index": tensor.Scalar(int32(index))}, Fetches: []string{"picked"}})
		expect.Equal(t, "the code", errs.Code(err), want)
	})
}

func TestMemoryIsFlatOverManyLoadsAndCloses(t *testing.T) {
	rt, image := newRuntime(t, threeWorkers), troupe.Tensors{"image": sample(t)["image"]}
	expectFlatMemory(t, scaled(1000), func(int) {
		model, err := rt.Load(t.Context(), digits)
		expect.OK(t, err)
		_, err = model.Call(t.Context(), serving, image)
		expect.OK(t, err)
		expect.OK(t, model.Close())
	})
}

func TestATensorOfThreeGibibytesIsFedSentAndFetched(t *testing.T) {
	if !huge {
		t.Skip("it takes 16 GiB of memory; set TROUPE_TEST_HUGE=1 to run it")
	}
	b := newBuilder(t)
	b.Op("ReverseV2", b.Op("Invert", b.Placeholder("x", tensor.Uint64)).On("/task:0"), b.Const(tensor.Of([]int32{0}))).On("/task:1").Named("y")
	x := make([]uint64, 3<<30/8)
	for i := range x {
		x[i] = uint64(i)
	}
	y := fetch(t, load(t, newRuntime(t, threeWorkers), b), "y", troupe.Tensors{"x": tensor.Of(x)})
	expect.Equal(t, "elements", y.Size(), len(x))
	for i, got := range tensor.MustData[uint64](y) {
		if got != ^x[len(x)-1-i] {
			t.Fatalf("element %d is %x", i, got)
		}
	}
}
