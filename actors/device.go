package actors

import (
	"context"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// A device that fails this often stays down until its oldest failure is out of the window.
const (
	restartBudget = 3
	restartWindow = time.Minute
)

// Messages to a device, by way of its task.
type (
	// borrow asks for a lease.
	borrow struct {
		device   string
		context  uint64
		borrower *actor.PID
		losses   uint64 // the task fills it in
	}
	// forget says that a context has stopped.
	forget struct {
		context uint64
		pid     *actor.PID
	}
)

// lease lets a partition or a stream use its client's state on a device, with no message to
// the device, for as long as that actor lives.
type lease struct {
	device    *actor.PID
	resources *op.Resources
	losses    uint64 // how often the device has failed while it held some of the client's state
}

// withinGrace calls then when the aborted kernels that use a lease have left. If one outstays the
// grace period it is abandoned, and its device is failed, since the kernel may hold its variables.
func (t *Task) withinGrace(left *promise[struct{}], w workplace, then func()) {
	cancel := t.scheduler.After(t.timeouts.Grace, func() {
		if l := w.lease; l.device != nil && !left.isSettled.Load() { // On a busy machine, the cancel below can come too late.
			w.claim.Abandon()
			t.root.Send(l.device, failure{errs.New(codes.Internal, "a kernel went on for %v after its step had failed", t.timeouts.Grace)})
		}
		left.settle(struct{}{}, nil)
	})
	left.then(func() {
		cancel()
		then()
	})
}

// workplace is what kernels on one device need, until it is aborted.
type workplace struct {
	*op.Env
	ctx    context.Context // for their waits
	cancel context.CancelCauseFunc
	lease  lease
	claim  *parallel.Claim
}

func (c *contextActor) newWorkplace(device string, l lease, claim *parallel.Claim, step func() stepID) workplace {
	t := c.task
	w := workplace{lease: l, claim: claim, Env: &op.Env{
		Device: device, Pool: &t.pool, Threads: claim, Files: t.files, Resources: l.resources, Random: t.scheduler.Random, Log: &t.log,
	}}
	if c.isShared {
		w.Generators = &c.generators
	}
	w.ctx, w.cancel = context.WithCancelCause(context.Background())
	w.Collectives = &joiner{c, w.ctx, device, step}
	return w
}

func (w workplace) abort(cause error) {
	w.cancel(cause) // First, so that whoever sees the flag finds the cause.
	w.Aborted.Store(true)
	w.claim.Cancel()
}

var errDeviceStopped = errs.New(codes.Aborted, "the device has stopped, and has lost its variables")

func deviceStopped(device string) error {
	cause := errs.From(errDeviceStopped)
	cause.Device = device
	return cause
}

// deviceActor owns each client's variables and other resources on one device.
// They are lost if it dies. Its task restarts it when it is next needed.
type deviceActor struct {
	name      string
	resources map[uint64]*op.Resources // by context
}

func (d *deviceActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case borrow:
		if d.resources[m.context] == nil {
			d.resources[m.context] = new(op.Resources)
		}
		ctx.Send(m.borrower, lease{ctx.Self(), d.resources[m.context], m.losses})
	case forget:
		if resources := d.resources[m.context]; resources != nil {
			resources.Clear()
			delete(d.resources, m.context)
		}
	case emptying:
		m.apply(d.resources[sharedState])
	case failure:
		fail(ctx, m.cause)
	}
}

// deviceSlot is what a task knows of one of its devices.
type deviceSlot struct {
	pid      *actor.PID // nil while it is down
	actor    *deviceActor
	failures []time.Time
	losses   map[uint64]*losses // by context
}

// losses counts how often a device has failed while it held some of a client's state.
type losses struct {
	count uint64
	last  *op.Resources // as it last failed, if that was empty: a kernel that was under way may yet fill it
}

func (l *losses) settle() uint64 {
	if l == nil {
		return 0
	}
	if l.last != nil && !l.last.IsEmpty() {
		l.count, l.last = l.count+1, nil
	}
	return l.count
}

// deviceFound tells a borrower which actor to watch. Its lease may never come if that one dies.
type deviceFound struct{ pid *actor.PID }

func (t *taskActor) lend(ctx actor.Context, m borrow) {
	pid, err := t.device(ctx, m.device)
	if err != nil {
		ctx.Send(m.borrower, failure{err})
		return
	}
	ctx.Send(m.borrower, deviceFound{pid})
	m.losses = t.slots[m.device].losses[m.context].settle()
	ctx.Send(pid, m)
}

func (t *taskActor) device(ctx actor.Context, name string) (*actor.PID, error) {
	if !slices.Contains(t.hello.GetDevices(), name) {
		return nil, errs.Invalid("there is no device %q; this task has %s", name, wording.Choices(t.hello.GetDevices()))
	}
	if t.slots[name] == nil {
		t.slots[name] = &deviceSlot{losses: map[uint64]*losses{}}
	}
	slot := t.slots[name]
	if slot.pid == nil {
		slot.failures = slices.DeleteFunc(slot.failures, func(at time.Time) bool { return t.scheduler.Now().Sub(at) > restartWindow })
		if len(slot.failures) > restartBudget {
			return nil, errs.New(codes.Unavailable, "%s has failed %d times in %v, and is down for now", name, len(slot.failures), restartWindow)
		}
		slot.actor = &deviceActor{name: name, resources: map[uint64]*op.Resources{}}
		slot.pid = t.spawn(ctx, "device", slot.actor)
	}
	return slot.pid, nil
}

// deviceFailed reports whether the child was a device.
func (t *taskActor) deviceFailed(child *actor.PID, cause error) bool {
	for name, slot := range t.slots {
		if slot.pid != nil && slot.pid.Equal(child) {
			placed := t.at(cause)
			placed.Device = name
			t.report(zerolog.ErrorLevel, "device", placed, "the device failed, and has lost its variables")
			for client, resources := range slot.actor.resources { // It is suspended.
				if client != sharedState {
					slot.losses[client] = &losses{slot.losses[client].settle(), resources}
					slot.losses[client].settle()
				}
			}
			slot.pid, slot.actor, slot.failures = nil, nil, append(slot.failures, t.scheduler.Now())
			return true
		}
	}
	return false
}

func (t *taskActor) forget(ctx actor.Context, m forget) {
	if pid := t.contexts[m.context]; pid != nil && pid.Equal(m.pid) {
		delete(t.contexts, m.context)
	}
	for _, name := range t.hello.GetDevices() {
		if slot := t.slots[name]; slot != nil {
			if delete(slot.losses, m.context); slot.pid != nil {
				ctx.Send(slot.pid, m)
			}
		}
	}
}
