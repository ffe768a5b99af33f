package tfgrpc_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/tfgrpc"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

const contextID = 7

// task is a node as a context names it.
type task struct {
	client
	device      string
	incarnation uint64
}

// connect makes a context on each node, and numbers them in the order given, whatever they call themselves.
// Any more addresses are of tasks that have no context.
func connect(clients []client, more ...string) []task {
	job := &tfpb.JobDef{Name: "worker", Tasks: map[int32]string{}}
	var tasks []task
	var devices []*tfpb.DeviceAttributes
	for i, c := range clients {
		d := must[tfpb.GetStatusResponse](c, "WorkerService/GetStatus", new(tfpb.Nothing)).GetDeviceAttributes()[0]
		d.Name, job.Tasks[int32(i)] = []string{cpu0, cpu1}[i], c.node.Address().String()
		tasks, devices = append(tasks, task{c, d.GetName(), d.GetIncarnation()}), append(devices, d)
	}
	for i, address := range more {
		job.Tasks[int32(len(clients)+i)] = address
	}
	for i, c := range clients {
		def := &tfpb.ServerDef{Cluster: &tfpb.ClusterDef{Job: []*tfpb.JobDef{job}}, JobName: "worker", TaskIndex: int32(i)}
		created := must[tfpb.CreateContextResponse](c, "eager.EagerService/CreateContext",
			&tfpb.CreateContextRequest{ServerDef: def, ContextId: contextID, KeepAliveSecs: 600, ClusterDeviceAttributes: devices})
		expect.Equal(c.t, "the device's name", created.GetDeviceAttributes()[0].GetName(), tasks[i].device)
	}
	return tasks
}

func twoTasks(t *testing.T, config cluster.Config) (first, second task) {
	t.Helper()
	a, b := twoWorkers(t, config)
	tasks := connect([]client{b, a})
	return tasks[0], tasks[1]
}

func (k task) enqueue(items ...*tfpb.QueueItem) (*tfpb.EnqueueResponse, error) {
	return try[tfpb.EnqueueResponse](k.client, "eager.EagerService/Enqueue", &tfpb.EnqueueRequest{ContextId: contextID, Queue: items})
}

func (k task) do(items ...*tfpb.QueueItem) {
	k.t.Helper()
	_, err := k.enqueue(items...)
	expect.OK(k.t, err)
}

func (k task) handle(id int64, dtype tensor.DType) *tfpb.RemoteTensorHandle {
	return &tfpb.RemoteTensorHandle{OpId: id, Device: k.device, Dtype: tfpb.DataType(dtype)}
}

func (k task) operation(id int64, name string, attrs op.Attrs, inputs ...*tfpb.RemoteTensorHandle) *tfpb.QueueItem {
	o := &tfpb.Operation{Id: id, Name: name, Attrs: attrs, Device: k.device}
	for _, h := range inputs {
		o.OpInputs = append(o.OpInputs, &tfpb.Operation_Input{Item: &tfpb.Operation_Input_RemoteHandle{RemoteHandle: h}})
	}
	return &tfpb.QueueItem{Item: &tfpb.QueueItem_Operation{Operation: o}}
}

func put(id int64, x float32) *tfpb.QueueItem {
	return &tfpb.QueueItem{Item: &tfpb.QueueItem_SendTensor{SendTensor: &tfpb.SendTensorOp{OpId: id, Tensors: []*tfpb.TensorProto{scalar(x).Proto()}}}}
}

func decref(id int64) *tfpb.QueueItem {
	return &tfpb.QueueItem{Item: &tfpb.QueueItem_HandleToDecref{HandleToDecref: &tfpb.RemoteTensorHandle{OpId: id}}}
}

func register(t *testing.T, b *graph.Builder, name string, results ...graph.Value) *tfpb.QueueItem {
	t.Helper()
	def, err := b.Function(name, results...)
	expect.OK(t, err)
	return &tfpb.QueueItem{Item: &tfpb.QueueItem_RegisterFunction{RegisterFunction: &tfpb.RegisterFunctionOp{FunctionDef: def}}}
}

func (k task) route(name, to string) op.Attrs {
	return op.With("T", tensor.Float32, "tensor_type", tensor.Float32, "tensor_name", name,
		"send_device", k.device, "send_device_incarnation", int64(k.incarnation), "recv_device", to)
}

func (k task) pull(step int64, name string) (*tfpb.RecvTensorResponse, error) {
	key := fmt.Sprintf("%s;%016x;client;%s;0:0", k.device, k.incarnation, name)
	return try[tfpb.RecvTensorResponse](k.client, "WorkerService/RecvTensor", &tfpb.RecvTensorRequest{StepId: step, RendezvousKey: key})
}

func (k task) read(id int64) float32 {
	k.t.Helper()
	k.do(k.operation(0, "_HostSend", k.route("read", "client"), k.handle(id, tensor.Float32)))
	response, err := k.pull(contextID, "read")
	expect.OK(k.t, err)
	return scalarIn(k.t, response.GetTensor())
}

var floats = op.With("T", tensor.Float32, "dtype", tensor.Float32)

// variable makes an anonymous one, whose handle is that of the operation.
func (k task) variable(id int64, x float32) *tfpb.RemoteTensorHandle {
	k.t.Helper()
	attrs, v := op.With("dtype", tensor.Float32, "shape", tensor.Ranked(), "shared_name", "cd2c89b7-88b7-44c8-ad83-06c2a9158347"), k.handle(id, tensor.Resource)
	k.do(k.operation(id, "VarHandleOp", attrs), put(-1, x), k.operation(0, "AssignVariableOp", floats, v, k.handle(-1, tensor.Float32)), decref(-1))
	return v
}

func TestAStreamEndsAtAnErrorAndItsHandlesLiveOn(t *testing.T) {
	a, _ := twoTasks(t, cluster.Config{})
	stream, err := a.conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/tensorflow.eager.EagerService/StreamingEnqueue")
	expect.OK(t, err)
	x := a.handle(1, tensor.Float32)
	for _, queue := range [][]*tfpb.QueueItem{{put(1, 3), a.operation(2, "Mul", floats, x, x)}, {a.operation(3, "MatMul", floats, x, x)}} {
		expect.OK(t, stream.SendMsg(&tfpb.EnqueueRequest{ContextId: contextID, Queue: queue}))
	}
	response := new(tfpb.EnqueueResponse)
	expect.OK(t, stream.RecvMsg(response))
	expect.Equal(t, "the product's shapes", len(response.GetQueueResponse()[1].GetShape()), 1)
	expect.Error(t, fromStatus(stream.RecvMsg(response)), codes.InvalidArgument, "[[{{node MatMul}}]]")
	expect.Equal(t, "the product", a.read(2), 9)

	_, err = a.enqueue(decref(3), decref(1), a.operation(4, "Neg", floats, x))
	expect.Error(t, err, codes.InvalidArgument, "operation 1")
	_, err = a.enqueue(a.operation(5, "RangeDataset", nil))
	expect.Error(t, err, codes.Unimplemented, "RangeDataset")
}

func TestWhatNeedsAFailedOrDroppedOperationGetsItsCause(t *testing.T) {
	a, _ := twoTasks(t, cluster.Config{})
	x := a.handle(1, tensor.Float32)
	a.do(put(1, 3))
	for _, id := range []int64{20, 10} { // Two threads' streams may fail in any order.
		_, err := a.enqueue(a.operation(id, fmt.Sprint("Lacking", id), nil), a.operation(id+1, "Neg", floats, x))
		expect.Error(t, err, codes.Unimplemented, "Lacking")
	}
	for input, cause := range map[int64]string{10: "Lacking10", 11: "Lacking10", 20: "Lacking20", 21: "Lacking20"} {
		_, err := a.enqueue(a.operation(100+input, "_Send", a.route("read", "client"), a.handle(input, tensor.Float32)))
		expect.Error(t, err, codes.Unimplemented, cause)
	}
	for id := range int64(64) {
		_, err := a.enqueue(a.operation(200+id, "Later", nil))
		expect.Error(t, err, codes.Unimplemented, "Later")
	}
	_, err := a.enqueue(a.operation(300, "Neg", floats, a.handle(10, tensor.Float32)))
	expect.Error(t, err, codes.InvalidArgument, "operation 10")
}

func TestAMissingInputGetsTheFirstCauseAndAGuessIsWordedAsOne(t *testing.T) {
	a, _ := twoTasks(t, cluster.Config{})
	use := func(input int64) error {
		_, err := a.enqueue(a.operation(100+input, "Neg", floats, a.handle(input, tensor.Float32)))
		return err
	}
	for _, name := range []string{"First", "Second"} { // The components of a function share one number.
		_, err := a.enqueue(a.operation(1, name, nil))
		expect.Error(t, err, codes.Unimplemented, name)
	}
	expect.Error(t, use(1), codes.Unimplemented, "First")

	a.do(put(2, 3), decref(2))
	expect.Error(t, use(2), codes.Unimplemented, "operation 2", "released", "First")

	unreadable := put(3, 0)
	unreadable.GetSendTensor().Tensors[0].TensorShape = tensor.Ranked(-1).Proto()
	_, refusal := a.enqueue(unreadable)
	expect.Error(t, refusal, codes.InvalidArgument)
	expect.Error(t, use(3), codes.InvalidArgument, refusal.Error())
}

func TestATensorIsPulledBetweenTasks(t *testing.T) {
	a, b := twoTasks(t, cluster.Config{})
	a.do(put(1, 5), a.operation(2, "_Send", a.route("copy", b.device), a.handle(1, tensor.Float32)))
	b.do(b.operation(3, "_Recv", a.route("copy", b.device)))
	expect.Equal(t, "the copy", b.read(3), 5)
	a.incarnation++
	_, err := b.enqueue(b.operation(4, "_Recv", a.route("copy", b.device)))
	expect.Error(t, err, codes.Aborted, "restarted")
}

func TestAPullFromASilentTaskFails(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	defer silent.Close()
	node, _ := twoWorkers(t, cluster.Config{Timeouts: actors.Timeouts{Silence: 40 * time.Millisecond}})
	a := connect([]client{node}, silent.Addr().String())[0]
	_, err = a.enqueue(a.operation(1, "_Recv", task{device: cpu1}.route("x", a.device)))
	expect.Error(t, err, codes.Unavailable, "task:1", "silent")
}

func TestAnAnonymousVariableGoesWithItsLastHandle(t *testing.T) {
	a, _ := twoTasks(t, cluster.Config{})
	a.do(a.operation(2, "Identity", op.With("T", tensor.Resource), a.variable(1, 6)), decref(1))
	v := a.handle(2, tensor.Resource)
	a.do(a.operation(3, "ReadVariableOp", floats, v), a.operation(0, "_Send", a.route("name", "client"), v))
	expect.Equal(t, "the variable", a.read(3), 6)
	name, err := a.pull(contextID, "name")
	expect.OK(t, err)
	read := a.operation(4, "ReadVariableOp", floats)
	read.GetOperation().OpInputs = []*tfpb.Operation_Input{{Item: &tfpb.Operation_Input_Tensor{Tensor: name.GetTensor()}}}
	_, err = a.enqueue(decref(2), read)
	expect.Error(t, err, codes.FailedPrecondition, "destroyed")
}

func TestANamedVariableOutlivesItsHandlesWhateverItsName(t *testing.T) {
	a, _ := twoTasks(t, cluster.Config{})
	attrs := op.With("dtype", tensor.Float32, "shape", tensor.Shape{}.Partial(), "shared_name", "layer#1")
	a.do(a.operation(1, "VarHandleOp", attrs), put(2, 6),
		a.operation(3, "AssignVariableOp", floats, a.handle(1, tensor.Resource), a.handle(2, tensor.Float32)), decref(1))
	a.do(a.operation(4, "VarHandleOp", attrs), a.operation(5, "ReadVariableOp", floats, a.handle(4, tensor.Resource)))
	expect.Equal(t, "the variable", a.read(5), 6)
}

func TestAComponentSendsAndFailsItsStep(t *testing.T) {
	a, _ := twoTasks(t, cluster.Config{})
	b := graph.NewBuilder(graph.NewRegistry())
	checked := b.Op("CheckNumerics", b.Arg("x", tensor.Float32)).With("message", "a bad square")
	send := b.Op("_Send", checked)
	for name, value := range a.route("edge", "client") {
		send.With(name, value)
	}
	a.do(register(t, b, "part:0", b.Op("Neg", checked)), put(1, 1e30), a.operation(2, "Square", floats, a.handle(1, tensor.Float32)))
	run := func(step, input int64) error {
		o := a.operation(10, "part:0", nil, a.handle(input, tensor.Float32)).GetOperation()
		o.FuncStepId = step
		_, err := try[tfpb.RunComponentFunctionResponse](a.client, "eager.EagerService/RunComponentFunction",
			&tfpb.RunComponentFunctionRequest{ContextId: contextID, Operation: o, OutputNum: []int32{0}})
		return err
	}
	expect.OK(t, run(-1, 1))
	sent, err := a.pull(-1, "edge")
	expect.OK(t, err)
	expect.Equal(t, "what was sent and kept", []float32{scalarIn(t, sent.GetTensor()), a.read(10)}, []float32{1e30, -1e30})

	expect.Error(t, run(-2, 2), codes.InvalidArgument, "a bad square")
	_, err = a.pull(-2, "edge")
	expect.Error(t, err, codes.InvalidArgument, "a bad square")
	_, err = a.enqueue(decref(10), a.operation(11, "Neg", floats, a.handle(10, tensor.Float32)))
	expect.Error(t, err, codes.InvalidArgument, "a bad square")
}

func TestANodeSplitsAFunctionByItsArguments(t *testing.T) {
	a, other := twoTasks(t, cluster.Config{})
	b := graph.NewBuilder(graph.NewRegistry())
	far, packed := b.Arg("far", tensor.Resource), b.Arg("packed", tensor.Resource)
	read := func(v graph.Value) graph.Value { return b.Op("ReadVariableOp", v).With("dtype", tensor.Float32) }
	sum := b.Op("AddN", read(far), read(packed).On(cpu0), read(packed).On(cpu1), b.Arg("x", tensor.Float32))
	pack := &tfpb.SendPackedHandleOp{OpId: 4}
	for _, member := range []*tfpb.RemoteTensorHandle{a.variable(1, 1), other.variable(2, 20)} {
		pack.Handles = append(pack.Handles, &tfpb.SendPackedHandleOp_Handle{Item: &tfpb.SendPackedHandleOp_Handle_RemoteHandle{RemoteHandle: member}})
	}
	other.do(put(5, 4000))
	a.do(register(t, b, "<sum>", sum), &tfpb.QueueItem{Item: &tfpb.QueueItem_SendPackedHandle{SendPackedHandle: pack}})
	call := a.operation(6, "<sum>", nil, other.variable(3, 300), a.handle(4, tensor.Resource), other.handle(5, tensor.Float32))
	a.do(call)
	expect.Equal(t, "the sum", a.read(6), 4321)

	other.do(decref(5))
	_, err := a.enqueue(call)
	expect.Error(t, err, codes.InvalidArgument, "operation 5")
}

// reading registers a function that reads another task's variable, and returns a call of it.
func (k task) reading(other task) *tfpb.QueueItem {
	b := graph.NewBuilder(graph.NewRegistry())
	k.do(register(k.t, b, "read", b.Op("ReadVariableOp", b.Arg("v", tensor.Resource)).With("dtype", tensor.Float32)))
	return k.operation(2, "read", nil, other.variable(1, 5))
}

func TestALostTaskIsNamedAsTheCoordinatorExpects(t *testing.T) {
	const target = "GRPC error information from remote target /job:worker/replica:0/task:1"
	a, other := twoTasks(t, cluster.Config{})
	call := a.reading(other)
	a.do(call)
	other.node.Close()
	_, err := a.enqueue(call)
	expect.Error(t, err, codes.Unavailable, target)

	again, err := cluster.Start(cluster.Config{Spec: cluster.Spec{"worker": {other.node.Address().String()}}, Job: "worker", Service: tfgrpc.Serve})
	expect.OK(t, err)
	defer again.Close()
	eventually(t, "the restart is noticed", func() bool {
		_, err := a.enqueue(call)
		expect.Error(t, err, codes.Unavailable, target)
		return strings.Contains(err.Error(), "has restarted")
	})
}

func TestARemovedFunctionIsFreedOnTheOtherTasksToo(t *testing.T) {
	a, other := twoTasks(t, cluster.Config{})
	call := a.reading(other)
	before := other.node.Stats()
	a.do(call, &tfpb.QueueItem{Item: &tfpb.QueueItem_RemoveFunction{RemoveFunction: &tfpb.RemoveFunctionOp{FunctionName: "read"}}})
	eventually(t, "the component is freed", func() bool { return other.node.Stats() == before })
}

func TestViewsAreNumbered(t *testing.T) {
	a, _ := twoTasks(t, cluster.Config{})
	keepAlive := func() (*tfpb.KeepAliveResponse, error) {
		return try[tfpb.KeepAliveResponse](a.client, "eager.EagerService/KeepAlive", &tfpb.KeepAliveRequest{ContextId: contextID})
	}
	must[tfpb.UpdateContextResponse](a.client, "eager.EagerService/UpdateContext", &tfpb.UpdateContextRequest{ContextId: contextID, ContextViewId: 1})
	must[tfpb.Nothing](a.client, "eager.EagerService/CloseContext", &tfpb.CloseContextRequest{ContextId: contextID})
	alive, err := keepAlive()
	expect.OK(t, err)
	expect.Equal(t, "the view", alive.GetContextViewId(), 1)
	must[tfpb.Nothing](a.client, "eager.EagerService/CloseContext", &tfpb.CloseContextRequest{ContextId: contextID, ContextViewId: 1})
	_, err = keepAlive()
	expect.Error(t, err, codes.Aborted, "no context", "closed")
}

func TestContextsEndWithTheirClient(t *testing.T) {
	a, b := twoTasks(t, cluster.Config{Timeouts: actors.Timeouts{Lease: 50 * time.Millisecond}})
	for i, pair := range [][2]task{{a, b}, {b, a}} { // Each then has a connection to the other.
		from, to, id := pair[0], pair[1], int64(10*i)
		from.do(put(id, 1), from.operation(0, "_Send", from.route("x", to.device), from.handle(id, tensor.Float32)))
		to.do(to.operation(id+1, "_Recv", from.route("x", to.device)))
	}
	expect.Equal(t, "the handles", a.node.Stats().Handles, 2)
	a.conn.Close()
	b.conn.Close()
	idle := actors.Stats{Actors: 1}
	eventually(t, "both contexts are freed", func() bool { return a.node.Stats() == idle && b.node.Stats() == idle })
}
