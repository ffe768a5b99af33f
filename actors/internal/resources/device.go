package resources

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Devices holds a task's devices, whose actors are the task's children. Only the task's actor touches it.
type Devices struct {
	env   *taskenv.Env
	slots []slot // in the order of the task's devices
}

type slot struct {
	pid      *actor.PID // nil while the device is down
	clients  map[uint64]*client
	failures failures
}

// NewDevices returns a table in which no device has started.
func NewDevices(env *taskenv.Env) *Devices { return &Devices{env, make([]slot, len(env.Devices))} }

// Receive takes the requests for grants among the task's messages.
func (d *Devices) Receive(ctx actor.Context, message any) {
	m, ok := message.(grantRequest)
	if !ok {
		return
	}
	if pid, err := d.find(ctx, m.device); err != nil {
		ctx.Send(m.requester, Refused{err})
	} else {
		ctx.Send(m.requester, DeviceFound{pid})
		ctx.Send(pid, m)
	}
}

func (d *Devices) find(ctx actor.Context, name string) (*actor.PID, error) {
	names := d.env.Hello.GetDevices()
	i := slices.Index(names, name)
	if i < 0 {
		return nil, errs.Invalid("there is no device %q; this task has %s", name, wording.Choices(names))
	}
	s := &d.slots[i]
	if s.pid == nil {
		if err := s.failures.checkBudget(name, d.env.Scheduler.Now()); err != nil {
			return nil, err
		}
		if s.clients == nil {
			s.clients = map[uint64]*client{}
		}
		s.pid = d.env.Spawn(ctx, "device", &deviceActor{d.env, name, s.clients})
	}
	return s.pid, nil
}

// ChildFailed reports whether the task's child was a device. HasContext says which clients are still there.
func (d *Devices) ChildFailed(child *actor.PID, cause error, hasContext func(uint64) bool) bool {
	i := slices.IndexFunc(d.slots, func(s slot) bool { return s.pid != nil && s.pid.Equal(child) })
	if i < 0 {
		return false
	}
	report(d.env, d.env.Hello.GetDevices()[i], cause, "the device failed, and has lost its variables")
	kept := map[uint64]*client{}
	for id, c := range d.slots[i].clients { // The device is suspended, but may yet hear from its children.
		if hasContext(id) {
			kept[id] = new(*c)
			kept[id].lose()
		}
	}
	d.slots[i] = slot{clients: kept, failures: append(d.slots[i].failures, d.env.Scheduler.Now())}
	return true
}

// Forget frees a context's resources.
func (d *Devices) Forget(context uint64) {
	for _, s := range d.slots {
		if s.pid == nil {
			delete(s.clients, context)
		} else {
			d.env.Send(s.pid, forgetContext(context))
		}
	}
}

// Empty frees the shared resources in some containers. A later request for a grant comes after it.
func (d *Devices) Empty(containers []string) {
	for _, s := range d.slots {
		if s.pid != nil {
			d.env.Send(s.pid, emptyContainers(containers))
		}
	}
}

// Messages to a device, beside requests for grants.
type (
	forgetContext   uint64
	emptyContainers []string
)

// deviceActor supervises each client's resources on one device. They are
// all lost if it dies. Its task restarts it when it is next needed.
type deviceActor struct {
	env     *taskenv.Env
	name    string
	clients map[uint64]*client // by context; the task has them while the device is down
}

func (d *deviceActor) Label() string { return d.name }

func (d *deviceActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case grantRequest:
		d.grant(ctx, m)
	case forgetContext:
		if c := d.clients[uint64(m)]; c != nil && c.owner != nil {
			c.resources.Clear()
			ctx.Stop(c.owner)
		}
		delete(d.clients, uint64(m))
	case emptyContainers:
		for i := 0; d.clients[shared] != nil && i < len(m); i++ {
			d.clients[shared].resources.Empty(m[i])
		}
	}
}

func (d *deviceActor) grant(ctx actor.Context, m grantRequest) {
	if d.clients[m.context] == nil {
		d.clients[m.context] = new(client)
	}
	c := d.clients[m.context]
	if c.owner == nil {
		if err := c.failures.checkBudget(d.name, d.env.Scheduler.Now()); err != nil {
			ctx.Send(m.requester, Refused{err})
			return
		}
		c.resources, c.owner = new(op.Resources), d.env.Spawn(ctx, "resources", &ownerActor{d.env, d.name, m.context})
	}
	if c.countLosses() > 0 {
		c.resources.NoteLoss(ErrDeviceRestarted)
	} else if m.loss != nil {
		c.resources.NoteLoss(m.loss)
	}
	ctx.Send(m.requester, Grant{ctx.Self(), c.owner, c.losses, c.resources})
}

func (d *deviceActor) ChildFailed(ctx actor.Context, child *actor.PID, cause error) {
	for _, c := range d.clients {
		if c.owner != nil && c.owner.Equal(child) {
			report(d.env, d.name, cause, "the device has lost one client's variables")
			c.lose()
			c.failures = append(c.failures, d.env.Scheduler.Now())
		}
	}
	ctx.Stop(child)
}

func report(env *taskenv.Env, device string, cause error, event string) {
	env.Report(zerolog.ErrorLevel, "device", OnDevice(device, env.At(cause)), event)
}

// client is what a device knows of one client.
type client struct {
	owner     *actor.PID // nil until it is needed, and once it has failed
	resources *op.Resources
	failures  failures

	losses  uint64
	dropped *op.Resources // the last to be lost, until they count: they were empty, but a kernel may yet fill them
}

func (c *client) lose() {
	if c.owner != nil {
		c.countLosses()
		c.owner, c.resources, c.dropped = nil, nil, c.resources
		c.countLosses()
	}
}

func (c *client) countLosses() uint64 {
	if c.dropped != nil && !c.dropped.IsEmpty() {
		c.losses, c.dropped = c.losses+1, nil
	}
	return c.losses
}

// kernelOverdue says that a kernel which uses some resources has been abandoned.
type kernelOverdue struct{ cause error }

// ownerActor owns one client's resources on one device. They are
// lost if it dies, and whatever uses them fails. Other clients keep theirs.
type ownerActor struct {
	env     *taskenv.Env
	device  string
	context uint64
}

func (o *ownerActor) Label() string { return taskenv.ShortID(o.context) }

func (o *ownerActor) Receive(ctx actor.Context, message any) {
	switch m, isOverdue := message.(kernelOverdue); {
	case isOverdue && o.context == shared: // They are other clients' too.
		report(o.env, o.device, m.cause, "abandoned a kernel")
	case isOverdue:
		shell.Fail(ctx, m.cause)
	}
}

// An actor that fails this often stays down until its oldest failure is out of the window.
const (
	restartBudget = 3
	restartWindow = time.Minute
)

// failures are the times at which an actor has failed.
type failures []time.Time

func (f *failures) checkBudget(device string, now time.Time) error {
	if *f = slices.DeleteFunc(*f, func(at time.Time) bool { return now.Sub(at) > restartWindow }); len(*f) > restartBudget {
		return errs.New(codes.Unavailable, "%s has failed %d times in %v, and is down for now", device, len(*f), restartWindow)
	}
	return nil
}
