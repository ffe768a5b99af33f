package actors

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Member is a task of a cluster, and its address on the network.
type Member struct {
	Task    device.Name
	Address string
}

// Session is a client of a cluster, with variables of its own on every task. It is
// the [compile.Cluster] for its programs, and is safe for concurrent use.
type Session struct {
	task        *Task
	context     *contextActor
	view        atomic.Pointer[view]
	lastProgram atomic.Uint64
	isProfiling atomic.Bool
	dialling    atomic.Pointer[Member] // the last that Devices began to wait for, while it does
}

// view is a cluster as a client sees it. It never changes, but is replaced.
type view struct {
	tasks     []device.Name
	addresses map[device.Name]string
}

// NewSession returns a client of a cluster: see [Session.SetMembers].
func (t *Task) NewSession(ctx context.Context, members ...Member) (*Session, error) {
	return t.newSession(ctx, false, "", members)
}

func (t *Task) newSession(ctx context.Context, isShared bool, alias string, members []Member) (*Session, error) {
	s := &Session{task: t}
	s.context = newContext(t, t.scheduler.Random(), s)
	s.context.isShared, s.context.alias = isShared, alias
	s.SetMembers(members...)
	opened := new(promise[*actor.PID])
	t.root.Send(t.pid, openContext{s.context, opened})
	if _, err := await(context.WithoutCancel(ctx), t, opened, t.gone); err != nil {
		return nil, err
	}
	return s, nil
}

// SetMembers sets the cluster for the programs that are registered from now on.
// Unplaced nodes go to the first member. The session's own task may be a member,
// and with no members it is the only one.
func (s *Session) SetMembers(members ...Member) {
	if len(members) == 0 {
		members = []Member{{Task: s.task.name}}
	}
	v := &view{addresses: map[device.Name]string{}}
	for _, member := range members {
		v.tasks, v.addresses[member.Task] = append(v.tasks, member.Task), member.Address
	}
	s.view.Store(v)
}

// Members returns the cluster.
func (s *Session) Members() []Member {
	v := s.view.Load()
	members := make([]Member, len(v.tasks))
	for i, task := range v.tasks {
		members[i] = Member{task, v.addresses[task]}
	}
	return members
}

// Scheduler returns what a client must wait through, so that it can be simulated.
func (s *Session) Scheduler() sched.Scheduler { return s.task.scheduler }

// Memory returns the pool whose budget a client's own large allocations count against.
func (s *Session) Memory() *tensor.Pool { return &s.task.pool }

// Tasks implements [compile.Cluster].
func (s *Session) Tasks() []device.Name { return s.view.Load().tasks }

// Client implements [compile.Cluster].
func (s *Session) Client() compile.Device {
	return compile.Device{Name: s.task.devices[0], Incarnation: s.task.Incarnation()}
}

// Devices implements [compile.Cluster].
func (s *Session) Devices(ctx context.Context, task device.Name) ([]compile.Device, error) {
	if task == s.task.name {
		return devicesIn(s.task.hello, task)
	}
	member := &Member{task, s.view.Load().addresses[task]}
	s.dialling.Store(member)
	defer s.dialling.CompareAndSwap(member, nil)
	link, err := s.task.connect(ctx, task, member.Address)
	if err != nil {
		return nil, err
	}
	return devicesIn(link.up.value, task)
}

// Dialling names a task that [Session.Devices] is waiting for, or returns "".
func (s *Session) Dialling() string {
	if member := s.dialling.Load(); member != nil {
		return fmt.Sprintf("task %v at %s", member.Task, member.Address)
	}
	return ""
}

func devicesIn(hello *wire.Hello, task device.Name) (devices []compile.Device, err error) {
	for _, spelled := range hello.GetDevices() {
		if name, err := device.Parse(spelled); err == nil && name.Task() == task {
			devices = append(devices, compile.Device{Name: name, Incarnation: hello.GetIncarnation()})
		}
	}
	if len(devices) == 0 {
		return nil, errs.Invalid("task %v has no device", task)
	}
	return devices, nil
}

// Register makes a compiled program ready to run. Other tasks get their
// partitions when they first need them, and again if they restart.
func (s *Session) Register(ctx context.Context, compiled *compile.Program) (*Program, error) {
	if err := checkRoutes(compiled.Parts); err != nil {
		return nil, err
	}
	return s.context.register(ctx, s.lastProgram.Add(1), compiled, s.view.Load().addresses, nil)
}

// register makes a program that this task coordinates. The context calls adopted, if it is given.
func (c *contextActor) register(
	ctx context.Context, id uint64, compiled *compile.Program, addresses map[device.Name]string, adopted func(*Program),
) (*Program, error) {
	if len(compiled.Parts) == 0 {
		return nil, errs.Invalid("the program has nothing to run")
	}
	shares := sharesOf(compiled)
	o := &outline{
		local: &share{task: c.task.name}, remote: shares, addresses: addresses,
		fetches: len(compiled.Request.Fetches), function: compiled.Function,
		isInitializer: compiled.Function == "" && len(compiled.Request.Feeds)+len(compiled.Request.Fetches) == 0,
	}
	if i := slices.IndexFunc(shares, func(s *share) bool { return s.task == c.task.name }); i >= 0 {
		o.local = shares[i]
		o.remote = slices.Delete(shares, i, i+1)
	}
	owner := newProgram(c, id, o)
	if c.session != nil && c.session.isProfiling.Load() {
		owner.recorder = c.recording()
	}
	var err error
	if owner.plans, err = c.task.prepare(ctx, o.local.parts, o.function, owner.recorder); err != nil {
		return nil, err
	}
	p := &Program{task: c.task, context: c, gone: owner.gone, feeds: compiled.Feeds, names: compiled.Request.Feeds}
	err = c.spawnChild("program", owner, func(pid *actor.PID) {
		if p.pid = pid; adopted != nil {
			adopted(p)
		}
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Close fails the session's running steps, and frees its programs and variables on every task.
func (s *Session) Close() {
	s.task.root.Stop(s.context.pid)
	_, _ = s.task.scheduler.Wait(context.Background(), s.context.gone, nil) // Stopping waits for nothing.
	_, _ = await(context.Background(), s.task, &s.context.guests.departed, nil)
}
