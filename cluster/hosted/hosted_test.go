package hosted_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/remote"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/hosted"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/race"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var plaintext = grpc.WithTransportCredentials(insecure.NewCredentials())

// startSystems starts actor systems on loopback. Adjust may change each one's safe settings.
func startSystems(t *testing.T, count int, adjust func(int, *remote.Config), options ...remote.ConfigOption) (systems []*actor.ActorSystem) {
	if race.Enabled {
		t.Skip("Proto.Actor's remote has data races of its own, when it starts and stops")
	}
	var shutdowns []func()
	for i := range count {
		config, shutdown := hosted.ConfigureRemote("127.0.0.1", 0, options...)
		adjust(i, config)
		system := actors.NewSystem(zerolog.Nop())
		r := remote.NewRemote(system, config)
		r.Start()
		systems, shutdowns = append(systems, system), append(shutdowns, func() { shutdown(r) })
	}
	t.Cleanup(func() {
		var all sync.WaitGroup
		for _, shutdown := range shutdowns {
			all.Go(shutdown)
		}
		all.Wait()
	})
	return systems
}

func unchanged(int, *remote.Config) {}

func placesIn(t *testing.T, systems ...*actor.ActorSystem) (places []place) {
	for _, system := range systems {
		n, err := hosted.NewNetwork(system)
		expect.OK(t, err)
		t.Cleanup(n.Close)
		places = append(places, place{n, system.Address(), system})
	}
	return places
}

func hostedPlaces(t *testing.T, count int) []place {
	return placesIn(t, startSystems(t, count, unchanged)...)
}

func TestLargeTensorsFitEvenRemotesDefaultBatches(t *testing.T) {
	expectLargeTensorsToCross(t, placesIn(t, startSystems(t, 3, func(_ int, config *remote.Config) {
		config.EndpointWriterBatchSize = remote.Configure("", 0).EndpointWriterBatchSize
	})...))
}

// forgetful is a stream of remote's that, when armed, loses its next large batch and says nothing.
type forgetful struct {
	grpc.ClientStream
	armed *atomic.Bool
}

func (s forgetful) SendMsg(message any) error {
	for _, envelope := range message.(*remote.RemoteMessage).GetMessageBatch().GetEnvelopes() {
		if len(envelope.GetMessageData()) > 32<<10 && s.armed.CompareAndSwap(true, false) {
			return nil
		}
	}
	return s.ClientStream.SendMsg(message)
}

func TestASilentLossInTheMiddleOfATensorIsAnError(t *testing.T) {
	var armed atomic.Bool
	forget := grpc.WithChainStreamInterceptor(func(
		ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, start grpc.Streamer, options ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		stream, err := start(ctx, desc, conn, method, options...)
		return forgetful{stream, &armed}, err
	})
	rt, _ := startCluster(t, placesIn(t, startSystems(t, 3, func(i int, config *remote.Config) {
		if i == 0 {
			config.DialOptions = append(config.DialOptions, forget)
		}
	})...))
	run := relay(t, rt, "Square", tensor.Int32)
	armed.Store(true)
	_, err := run(tensor.Of(make([]int32, 1<<20)))
	expect.Error(t, err, codes.Unavailable, "was lost")
	expectSquares(t, run)
}

func TestTheEndOfRemotesConnectionFailsTheStep(t *testing.T) {
	stalling, reached := stall()
	places := hostedPlaces(t, 3)
	rt, _ := startCluster(t, places, stalling)
	go func() {
		<-reached
		remote.GetRemote(places[0].system).Shutdown(false)
	}()
	_, err := relay(t, rt, "Stall", tensor.Int32, stalling)(tensor.Scalar[int32](1))
	expect.Error(t, err, codes.Unavailable, "/job:worker/replica:0/task:0", "remote lost its connection")
}

func TestAStepWaitsForASystemToStartItsTask(t *testing.T) {
	systems := startSystems(t, 3, unchanged)
	startWorker(t, placesIn(t, systems[0])[0], 0)
	var started sync.Once
	systems[1].EventStream.Subscribe(func(event any) {
		if _, ok := event.(*actor.DeadLetterEvent); ok {
			started.Do(func() { startWorker(t, placesIn(t, systems[1])[0], 1) })
		}
	})
	rt := startClient(t, placesIn(t, systems[2])[0], troupe.WithCluster(cluster.Spec{"worker": {systems[0].Address(), systems[1].Address()}}))
	expectSquares(t, relay(t, rt, "Square", tensor.Int32))
}

func TestARuntimeFollowsTheMembersThatHostTasks(t *testing.T) {
	places := hostedPlaces(t, 4)
	var members protocluster.Members
	for i, task := range []int{0, 1, 1} {
		host, port, err := places[i].system.GetHostPort()
		expect.OK(t, err)
		kinds := []string{"worker/5", hosted.Kind("worker", task).Kind}
		members = append(members, &protocluster.Member{Id: places[i].system.ID, Host: host, Port: int32(port), Kinds: kinds})
		startWorker(t, places[i], task)
	}
	c := protocluster.New(places[3].system, protocluster.Configure("app", nil, nil, nil))
	c.Remote = remote.GetRemote(c.ActorSystem)
	counts := map[string]int{"worker": 2}

	c.MemberList.UpdateClusterTopology(protocluster.Members{members[0]})
	_, err := troupe.New(t.Context(), troupe.WithDiscovery(hosted.Discover(c, counts, time.Millisecond)))
	expect.Error(t, err, codes.Unavailable, `cluster "app"`, "/job:worker/replica:0/task:1")

	c.MemberList.UpdateClusterTopology(protocluster.Members{members[0], members[1]})
	specs := make(chan cluster.Spec, 2)
	run := relay(t, startClient(t, places[3], troupe.WithDiscovery(func(ctx context.Context, update func(cluster.Spec)) error {
		return hosted.Discover(c, counts, 0)(ctx, func(spec cluster.Spec) { update(spec); specs <- spec })
	})), "Square", tensor.Int32)
	expect.Equal(t, "the cluster", <-specs, cluster.Spec{"worker": {places[0].address, places[1].address}})
	expectSquares(t, run)

	c.MemberList.UpdateClusterTopology(protocluster.Members{members[0], members[2]})
	expect.Equal(t, "the cluster", <-specs, cluster.Spec{"worker": {places[0].address, places[2].address}})
	_, err = run(tensor.Scalar[int32](3))
	expect.Error(t, err, codes.Aborted, "task:1 restarted")
	expectSquares(t, run)
}

func TestATensorThatArrivesCountsAgainstTheMemoryBudget(t *testing.T) {
	places := hostedPlaces(t, 3)
	startWorker(t, places[1], 1)
	spec := cluster.Spec{"worker": {places[0].address, places[1].address}}
	var asked atomic.Int64
	startWorker(t, place{Network: watched{places[0].Network.(*hosted.Network), &asked}, address: places[0].address}, 0)
	_, err := relay(t, startClient(t, places[2], troupe.WithCluster(spec)), "Neg", tensor.Int32)(tensor.Of(make([]int32, 1<<20)))
	expect.OK(t, err)
	expect.Equal(t, "the budget was asked for the tensor", asked.Load() >= 4<<20, true)
}

// watched counts the bytes that a network asks its node's budget for.
type watched struct {
	*hosted.Network
	asked *atomic.Int64
}

func (w watched) Limit(_ func(int, func()) error, silence time.Duration) {
	w.Network.Limit(func(bytes int, allocate func()) error {
		w.asked.Add(int64(bytes))
		allocate()
		return nil
	}, silence)
}

func TestASystemNeedsAnAddressAndHostsOneTaskAtATime(t *testing.T) {
	_, err := hosted.NewNetwork(actors.NewSystem(zerolog.Nop()))
	expect.Error(t, err, codes.FailedPrecondition, "start its remote")
	first := hostedPlaces(t, 1)[0]
	_, err = hosted.NewNetwork(first.system)
	expect.Error(t, err, codes.AlreadyExists, "one task or client at a time")
	_, err = cluster.Start(cluster.Config{Network: first.Network, TLS: new(cluster.TLS)})
	expect.Error(t, err, codes.InvalidArgument, "secure the network")
	first.Close()
	placesIn(t, first.system)
}

func TestASystemOutlivesCallsThatRemotePanicsAt(t *testing.T) {
	conn, err := grpc.NewClient(startSystems(t, 1, unchanged)[0].Address(), plaintext)
	expect.OK(t, err)
	defer conn.Close()
	client := remote.NewRemotingClient(conn)
	_, err = client.ListProcesses(t.Context(), &remote.ListProcessesRequest{})
	expect.Equal(t, "the code of a unary call", status.Code(err), codes.Unimplemented)

	stream, err := client.Receive(t.Context())
	expect.OK(t, err)
	expect.OK(t, stream.Send(&remote.RemoteMessage{MessageType: &remote.RemoteMessage_MessageBatch{MessageBatch: &remote.MessageBatch{
		TypeNames: []string{"app.FromANewerVersion"}, Targets: []*actor.PID{{}}, Envelopes: []*remote.MessageEnvelope{{}},
	}}}))
	_, err = stream.Recv()
	expect.Equal(t, "the code of an unknown type", status.Code(err), codes.InvalidArgument)
}
