package tfgrpc_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/usertest"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// counter has a variable on task 1, which "set" assigns from "x", and "twice" doubles on task 0.
func counter(t *testing.T) *tfpb.GraphDef {
	t.Helper()
	b := graph.NewBuilder(graph.NewRegistry())
	v := b.Op("VarHandleOp").Named("v").With("dtype", tensor.Float32).With("shape", tensor.Ranked()).On(cpu1)
	b.Op("AssignVariableOp", v, b.Placeholder("x", tensor.Float32)).Named("set")
	read := b.Op("ReadVariableOp", v).Named("read").With("dtype", tensor.Float32)
	b.Op("AddV2", read, read).Named("twice").On(cpu0)
	def, err := b.Graph()
	expect.OK(t, err)
	return def
}

type session struct {
	client
	handle string
}

func (c client) session(def *tfpb.GraphDef, config *tfpb.ConfigProto) session {
	c.t.Helper()
	created := must[tfpb.CreateSessionResponse](c, "MasterService/CreateSession", &tfpb.CreateSessionRequest{GraphDef: def, Config: config})
	return session{c, created.GetSessionHandle()}
}

func (s session) run(r *tfpb.RunStepRequest) ([]*tfpb.NamedTensorProto, error) {
	s.t.Helper()
	r.SessionHandle, r.StoreErrorsInResponseBody = s.handle, true
	response := must[tfpb.RunStepResponse](s.client, "MasterService/RunStep", r)
	if code := codes.Code(response.GetStatusCode()); code != codes.OK {
		return nil, errs.New(code, "%s", response.GetStatusErrorMessage())
	}
	return response.GetTensor(), nil
}

func (s session) set(x *tfpb.TensorProto) error {
	_, err := s.run(&tfpb.RunStepRequest{Feed: []*tfpb.NamedTensorProto{{Name: "x:0", Tensor: x}}, Target: []string{"set"}})
	return err
}

func (s session) twice() (float32, error) {
	fetched, err := s.run(&tfpb.RunStepRequest{Fetch: []string{"twice:0"}})
	if err != nil {
		return 0, err
	}
	expect.Equal(s.t, "the fetch's name", fetched[0].GetName(), "twice:0")
	return scalarIn(s.t, fetched[0].GetTensor()), nil
}

func TestVariablesBelongToTheirDeviceUntilAReset(t *testing.T) {
	a, b := twoWorkers(t, cluster.Config{})
	first, second := a.session(counter(t), nil), b.session(counter(t), nil)
	expect.OK(t, first.set(scalar(21).Proto()))
	must[tfpb.Nothing](a, "MasterService/CloseSession", &tfpb.CloseSessionRequest{SessionHandle: first.handle})
	must[tfpb.Nothing](a, "MasterService/Reset", &tfpb.ResetRequest{Container: []string{"another"}})
	got, err := second.twice()
	expect.OK(t, err)
	expect.Equal(t, "the shared variable, doubled", got, 42)

	isolated := a.session(counter(t), &tfpb.ConfigProto{IsolateSessionState: true})
	_, err = isolated.twice()
	expect.Error(t, err, codes.FailedPrecondition, "[[{{node read}}]]")

	must[tfpb.Nothing](a, "MasterService/Reset", &tfpb.ResetRequest{})
	_, err = isolated.twice()
	expect.Error(t, err, codes.Aborted, "no session", "reset")
	_, err = second.twice()
	expect.Error(t, err, codes.FailedPrecondition, `"v"`)
}

func TestASessionGrowsAndHasCallables(t *testing.T) {
	a, _ := twoWorkers(t, cluster.Config{})
	s := a.session(nil, nil)
	extension := &tfpb.ExtendSessionRequest{SessionHandle: s.handle, GraphDef: counter(t)}
	expect.Equal(t, "the version", must[tfpb.ExtendSessionResponse](a, "MasterService/ExtendSession", extension).GetNewGraphVersion(), 1)
	_, err := try[tfpb.ExtendSessionResponse](a, "MasterService/ExtendSession", extension)
	expect.Error(t, err, codes.Aborted, "version 1")

	options := &tfpb.CallableOptions{Feed: []string{"read:0"}, Fetch: []string{"twice:0"}}
	handle := must[tfpb.MakeCallableResponse](a, "MasterService/MakeCallable", &tfpb.MakeCallableRequest{SessionHandle: s.handle, Options: options}).GetHandle()
	call := &tfpb.RunCallableRequest{SessionHandle: s.handle, Handle: handle, Feed: []*tfpb.TensorProto{scalar(4).Proto()}}
	expect.Equal(t, "the fetch", scalarIn(t, must[tfpb.RunCallableResponse](a, "MasterService/RunCallable", call).GetFetch()[0]), 8)
	must[tfpb.Nothing](a, "MasterService/ReleaseCallable", &tfpb.ReleaseCallableRequest{SessionHandle: s.handle, Handle: handle})
	_, err = try[tfpb.RunCallableResponse](a, "MasterService/RunCallable", call)
	expect.Error(t, err, codes.InvalidArgument, "released")
}

func TestFiltersHideDevices(t *testing.T) {
	a, _ := twoWorkers(t, cluster.Config{})
	list := func(handle string) (names []string) {
		for _, d := range must[tfpb.ListDevicesResponse](a, "MasterService/ListDevices", &tfpb.ListDevicesRequest{SessionHandle: handle}).GetLocalDevice() {
			names = append(names, d.GetName())
		}
		return names
	}
	filtered := a.session(counter(t), &tfpb.ConfigProto{DeviceFilters: []string{"/job:ps"}})
	expect.Equal(t, "the cluster's devices", list(""), []string{cpu0, cpu1})
	expect.Equal(t, "the session's devices", list(filtered.handle), []string{cpu0})
	alone := &tfpb.ClusterDef{Job: []*tfpb.JobDef{{Name: "worker", Tasks: map[int32]string{0: a.node.Address().String()}}}}
	expect.Equal(t, "the devices of a session's own cluster", list(a.session(nil, &tfpb.ConfigProto{ClusterDef: alone}).handle), []string{cpu0})
	_, err := filtered.twice()
	expect.Error(t, err, codes.InvalidArgument, "there is no device", cpu1)
}

func TestATimeoutEndsAStep(t *testing.T) {
	b := graph.NewBuilder(graph.NewRegistry())
	merge := b.Op("Merge", b.Op("Enter", b.Const(tensor.Scalar(true))).With("frame_name", "forever")).With("N", 2)
	goOn := b.Op("Switch", merge, b.Op("LoopCond", merge))
	merge.AddInput(b.Op("NextIteration", b.Op("Identity", goOn.Out(1)).On(cpu1)))
	b.Op("Exit", goOn).Named("never")
	def, err := b.Graph()
	expect.OK(t, err)
	a, _ := twoWorkers(t, cluster.Config{})
	_, err = a.session(def, &tfpb.ConfigProto{OperationTimeoutInMs: 20}).run(&tfpb.RunStepRequest{Fetch: []string{"never:0"}})
	expect.Error(t, err, codes.DeadlineExceeded)
}

func TestAFeedMustFitTheMemoryBudget(t *testing.T) {
	a, _ := twoWorkers(t, cluster.Config{Memory: 256 << 20})
	zeros := &tfpb.TensorProto{Dtype: tfpb.DataType_DT_FLOAT, TensorShape: tensor.Ranked(1 << 27).Proto()}
	expect.Error(t, a.session(counter(t), nil).set(zeros), codes.ResourceExhausted, "memory budget")
}

func TestASessionEndsWithItsClient(t *testing.T) {
	a, _ := twoWorkers(t, cluster.Config{Timeouts: actors.Timeouts{Lease: 50 * time.Millisecond}})
	before := a.node.Stats()
	s := a.session(nil, nil)
	expect.Equal(t, "the actors", a.node.Stats().Actors, before.Actors+1)
	a.conn.Close()
	eventually(t, "the session is freed", func() bool { return a.node.Stats() == before })
	_, err := session{dial(t, a.node), s.handle}.twice()
	expect.Error(t, err, codes.Aborted, "no session", "lease expired")
	_, err = session{dial(t, a.node), "of an earlier life"}.twice()
	expect.Error(t, err, codes.Aborted, "no session", "restarted")
}

func TestOtherMethodsAreUnimplemented(t *testing.T) {
	a, _ := twoWorkers(t, cluster.Config{})
	_, err := try[tfpb.Nothing](a, "WorkerService/RunGraph", new(tfpb.Nothing))
	expect.Error(t, err, codes.Unimplemented, "Troupe", "/tensorflow.WorkerService/RunGraph")
}

func TestAnotherUserIsServedOnlyIfInsecure(t *testing.T) {
	asOther := grpc.WithContextDialer(usertest.Dialer(t))
	list := func(config cluster.Config) error {
		a, _ := twoWorkers(t, config)
		_, err := try[tfpb.ListDevicesResponse](dial(t, a.node, asOther), "MasterService/ListDevices", new(tfpb.ListDevicesRequest))
		return err
	}
	expect.Error(t, list(cluster.Config{}), codes.Unauthenticated, "only the user who started it", "--insecure")
	expect.OK(t, list(cluster.Config{Insecure: true}))
}

func TestASessionWithItsOwnClusterSharesVariablesOnlyIfItAsks(t *testing.T) {
	a, b := twoWorkers(t, cluster.Config{})
	expect.OK(t, a.session(counter(t), nil).set(scalar(21).Proto()))
	job := &tfpb.JobDef{Name: "worker", Tasks: map[int32]string{0: a.node.Address().String(), 1: b.node.Address().String()}}
	config := &tfpb.ConfigProto{ClusterDef: &tfpb.ClusterDef{Job: []*tfpb.JobDef{job}}}
	_, err := a.session(counter(t), config).twice()
	expect.Error(t, err, codes.FailedPrecondition)
	config.Experimental = &tfpb.ConfigProto_Experimental{ShareSessionStateInClusterspecPropagation: true}
	got, err := a.session(counter(t), config).twice()
	expect.OK(t, err)
	expect.Equal(t, "the shared variable, doubled", got, 42)
}

func TestASessionKeepsOnlyItsLatestPrograms(t *testing.T) {
	const kept, kinds = 128, 300
	b := graph.NewBuilder(graph.NewRegistry())
	for i := range kinds {
		b.Const(scalar(float32(i))).Named(fmt.Sprint("c", i))
	}
	def, err := b.Graph()
	expect.OK(t, err)
	a, _ := twoWorkers(t, cluster.Config{})
	s := a.session(def, nil)
	fetch := func(from, to int) {
		for i := from; i < to; i++ {
			fetched, err := s.run(&tfpb.RunStepRequest{Fetch: []string{fmt.Sprint("c", i)}})
			expect.OK(t, err)
			expect.Equal(t, "the fetch", scalarIn(t, fetched[0].GetTensor()), float32(i))
		}
	}
	fetch(0, kept)
	full := a.node.Stats().Actors
	fetch(kept, kinds)
	fetch(0, 1)
	eventually(t, "the older programs are freed", func() bool { return a.node.Stats().Actors <= full })
}

func TestCompressedRequestsAreInflatedUpToALimit(t *testing.T) {
	const memory = 256 << 20
	a, _ := twoWorkers(t, cluster.Config{Memory: memory})
	huge := &tfpb.TensorProto{TensorContent: make([]byte, memory/2)}
	for _, name := range []string{"gzip", "deflate"} {
		s := dial(t, a.node, grpc.WithDefaultCallOptions(grpc.UseCompressor(name))).session(counter(t), nil)
		expect.OK(t, s.set(scalar(4).Proto()))
		got, err := s.twice()
		expect.OK(t, err)
		expect.Equal(t, "the variable, doubled", got, 8)
		_, err = try[tfpb.RunStepResponse](s.client, "MasterService/RunStep", &tfpb.RunStepRequest{Feed: []*tfpb.NamedTensorProto{{Tensor: huge}}})
		expect.Error(t, err, codes.ResourceExhausted, "after decompression")
	}
}
