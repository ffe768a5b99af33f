package resources

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/taskenv"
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
