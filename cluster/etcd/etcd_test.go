package etcd_test

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/etcd"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/etcdtest"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const firstKey = "/troupe/worker/0"

func start(t *testing.T) (*etcdtest.Server, etcd.Registry) {
	t.Parallel()
	server := etcdtest.Start(t)
	return server, etcd.Registry{Endpoints: []string{server.Endpoint}, Lease: time.Second, Wait: time.Minute}
}

// hold holds a worker's name in the background. The result ends that, and returns how it went.
func hold(t *testing.T, registry etcd.Registry, task int, address string) (release func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = registry.Hold(ctx, "worker", task, address)
	}()
	t.Cleanup(func() { <-ended })
	return func() error {
		cancel()
		<-ended
		return err
	}
}

// startWorker starts a node that knows no address but its own.
func startWorker(t *testing.T, registry etcd.Registry, task int) (address string, stop func()) {
	node, err := cluster.Start(cluster.Config{Spec: cluster.Spec{"worker": append(make([]string, task), "127.0.0.1:0")}, Job: "worker", Task: task})
	expect.OK(t, err)
	t.Cleanup(func() { node.Close() })
	address = node.Address().String()
	release := hold(t, registry, task, address)
	return address, func() {
		node.Close()
		expect.OK(t, release())
	}
}

// client runs a graph in which one worker sends to the other.
type client struct {
	*troupe.Model
	specs chan cluster.Spec // each after the runtime has it
}

func newClient(t *testing.T, registry etcd.Registry) client {
	c := client{specs: make(chan cluster.Spec, 16)}
	rt, err := troupe.New(t.Context(), troupe.WithDiscovery(func(ctx context.Context, update func(cluster.Spec)) error {
		return registry.Discover(map[string]int{"worker": 2})(ctx, func(spec cluster.Spec) {
			update(spec)
			c.specs <- spec
		})
	}))
	expect.OK(t, err)
	t.Cleanup(func() { rt.Close() })
	b := graph.NewBuilder(graph.NewRegistry())
	b.Op("Neg", b.Op("Square", b.Placeholder("x", tensor.Float32)).On("/job:worker/task:0")).On("/job:worker/task:1").Named("y")
	def, err := b.Graph()
	expect.OK(t, err)
	c.Model, err = rt.LoadGraph(t.Context(), def)
	expect.OK(t, err)
	return c
}

var step = troupe.Step{Feeds: troupe.Tensors{"x": tensor.Scalar[float32](3)}, Fetches: []string{"y"}}

// expectTakeover checks that one step tells of the lost state, and that the next runs.
func (c client) expectTakeover(t *testing.T) {
	t.Helper()
	_, err := c.Run(t.Context(), step)
	expect.Error(t, err, codes.Aborted, "task:1 restarted")
	c.expectAnswer(t)
}

func (c client) expectAnswer(t *testing.T) {
	t.Helper()
	out, err := c.Run(t.Context(), step)
	expect.OK(t, err)
	expect.Equal(t, "y", tensor.MustData[float32](out["y"]), []float32{-9})
}

func TestAReplacementAtANewAddressTakesOverItsTask(t *testing.T) {
	_, registry := start(t)
	first, _ := startWorker(t, registry, 0)
	second, stop := startWorker(t, registry, 1)
	c := newClient(t, registry)
	expect.Equal(t, "the cluster", <-c.specs, cluster.Spec{"worker": {first, second}})
	c.expectAnswer(t)

	replacement, _ := startWorker(t, registry, 1) // While the old port is taken, so that it gets another.
	stop()
	expect.Equal(t, "the cluster", <-c.specs, cluster.Spec{"worker": {first, replacement}})
	c.expectTakeover(t)
}

func TestWorkGoesOnWithoutEtcdAndNodesClaimAgainWhenItReturnsEmpty(t *testing.T) {
	server, registry := start(t)
	first, _ := startWorker(t, registry, 0)
	_, stop := startWorker(t, registry, 1)
	c := newClient(t, registry)
	<-c.specs

	server.Kill()
	c.expectAnswer(t) // Even a first step, which has yet to dial.
	server.StartEmpty()
	c.expectAnswer(t)
	server.Await(firstKey, first)

	replacement, _ := startWorker(t, registry, 1)
	stop()
	expect.Equal(t, "the first change since the outage", <-c.specs, cluster.Spec{"worker": {first, replacement}})
	c.expectTakeover(t)
}

func TestALiveNameIsRefused(t *testing.T) {
	server, registry := start(t)
	registry.Lease = 2 * time.Second
	release := hold(t, registry, 0, "127.0.0.1:1")
	lease := server.Await(firstKey, "127.0.0.1:1")
	err := registry.Hold(t.Context(), "worker", 0, "127.0.0.1:2")
	expect.Error(t, err, codes.AlreadyExists, "/job:worker/replica:0/task:0 belongs to the live node at 127.0.0.1:1")
	expect.Equal(t, "the holder's lease", server.Await(firstKey, "127.0.0.1:1"), lease)

	expect.OK(t, release())
	left, err := server.Client.Get(t.Context(), firstKey)
	expect.OK(t, err)
	expect.Equal(t, "claims after a release", left.Count, 0)
}

func TestADeadHoldersLeaseIsWaitedOut(t *testing.T) {
	server, registry := start(t)
	lease, err := server.Client.Grant(t.Context(), 2)
	expect.OK(t, err)
	_, err = server.Client.Put(t.Context(), firstKey, "127.0.0.1:1", clientv3.WithLease(lease.ID))
	expect.OK(t, err)
	hold(t, registry, 0, "127.0.0.1:2")
	server.Await(firstKey, "127.0.0.1:2")
	left, err := server.Client.TimeToLive(t.Context(), lease.ID)
	expect.OK(t, err)
	expect.Equal(t, "what is left of the dead holder's lease", left.TTL, -1)
}

func TestANodeThatLostItsLeaseClaimsAgain(t *testing.T) {
	server, registry := start(t)
	hold(t, registry, 0, "127.0.0.1:1")
	lost := server.Await(firstKey, "127.0.0.1:1")
	_, err := server.Client.Revoke(t.Context(), lost)
	expect.OK(t, err)
	if server.Await(firstKey, "127.0.0.1:1") == lost {
		t.Error("the name is still under its old lease")
	}
}

func TestWaitsAreBoundedAndSayWhatIsMissing(t *testing.T) {
	server, registry := start(t)
	hold(t, registry, 0, "127.0.0.1:1")
	server.Await(firstKey, "127.0.0.1:1")
	discover := func(ctx context.Context, registry etcd.Registry, counts map[string]int) error {
		_, err := troupe.New(ctx, troupe.WithDiscovery(registry.Discover(counts)))
		return err
	}
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	expect.Error(t, discover(brief, registry, map[string]int{"ps": 1}), codes.DeadlineExceeded)

	registry.Wait = time.Second
	expect.Error(t, discover(t.Context(), registry, map[string]int{"worker": 2}), codes.Unavailable, `more than one, for "/job:worker/replica:0/task:1"`)
	registry.Prefix = "/other"
	expect.Error(t, discover(t.Context(), registry, nil), codes.Unavailable, "under /other/", "any task")

	server.Kill()
	registry.Wait = 50 * time.Millisecond
	expect.Error(t, discover(t.Context(), registry, nil), codes.Unavailable, server.Endpoint, "did not answer in 50ms")
	expect.Error(t, registry.Hold(t.Context(), "worker", 0, "127.0.0.1:1"), codes.Unavailable, server.Endpoint, "did not answer in 50ms")
}

func TestBadClaimsAreRefusedBeforeEtcdIsAsked(t *testing.T) {
	var nowhere etcd.Registry
	expect.Error(t, nowhere.Hold(t.Context(), "a/b", 0, "127.0.0.1:1"), codes.InvalidArgument, "name of a job")
	expect.Error(t, nowhere.Hold(t.Context(), "worker", -1, "127.0.0.1:1"), codes.InvalidArgument, "numbered from 0")
	expect.Error(t, nowhere.Hold(t.Context(), "worker", 0, "host"), codes.InvalidArgument, "HOST:PORT")
	expect.Error(t, nowhere.Hold(t.Context(), "worker", 0, "127.0.0.1:1"), codes.InvalidArgument, "endpoints")
	_, err := troupe.New(t.Context(), troupe.WithDiscovery(nowhere.Discover(nil)), troupe.WithLocalCluster(map[string]int{"worker": 1}))
	expect.Error(t, err, codes.InvalidArgument, "not both")
}
