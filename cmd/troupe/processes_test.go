//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// asTroupe, in the environment, makes the test binary be the command.
const asTroupe = "TROUPE_TEST_AS_COMMAND"

func init() {
	if os.Getenv(asTroupe) == "" {
		return
	}
	go func() { // Its input ends with the test, however that ends.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(failed)
	}()
	main()
}

// process is the command, running on one core.
type process struct {
	*exec.Cmd
	tb  testing.TB
	log *bufio.Scanner
}

func spawn(tb testing.TB, args ...string) *process {
	tb.Helper()
	self, err := os.Executable()
	expect.OK(tb, err)
	p := &process{Cmd: exec.Command(self, args...), tb: tb}
	p.Env = append(os.Environ(), asTroupe+"=1", "GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0")
	_, err = p.StdinPipe()
	expect.OK(tb, err)
	log, err := p.StderrPipe()
	expect.OK(tb, err)
	p.log = bufio.NewScanner(log)
	expect.OK(tb, p.Start())
	tb.Cleanup(p.kill)
	return p
}

func (p *process) signal(s syscall.Signal) { expect.OK(p.tb, p.Process.Signal(s)) }

func (p *process) kill() {
	_ = p.Process.Kill() // It may have exited.
	_ = p.Wait()
}

func (p *process) awaitLog(phrase string) {
	p.tb.Helper()
	var skipped []string
	for p.log.Scan() {
		if strings.Contains(p.log.Text(), phrase) {
			return
		}
		skipped = append(skipped, p.log.Text())
	}
	p.tb.Fatalf("the process ended without logging %q: %s", phrase, skipped)
}

// expectCleanExit waits for status 0, and checks whether the node had to cut steps short.
func (p *process) expectCleanExit(cutShort bool) {
	p.tb.Helper()
	var rest string
	for p.log.Scan() {
		rest += p.log.Text()
	}
	expect.OK(p.tb, p.Wait())
	expect.Equal(p.tb, "whether steps were cut short, in "+rest, strings.Contains(rest, "steps still running"), cutShort)
}

// rig is a cluster of two workers, each a process.
type rig struct {
	testing.TB
	spec  cluster.Spec
	nodes [2]*process
}

func freeAddresses(tb testing.TB, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		expect.OK(tb, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// newRig starts no node.
func newRig(tb testing.TB) *rig {
	return &rig{TB: tb, spec: cluster.Spec{"worker": freeAddresses(tb, 2)}}
}

func startRig(tb testing.TB, flags ...string) *rig {
	r := newRig(tb)
	r.start(0, flags...)
	r.start(1, flags...)
	return r
}

func clusterFile(tb testing.TB, spec cluster.Spec) string {
	path := tb.TempDir() + "/cluster.json"
	text, err := json.Marshal(map[string]any{"cluster": spec})
	expect.OK(tb, err)
	expect.OK(tb, os.WriteFile(path, text, 0o666))
	return path
}

func (r *rig) start(task int, flags ...string) {
	r.Helper()
	r.nodes[task] = spawn(r, append([]string{"node", "--cluster", clusterFile(r, r.spec), "--job", "worker", "--task", fmt.Sprint(task)}, flags...)...)
	r.nodes[task].awaitLog("listening")
}

func worker(task int) string { return fmt.Sprintf("/job:worker/replica:0/task:%d", task) }

// victim is how errors must name task 1.
func (r *rig) victim() string { return worker(1) + " at " + r.spec["worker"][1] }

func (r *rig) client(options ...troupe.Option) *troupe.Runtime {
	rt, err := troupe.New(r.Context(), append(options, troupe.WithCluster(r.spec), troupe.WithOptimizers(optimize.None()))...)
	expect.OK(r, err)
	r.Cleanup(func() { rt.Close() })
	return rt
}

// startRigBehind puts a relay at task 1's address, which calls carry for each direction of each connection.
func startRigBehind(tb testing.TB, carry func(to, from net.Conn, inward bool), flags ...string) *rig {
	front, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(tb, err)
	free := freeAddresses(tb, 2)
	r := &rig{TB: tb, spec: cluster.Spec{"worker": {free[0], front.Addr().String()}}}
	var running sync.WaitGroup
	tb.Cleanup(func() {
		front.Close()
		running.Wait()
	})
	running.Go(func() {
		for near, err := front.Accept(); err == nil; near, err = front.Accept() {
			if far, err := net.Dial("tcp", free[1]); err != nil {
				near.Close()
			} else {
				running.Go(func() { carry(far, near, true) })
				running.Go(func() { carry(near, far, false) })
			}
		}
	})
	r.start(0, flags...)
	r.start(1, append(flags, "--listen", free[1])...)
	return r
}

// startRelayedRig's relay holds up each connection once it has carried a MiB one way. The channel is closed when it first does.
func startRelayedRig(tb testing.TB, flags ...string) (*rig, <-chan struct{}) {
	midway := make(chan struct{})
	reached := sync.OnceFunc(func() { close(midway) })
	return startRigBehind(tb, func(to, from net.Conn, _ bool) {
		defer to.Close()
		if _, err := io.CopyN(to, from, 1<<20); err == nil {
			reached()
			<-tb.Context().Done()
		}
	}, flags...), midway
}

// lap is the body of a loop. It turns a zero on task 0 into another, by way of task 1.
type lap func(b *graph.Builder, x graph.Value, constant func(*tensor.Tensor) graph.Value) graph.Value

func smallLap(b *graph.Builder, x graph.Value, _ func(*tensor.Tensor) graph.Value) graph.Value {
	return b.Op("Neg", x).On(worker(1))
}

func transferLap(b *graph.Builder, x graph.Value, constant func(*tensor.Tensor) graph.Value) graph.Value {
	large := b.Op("Fill", constant(tensor.Of([]int32{4 << 20})), x).On(worker(0))
	return b.Op("Sum", large, constant(tensor.Of([]int32{0}))).On(worker(1))
}

func matMulLap(b *graph.Builder, x graph.Value, constant func(*tensor.Tensor) graph.Value) graph.Value {
	large := b.Op("Fill", constant(tensor.Of([]int32{5000, 5000})), x).On(worker(1))
	return b.Op("Sum", b.Op("MatMul", large, large).On(worker(1)), constant(tensor.Of([]int32{0, 1}))).On(worker(1))
}

// loopGraph has a loop, "spin", that counts its laps in a variable on task 0 until "halt"
// makes that negative. "zero" sets it, "laps" reads it, and "both" needs both tasks.
func loopGraph(tb testing.TB, body lap) *tfpb.GraphDef {
	b := graph.NewBuilder(graph.NewRegistry())
	count := b.Op("VarHandleOp").With("dtype", tensor.Int64).With("shape", tensor.Ranked()).On(worker(0))
	read := func(v graph.Value) graph.Value { return b.Op("ReadVariableOp", v).With("dtype", tensor.Int64) }
	b.Op("AssignVariableOp", count, b.Const(tensor.Scalar[int64](0))).Named("zero")
	b.Op("AssignVariableOp", count, b.Const(tensor.Scalar[int64](-1<<62))).Named("halt")
	read(count).Named("laps")
	b.Op("Neg", b.Op("Neg", b.Const(tensor.Scalar[int64](7))).On(worker(0))).On(worker(1)).Named("both")

	enter := func(v graph.Value) graph.Value { return b.Op("Enter", v).With("frame_name", "loop") }
	constant := func(t *tensor.Tensor) graph.Value { return enter(b.Const(t)).With("is_constant", true) }
	inner := enter(count).With("is_constant", true)
	merge := b.Op("Merge", enter(b.Const(tensor.Scalar[float32](0))))
	choice := b.Op("Switch", merge, b.Op("LoopCond", b.Op("GreaterEqual", read(inner).After(merge), constant(tensor.Scalar[int64](0)))))
	x := b.Op("Identity", choice.Out(1))
	counted := b.Op("AssignAddVariableOp", inner, constant(tensor.Scalar[int64](1))).After(x)
	merge.AddInput(b.Op("NextIteration", body(b, b.Op("Identity", x).After(counted), constant)))
	b.Op("Exit", choice).Named("spin")
	def, err := b.Graph()
	expect.OK(tb, err)
	return def
}

// looper is a model of loopGraph.
type looper struct {
	*troupe.Model
	tb testing.TB
}

func (r *rig) load(body lap, options ...troupe.Option) looper {
	model, err := r.client(options...).LoadGraph(r.Context(), loopGraph(r, body))
	expect.OK(r, err)
	return looper{model, r}
}

func (l looper) do(target string) error {
	_, err := l.Run(l.tb.Context(), troupe.Step{Targets: []string{target}})
	return err
}

func (l looper) get(fetch string) int64 {
	l.tb.Helper()
	results, err := l.Run(l.tb.Context(), troupe.Step{Fetches: []string{fetch}})
	expect.OK(l.tb, err)
	return tensor.MustData[int64](results[fetch])[0]
}

func (l looper) expectBothTasksToWork() {
	l.tb.Helper()
	expect.Equal(l.tb, "the result of both tasks", l.get("both"), 7)
}

// spin returns once the loop is running, or has failed.
func (l looper) spin(ctx context.Context) <-chan error {
	l.tb.Helper()
	expect.OK(l.tb, l.do("zero"))
	ended := make(chan error, 1)
	go func() {
		_, err := l.Run(ctx, troupe.Step{Fetches: []string{"spin"}})
		ended <- err
	}()
	eventually(l.tb, "the loop to start", func() bool { return len(ended) > 0 || l.get("laps") > 0 })
	return ended
}

// eventually polls for what no event announces. Its limit only turns a hang into a message.
func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for poll, limit := time.Tick(2*time.Millisecond), time.After(time.Minute); !holds(); {
		select {
		case <-poll:
		case <-limit:
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}
