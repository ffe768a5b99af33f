package actors

import (
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Messages to a device, by way of its task.
type (
	// borrow asks for a resourceGrant.
	borrow struct {
		device   string
		context  uint64
		borrower *actor.PID
		loss     *errs.Error // set if the context takes the place of one that was lost
	}
	// forget says that a context has stopped.
	forget struct {
		context uint64
		pid     *actor.PID
	}
)

// deviceFound tells a borrower which actor to watch. Its grant may never come if that one dies.
type deviceFound struct{ pid *actor.PID }

// resourceGrant lets a partition or a stream use its client's state on a device,
// with no message to the device, for as long as the owner lives.
type resourceGrant struct {
	device    *actor.PID
	owner     *actor.PID
	resources *op.Resources
	losses    uint64 // how often the device has lost some of the client's state
}

// deviceWatch is how a borrower learns that its grant has ended, or won't come.
type deviceWatch struct{ watched *actor.PID }

// follow watches an actor in place of the last. It may be nil.
func (w *deviceWatch) follow(ctx actor.Context, pid *actor.PID) {
	if w.watched != nil {
		ctx.Unwatch(w.watched)
	}
	if w.watched = pid; pid != nil {
		ctx.Watch(pid)
	}
}

func (w *deviceWatch) isWatching(pid *actor.PID) bool {
	return w.watched != nil && w.watched.Equal(pid)
}

var errDeviceStopped = errs.New(codes.Aborted, "the device has stopped, and has lost its variables")

func deviceStopped(device string) error {
	cause := errs.From(errDeviceStopped)
	cause.Device = device
	return cause
}

// deviceActor supervises each client's resources on one device. They are
// all lost if it dies. Its task restarts it when it is next needed.
type deviceActor struct {
	task    *Task
	name    string
	clients map[uint64]*deviceClient // by context; the task has them while the device is down
}

func (d *deviceActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case borrow:
		d.lend(ctx, m)
	case forget:
		if client := d.clients[m.context]; client != nil && client.owner != nil {
			client.resources.Clear()
			ctx.Stop(client.owner)
		}
		delete(d.clients, m.context)
	case emptying:
		if client := d.clients[sharedState]; client != nil {
			m.apply(client.resources)
		}
	case failure:
		fail(ctx, m.cause)
	}
}

func (d *deviceActor) lend(ctx actor.Context, m borrow) {
	if d.clients[m.context] == nil {
		d.clients[m.context] = new(deviceClient)
	}
	client := d.clients[m.context]
	if client.owner == nil {
		if err := client.failures.checkBudget(d.name, d.task.scheduler.Now()); err != nil {
			ctx.Send(m.borrower, failure{err})
			return
		}
		client.resources = new(op.Resources)
		client.owner = d.task.spawn(ctx, "resources", &resourcesActor{task: d.task, device: d.name, context: m.context})
	}
	grant := resourceGrant{ctx.Self(), client.owner, client.resources, client.countLosses()}
	switch {
	case grant.losses > 0:
		grant.resources.NoteLoss(errs.New(codes.Aborted, deviceRestarted))
	case m.loss != nil:
		grant.resources.NoteLoss(m.loss)
	}
	ctx.Send(m.borrower, grant)
}

func (d *deviceActor) childFailed(ctx actor.Context, child *actor.PID, cause error) {
	for _, client := range d.clients {
		if client.owner != nil && client.owner.Equal(child) {
			d.task.reportDevice(d.name, cause, "the device has lost one client's variables")
			client.lose()
			client.failures = append(client.failures, d.task.scheduler.Now())
		}
	}
	ctx.Stop(child)
}

func (t *Task) reportDevice(name string, cause error, event string) {
	placed := t.at(cause)
	placed.Device = name
	t.report(zerolog.ErrorLevel, "device", placed, event)
}

// deviceClient is what a device knows of one client.
type deviceClient struct {
	owner     *actor.PID // nil until it is needed, and once it has failed
	resources *op.Resources
	failures  failures

	losses  uint64
	dropped *op.Resources // the last to be lost, until they count: they were empty, but a kernel may yet fill them
}

func (c *deviceClient) lose() {
	if c.owner != nil {
		c.countLosses()
		c.owner, c.resources, c.dropped = nil, nil, c.resources
		c.countLosses()
	}
}

func (c *deviceClient) countLosses() uint64 {
	if c.dropped != nil && !c.dropped.IsEmpty() {
		c.losses, c.dropped = c.losses+1, nil
	}
	return c.losses
}

// kernelOverdue says that a kernel which uses some resources has been abandoned.
type kernelOverdue struct{ cause error }

// resourcesActor owns one client's variables and other resources on one device.
// They are lost if it dies, and whatever uses them fails. Other clients keep theirs.
type resourcesActor struct {
	task    *Task
	device  string
	context uint64
}

func (r *resourcesActor) receive(ctx actor.Context, message any) {
	switch m, isOverdue := message.(kernelOverdue); {
	case isOverdue && r.context == sharedState: // They are other clients' too.
		r.task.reportDevice(r.device, m.cause, "abandoned a kernel")
	case isOverdue:
		fail(ctx, m.cause)
	}
}

// What fails this often stays down until its oldest failure is out of the window.
const (
	restartBudget = 3
	restartWindow = time.Minute
)

// failures are the times at which an actor of a device has failed.
type failures []time.Time

func (f *failures) checkBudget(device string, now time.Time) error {
	if *f = slices.DeleteFunc(*f, func(at time.Time) bool { return now.Sub(at) > restartWindow }); len(*f) > restartBudget {
		return errs.New(codes.Unavailable, "%s has failed %d times in %v, and is down for now", device, len(*f), restartWindow)
	}
	return nil
}

// deviceSlot is what a task knows of one of its devices.
type deviceSlot struct {
	pid      *actor.PID // nil while it is down
	clients  map[uint64]*deviceClient
	failures failures
}

func (t *taskActor) lend(ctx actor.Context, m borrow) {
	pid, err := t.device(ctx, m.device)
	if err != nil {
		ctx.Send(m.borrower, failure{err})
		return
	}
	ctx.Send(m.borrower, deviceFound{pid})
	ctx.Send(pid, m)
}

func (t *taskActor) device(ctx actor.Context, name string) (*actor.PID, error) {
	if !slices.Contains(t.hello.GetDevices(), name) {
		return nil, errs.Invalid("there is no device %q; this task has %s", name, wording.Choices(t.hello.GetDevices()))
	}
	if t.slots[name] == nil {
		t.slots[name] = &deviceSlot{clients: map[uint64]*deviceClient{}}
	}
	slot := t.slots[name]
	if slot.pid == nil {
		if err := slot.failures.checkBudget(name, t.scheduler.Now()); err != nil {
			return nil, err
		}
		maps.DeleteFunc(slot.clients, func(id uint64, _ *deviceClient) bool { return t.contexts[id] == nil })
		slot.pid = t.spawn(ctx, "device", &deviceActor{t.Task, name, slot.clients})
	}
	return slot.pid, nil
}

// deviceFailed reports whether the child was a device.
func (t *taskActor) deviceFailed(child *actor.PID, cause error) bool {
	for name, slot := range t.slots {
		if slot.pid != nil && slot.pid.Equal(child) {
			t.reportDevice(name, cause, "the device failed, and has lost its variables")
			kept := map[uint64]*deviceClient{}
			for id, client := range slot.clients { // The device is suspended, but may yet hear from its children.
				if id != sharedState { // Sharing clients come and go, so they are not told.
					kept[id] = new(*client)
					kept[id].lose()
				}
			}
			slot.pid, slot.clients, slot.failures = nil, kept, append(slot.failures, t.scheduler.Now())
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
		if slot := t.slots[name]; slot != nil && slot.pid != nil {
			ctx.Send(slot.pid, m)
		}
	}
}
