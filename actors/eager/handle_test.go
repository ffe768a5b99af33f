package eager

import (
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/stream"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/wire"
)

const masterCPU = "/job:master/replica:0/task:0/device:CPU:0"

// master is a client whose handle manager a test drives by hand.
type master struct {
	*dispatcher
	t     *testing.T
	clock *sched.Simulation
}

// StartMaster is set by the external tests, since package actors imports this one.
var StartMaster func(*testing.T, *sched.Simulation) *Client

func newMaster(t *testing.T) *master {
	clock := sched.NewSimulation(1)
	t.Cleanup(func() { clock.End() })
	return &master{newDispatcher(StartMaster(t, clock)), t, clock}
}

func (m *master) inActor(f func(actor.Context, *stream.Handles)) {
	m.host.Do(func(ctx actor.Context) { f(ctx, &m.streams.Handles) })
}

func (m *master) expectName(got *wire.Handle, op uint64, output uint32, device string) {
	m.t.Helper()
	expect.Equal(m.t, "the handle on the wire",
		[]any{got.GetOp(), got.GetOutput(), got.GetDevice(), tensor.DType(got.GetDtype())}, []any{op, output, device, tensor.Float64})
}

// ask sends the master a request as another task would.
func (m *master) ask(f *wire.Frame, values ...*tensor.Tensor) *wait.Promise[*link.Inbound] {
	answered := new(wait.Promise[*link.Inbound])
	f.Context = m.host.ID
	m.host.Links.Self.Ask(network.Frame{Frame: f, Values: values}, func(a *link.Inbound, err error) { answered.Settle(a, err) })
	m.clock.Sleep(time.Second)
	return answered
}

func (m *master) read(name *wire.Handle) *wait.Promise[*link.Inbound] {
	return m.ask(&wire.Frame{Body: &wire.Frame_Read{Read: &wire.Read{Handle: name, ContextIncarnation: m.host.Incarnation}}})
}

func (m *master) operate(o *wire.Operation, values ...*tensor.Tensor) {
	o.Stream, o.Outputs = masterCPU, 1
	m.ask(&wire.Frame{Body: &wire.Frame_Operation{Operation: o}}, values...)
}

func (m *master) releaseName(name *wire.Handle) {
	m.ask(&wire.Frame{Body: &wire.Frame_Release{Release: &wire.Release{Handles: []*wire.Handle{name}}}})
}

func (m *master) remote(op uint64, output uint32) *value {
	task := device.Task("worker", 0)
	v := m.newValue(tensor.Float64, siteOf(task.Device(device.CPU, 0)), &remoteContext{task: task})
	v.id = stream.ID{Op: op, Output: output}
	return v
}

func TestSerializingALocalHandleTakesAFreshOpID(t *testing.T) {
	m := newMaster(t)
	h := newHandle(m.constant(tensor.Scalar(1.5)))
	expect.Equal(t, "its device, and that or the host's CPU", []string{h.Device(), h.BackingDevice()}, []string{"", masterCPU})
	name, _ := m.serialize(h.value, nil)
	m.expectName(name, 1, 0, masterCPU)
	expect.Equal(t, "the next id", m.nextID(), 2)
}

func TestASerializedHandleIsFoundUntilItIsDeletedAndThenOutlivesItsName(t *testing.T) {
	m := newMaster(t)
	v := m.constant(tensor.Scalar(1.5))
	name, withdraw := m.serialize(v, nil)
	expect.Equal(t, "whether reading gives the same tensor", m.read(name).Value.Values[0] == v.Value, true)
	var found *stream.Future
	m.inActor(func(ctx actor.Context, table *stream.Handles) {
		found = table.Await(ctx, stream.ID{Op: name.GetOp()}).Acquire()
	})
	v.Release()
	withdraw()
	expect.Error(t, m.read(name).Err, codes.NotFound, "handle (1, 0)")
	expect.Equal(t, "handles", m.host.Handles.Load(), 0)
	expect.Equal(t, "the earlier handle's value", found.Value.At(0), any(1.5))
}

func TestAHandleIsSerializedAsItsMirrorForThatDevice(t *testing.T) {
	m := newMaster(t)
	v, mirror := m.constant(tensor.Scalar(1.5)), m.remote(2, 3)
	v.mirrors = []*value{mirror}
	name, _ := m.serialize(v, mirror.at)
	m.expectName(name, 2, 3, mirror.site.text)
	expect.Equal(t, "the next id", m.nextID(), 1)
}

func TestARemoteHandleIsSerializedAsItself(t *testing.T) {
	m := newMaster(t)
	v := m.remote(3, 1)
	name, _ := m.serialize(v, v.at)
	m.expectName(name, 3, 1, v.site.text)
}

func TestALookUpMayComeBeforeItsOpAndAReleaseBeforeTheLastUse(t *testing.T) {
	m := newMaster(t)
	m.host.Addresses = nil // So that it serves as a worker does.
	first, gate, sum := &wire.Handle{Op: 1}, &wire.Handle{Op: 9}, &wire.Handle{Op: 2}
	early := m.read(sum)
	kept := tensor.Scalar(1.5).Keep()
	m.operate(&wire.Operation{Id: 1, Kind: &wire.Operation_Put_{}}, kept.Keep())
	add, err := m.signature(Op{Name: "AddV2"}, []*value{m.remote(0, 0), m.remote(0, 0)})
	expect.OK(t, err)
	m.operate(&wire.Operation{Id: 2, Inputs: []*wire.Handle{first, gate}, Kind: &wire.Operation_Node{Node: add.encoded}})
	m.releaseName(first)
	expect.Equal(t, "whether the look-up has ended, and the handles", []any{early.IsSettled(), m.host.Handles.Load()}, []any{false, int64(3)})

	m.inActor(func(ctx actor.Context, table *stream.Handles) {
		table.Await(ctx, stream.ID{Op: gate.GetOp()}).Settle(tensor.Scalar(2.0), nil)
	})
	m.clock.Sleep(time.Second)
	expect.Equal(t, "the sum", early.Value.Values[0].At(0), any(3.5))
	expect.Equal(t, "whether the released tensor was freed, and the handles", []any{kept.Exclusive(), m.host.Handles.Load()}, []any{true, int64(2)})
	m.releaseName(gate)
	m.releaseName(sum)
	expect.Equal(t, "handles", m.host.Handles.Load(), 0)
}

func TestAReadOfAnotherContextsHandleIsRefused(t *testing.T) {
	m := newMaster(t)
	name, _ := m.serialize(m.constant(tensor.Scalar(1.5)), nil)
	read := &wire.Read{Handle: name, ContextIncarnation: m.host.Incarnation + 1}
	expect.Error(t, m.ask(&wire.Frame{Body: &wire.Frame_Read{Read: read}}).Err, codes.Aborted, "restarted")
}
