package hosted_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/internal/tcp"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/memnet"
	"github.com/tensortroupe/troupe/messages/wire"
)

// This file holds what every network must do, and runs it on each.

const testdata = "../../testdata"

// place is where one task can run.
type place struct {
	cluster.Network
	address string
	system  *actor.ActorSystem // nil unless it is hosted
}

func onEveryNetwork(t *testing.T, count int, test func(*testing.T, []place)) {
	for name, places := range map[string]func(*testing.T, int) []place{"tcp": tcpPlaces, "memory": memoryPlaces, "hosted": hostedPlaces} {
		t.Run(name, func(t *testing.T) { test(t, places(t, count)) })
	}
}

type tcpNetwork struct {
	*tcp.Network
	listener net.Listener
}

func (n tcpNetwork) Serve(accept network.Acceptor) { n.Network.Serve(n.listener, accept) }

func tcpPlaces(t *testing.T, count int) (places []place) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		expect.OK(t, err)
		n := tcpNetwork{tcp.New(), listener}
		t.Cleanup(func() { n.Close(); listener.Close() })
		places = append(places, place{Network: n, address: listener.Addr().String()})
	}
	return places
}

type memoryNetwork struct {
	*memnet.Network
	address string
}

func (n memoryNetwork) Serve(accept network.Acceptor) { n.Listen(n.address, accept) }

func (n memoryNetwork) Close() { n.Listen(n.address, nil) }

func memoryPlaces(_ *testing.T, count int) (places []place) {
	memory := memnet.New(sched.System{})
	for i := range count {
		address := fmt.Sprint("memory:", i)
		places = append(places, place{Network: memoryNetwork{memory, address}, address: address})
	}
	return places
}

// inbox is a receiver that keeps what it is told.
type inbox struct {
	frames chan network.Frame
	lost   chan error
}

func newInbox(size int) inbox { return inbox{make(chan network.Frame, size), make(chan error, 4)} }

func (in inbox) Received(frame network.Frame) { in.frames <- frame }

func (in inbox) Lost(err error) { in.lost <- err }

// link links two places. It returns both ends, and what arrives at each.
func link(places []place, size int) (ends [2]network.Link, inboxes [2]inbox) {
	inboxes = [2]inbox{newInbox(size), newInbox(size)}
	accepted := make(chan network.Link, 1)
	places[1].Serve(func(end network.Link) network.Receiver {
		accepted <- end
		return inboxes[1]
	})
	ends[0] = places[0].Dial(places[1].address, inboxes[0])
	ends[1] = <-accepted
	return ends, inboxes
}

func TestEachLaneKeepsItsOrderBothWays(t *testing.T) {
	const count = 150
	onEveryNetwork(t, 2, func(t *testing.T, places []place) {
		ends, inboxes := link(places, 2*count)
		contents := func(number uint64) []uint64 { return slices.Repeat([]uint64{number}, int(number*number*number%12289)) }
		for number := uint64(1); number <= count; number++ {
			for _, end := range ends {
				for _, bulk := range []bool{false, true} {
					end.Send(network.Frame{Frame: &wire.Frame{Sequence: number, Bulk: bulk}, Values: []*tensor.Tensor{tensor.Of(contents(number))}})
				}
			}
		}
		for _, in := range inboxes {
			last := map[bool]uint64{}
			for range 2 * count {
				select {
				case err := <-in.lost:
					t.Fatal(err)
				case frame := <-in.frames:
					last[frame.GetBulk()]++
					if want := last[frame.GetBulk()]; frame.GetSequence() != want || !slices.Equal(tensor.MustData[uint64](frame.Values[0]), contents(want)) {
						t.Fatalf("got frame %d with %.50v, want frame %d", frame.GetSequence(), frame.Values[0], want)
					}
				}
			}
		}
	})
}

func TestEachEndHearsWhenTheOtherCloses(t *testing.T) {
	for closing := range 2 {
		onEveryNetwork(t, 2, func(t *testing.T, places []place) {
			ends, inboxes := link(places, 1)
			ends[0].Send(network.Frame{Frame: &wire.Frame{Sequence: 1}})
			<-inboxes[1].frames
			ends[closing].Close()
			expect.Contains(t, (<-inboxes[1-closing].lost).Error(), "closed")
		})
	}
}

func TestARefusedLinkIsLost(t *testing.T) {
	onEveryNetwork(t, 2, func(t *testing.T, places []place) {
		places[1].Serve(func(network.Link) network.Receiver { return nil })
		in := newInbox(0)
		defer places[0].Dial(places[1].address, in).Close()
		if <-in.lost == nil {
			t.Error("the link was lost with no cause")
		}
	})
}

func startWorker(t *testing.T, at place, task int, ops ...op.Op) *cluster.Node {
	registry := graph.NewRegistry()
	expect.OK(t, registry.Add(ops...))
	node, err := cluster.Start(cluster.Config{
		Spec: cluster.Spec{"worker": append(make([]string, task), at.address)}, Job: "worker", Task: task,
		Network: at.Network, System: at.system, Ops: registry, Files: []string{testdata},
	})
	expect.OK(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}

func startClient(t *testing.T, at place, options ...troupe.Option) *troupe.Runtime {
	rt, err := troupe.New(t.Context(), append(options, troupe.WithNetwork(at.Network), troupe.WithActorSystem(at.system))...)
	expect.OK(t, err)
	t.Cleanup(func() { rt.Close() })
	return rt
}

// startCluster starts a client in the last place, and a worker in each of the others.
func startCluster(t *testing.T, places []place, ops ...op.Op) (*troupe.Runtime, []*cluster.Node) {
	var nodes []*cluster.Node
	spec := cluster.Spec{}
	for task, at := range places[:len(places)-1] {
		nodes, spec["worker"] = append(nodes, startWorker(t, at, task, ops...)), append(spec["worker"], at.address)
	}
	return startClient(t, places[len(places)-1], troupe.WithCluster(spec), troupe.WithOps(ops...)), nodes
}

// relay returns a function that applies an op on worker 0, and again on worker 1.
func relay(t *testing.T, rt *troupe.Runtime, name string, dtype tensor.DType, ops ...op.Op) func(*tensor.Tensor) (*tensor.Tensor, error) {
	registry := graph.NewRegistry()
	expect.OK(t, registry.Add(ops...))
	b := graph.NewBuilder(registry)
	b.Op(name, b.Op(name, b.Placeholder("x", dtype)).On("/task:0")).On("/task:1").Named("y")
	def, err := b.Graph()
	expect.OK(t, err)
	model, err := rt.LoadGraph(t.Context(), def, troupe.WithOptimizers(optimize.None()))
	expect.OK(t, err)
	return func(x *tensor.Tensor) (*tensor.Tensor, error) {
		out, err := model.Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"x": x}, Fetches: []string{"y"}})
		return out["y"], err
	}
}

func expectSquares(t *testing.T, run func(*tensor.Tensor) (*tensor.Tensor, error)) {
	t.Helper()
	y, err := run(tensor.Scalar[int32](3))
	expect.OK(t, err)
	expect.Equal[any](t, "3 squared twice", y.At(0), int32(81))
}

func TestScatteredGraphsGiveTheAnswerOfOneDevice(t *testing.T) {
	random, pixels := rand.New(rand.NewPCG(1, 2)), make([]float32, 300*64)
	for i := range pixels {
		pixels[i] = 16 * random.Float32()
	}
	scores := func(t *testing.T, rt *troupe.Runtime, place string) []float32 {
		placement, err := compile.ParsePlacement(place)
		expect.OK(t, err)
		model, err := rt.Load(t.Context(), testdata+"/digits", troupe.WithPlacement(placement), troupe.WithOptimizers(optimize.None()))
		expect.OK(t, err)
		defer model.Close()
		out, err := model.Call(t.Context(), "serving_default", troupe.Tensors{"image": tensor.Of(pixels, 300, 64)})
		expect.OK(t, err)
		return tensor.MustData[float32](out["scores"])
	}
	want := scores(t, startClient(t, place{}), "requested")
	onEveryNetwork(t, 4, func(t *testing.T, places []place) {
		rt, _ := startCluster(t, places)
		for seed := range 5 {
			if !slices.Equal(scores(t, rt, fmt.Sprint("scatter:", seed)), want) {
				t.Errorf("seed %d gives other scores", seed)
			}
		}
	})
}

// expectLargeTensorsToCross sends numbers and a string that are each over gRPC's limit of 4 MiB.
func expectLargeTensorsToCross(t *testing.T, places []place) {
	rt, _ := startCluster(t, places)
	numbers := make([]int32, 2<<20+1)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	y, err := relay(t, rt, "Neg", tensor.Int32)(tensor.Of(numbers))
	expect.OK(t, err)
	expect.Equal(t, "the numbers are intact", slices.Equal(tensor.MustData[int32](y), numbers), true)
	text := strings.Repeat("seven b", 1<<20)
	y, err = relay(t, rt, "Identity", tensor.String)(tensor.Scalar(text))
	expect.OK(t, err)
	expect.Equal(t, "the string is intact", y.At(0) == text, true)
}

func TestLargeTensorsCrossIntact(t *testing.T) { onEveryNetwork(t, 3, expectLargeTensorsToCross) }

// lossy is a network that, when armed, silently loses the next frame with a tensor that it sends.
type lossy struct {
	cluster.Network
	armed *atomic.Bool
}

type lossyLink struct {
	network.Link
	armed *atomic.Bool
}

func (n lossy) Dial(address string, receiver network.Receiver) network.Link {
	return lossyLink{n.Network.Dial(address, receiver), n.armed}
}

func (l lossyLink) Send(frame network.Frame) {
	if len(frame.Values) == 0 || !l.armed.CompareAndSwap(true, false) {
		l.Link.Send(frame)
	}
}

func TestALostFrameFailsItsStepAndTheNextOneRuns(t *testing.T) {
	onEveryNetwork(t, 3, func(t *testing.T, places []place) {
		var armed atomic.Bool
		places[0].Network = lossy{places[0].Network, &armed}
		rt, _ := startCluster(t, places)
		run := relay(t, rt, "Square", tensor.Int32)
		expectSquares(t, run)
		armed.Store(true)
		_, err := run(tensor.Scalar[int32](2))
		expect.Error(t, err, codes.Unavailable, "was lost")
		expectSquares(t, run)
	})
}

// stall returns an op that runs until its step fails, and a channel that is closed when it starts.
func stall() (op.Op, <-chan struct{}) {
	reached := make(chan struct{})
	kernel := func(c *op.Context) error {
		close(reached)
		for poll := time.Tick(time.Millisecond); !c.Aborted.Load(); {
			<-poll
		}
		return op.ErrAborted
	}
	return op.Op{Signature: "Stall(x: int32) -> (y: int32)", Kernel: func(*op.Node) (op.Kernel, error) { return kernel, nil }}, reached
}

func TestATaskThatGoesFailsTheStepThatAwaitsIt(t *testing.T) {
	onEveryNetwork(t, 3, func(t *testing.T, places []place) {
		stalling, reached := stall()
		rt, nodes := startCluster(t, places, stalling)
		go func() {
			<-reached
			nodes[0].Close()
		}()
		_, err := relay(t, rt, "Stall", tensor.Int32, stalling)(tensor.Scalar[int32](1))
		expect.Error(t, err, codes.Unavailable, "/job:worker/replica:0/task:0")
	})
}
