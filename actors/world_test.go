package actors_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/memnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var system = actors.NewSystem(zerolog.Nop())

const latency = time.Millisecond

// world is a client and some workers on one thread, with a network in memory and a fake clock.
type world struct {
	*sched.Simulation
	t       *testing.T
	network *memnet.Network
	ops     *op.Registry
	client  *actors.Task
	workers []*actors.Task
	session *actors.Session
	// lose picks the frames that never arrive. The address is that of the task that was dialled.
	lose   func(address string, frame network.Frame) bool
	frames []string // each that was sent, heartbeats aside
}

func worker(task int) string { return fmt.Sprintf("/job:worker/replica:0/task:%d", task) }

func address(task int) string { return fmt.Sprintf("host%d:1", task) }

func newWorld(t *testing.T, seed uint64, workers int, ops ...op.Op) *world {
	t.Helper()
	w := &world{Simulation: sched.NewSimulation(seed), t: t, ops: graph.NewRegistry(), workers: make([]*actors.Task, workers)}
	t.Cleanup(func() { w.End() })
	expect.OK(t, w.ops.Add(ops...))
	w.network = memnet.New(w)
	w.network.Delay = func(address string, frame network.Frame) time.Duration {
		if frame.GetHeartbeat() == nil {
			w.frames = append(w.frames, address+" "+strings.TrimPrefix(fmt.Sprintf("%T", frame.GetBody()), "*wire.Frame_"))
		}
		if w.lose != nil && w.lose(address, frame) {
			return -1
		}
		return latency + time.Duration(w.Random()%uint64(latency))
	}
	w.client = w.start(device.Task("client", 0))
	var members []actors.Member
	for task := range workers {
		w.startWorker(task)
		members = append(members, actors.Member{Task: device.Task("worker", task), Address: address(task)})
	}
	var err error
	w.session, err = w.client.NewSession(members...)
	expect.OK(t, err)
	return w
}

// start starts a task, which must have nothing left when the test has ended.
func (w *world) start(name device.Name) *actors.Task {
	config := actors.Config{Name: name, Ops: w.ops, Devices: 2, Network: w.network, System: system}
	sched.Set(&config, w.Simulation)
	task := actors.Start(config)
	w.t.Cleanup(func() {
		task.Close()
		expect.Equal(w.t, "what is left on "+name.String(), task.Stats(), actors.Stats{})
	})
	return task
}

func (w *world) startWorker(task int) {
	w.workers[task] = w.start(device.Task("worker", task))
	w.network.Listen(address(task), w.workers[task].Accept)
}

func (w *world) stopSecondWorker() {
	w.network.Listen(address(1), nil)
	w.workers[1].Close()
}

func (w *world) builder() *graph.Builder { return graph.NewBuilder(w.ops) }

// register returns the program that takes "x" and gives "y".
func (w *world) register(b *graph.Builder) (*actors.Program, error) {
	def, err := b.Graph()
	expect.OK(w.t, err)
	g, err := graph.Import(def, w.ops)
	expect.OK(w.t, err)
	compiled, err := compile.New(g, compile.Options{Cluster: w.session}).Compile(w.t.Context(), compile.Request{Feeds: []string{"x"}, Fetches: []string{"y"}})
	if err != nil {
		return nil, err
	}
	return w.session.Register(w.t.Context(), compiled)
}

func (w *world) program(b *graph.Builder) *actors.Program {
	w.t.Helper()
	p, err := w.register(b)
	expect.OK(w.t, err)
	return p
}

// chain returns a graph that applies an op to "x" on each of the tasks in turn.
func (w *world) chain(opName string, tasks ...int) *graph.Builder {
	b := w.builder()
	x := b.Placeholder("x", tensor.Int32)
	for _, task := range tasks {
		x = b.Op(opName, x).On(worker(task))
	}
	x.Named("y")
	return b
}

// countDown returns a graph whose loop takes one from "x", on task 1, until task 0 finds it to be 0.
// A negative one would take billions of iterations.
func (w *world) countDown() *graph.Builder {
	b := w.builder()
	enter := func(v graph.Value) graph.Value { return b.Op("Enter", v).With("frame_name", "loop") }
	invariant := func(value int32) graph.Value { return enter(b.Const(tensor.Scalar(value))).With("is_constant", true) }
	merge := b.Op("Merge", enter(b.Placeholder("x", tensor.Int32)))
	choice := b.Op("Switch", merge, b.Op("LoopCond", b.Op("NotEqual", merge, invariant(0))))
	merge.AddInput(b.Op("NextIteration", b.Op("Sub", choice.Out(1), invariant(1)).On(worker(1))))
	b.Op("Exit", choice).Named("y")
	return b
}

func runStep(ctx context.Context, p *actors.Program, x int32) (int32, error) {
	results, err := p.Run(ctx, []*tensor.Tensor{tensor.Scalar(x)}, nil)
	if err != nil {
		return 0, err
	}
	return tensor.MustData[int32](results[0])[0], nil
}

func (w *world) expectStep(p *actors.Program, x, want int32) {
	w.t.Helper()
	got, err := runStep(w.t.Context(), p, x)
	expect.OK(w.t, err)
	expect.Equal(w.t, "y", got, want)
}

// timed returns how much simulated time something takes.
func (w *world) timed(f func()) time.Duration {
	start := w.Now()
	f()
	return w.Now().Sub(start)
}

func (w *world) expectTime(what string, least, most time.Duration, f func()) {
	w.t.Helper()
	if took := w.timed(f); took < least || took > most {
		w.t.Errorf("%s took %v of simulated time, not from %v to %v", what, took, least, most)
	}
}

// deadline is a context that ends on the simulated clock.
type deadline struct {
	context.Context
	at   time.Time
	done chan struct{}
	err  error
}

func (d *deadline) Deadline() (time.Time, bool) { return d.at, true }

func (d *deadline) Done() <-chan struct{} { return d.done }

func (d *deadline) Err() error { return d.err }

func (w *world) within(timeout time.Duration) context.Context {
	d := &deadline{Context: context.Background(), at: w.Now().Add(timeout), done: make(chan struct{})}
	w.After(timeout, func() {
		d.err = context.DeadlineExceeded
		close(d.done)
	})
	return d
}

func (w *world) join(callers ...<-chan struct{}) {
	w.t.Helper()
	for _, finished := range callers {
		_, err := w.Wait(w.t.Context(), finished, nil)
		expect.OK(w.t, err)
	}
}

// intOp returns a cheap op from an int32 to an int32.
func intOp(name string, f func(int32) (int32, error)) op.Op {
	return op.Op{
		Signature: name + "(x: int32) -> (y: int32) stateful",
		Cost:      func([]*tensor.Tensor) int { return 0 },
		Kernel: func(*op.Node) (op.Kernel, error) {
			return func(c *op.Context) error {
				y, err := f(tensor.MustData[int32](c.Inputs[0])[0])
				c.SetOutput(0, tensor.Scalar(y))
				return err
			}, nil
		},
	}
}

var increment = intOp("Increment", func(x int32) (int32, error) { return x + 1, nil })
