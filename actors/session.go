package actors

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/step"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Member is a task of a cluster, and its address on the network.
type Member struct {
	Task    device.Name
	Address string
}

// Session is a client of a cluster, with variables of its own on every task. It is
// the [compile.Cluster] for its programs, and is safe for concurrent use.
type Session struct {
	scheduled   //nolint:unused // Package sched reaches it.
	task        *Task
	context     *contextActor
	view        atomic.Pointer[view]
	isProfiling atomic.Bool
	dialling    atomic.Pointer[Member] // the last that Devices began to wait for, while it does
}

// view is a cluster as a client sees it. It never changes, but is replaced.
type view struct {
	members   []Member
	tasks     []device.Name
	addresses map[device.Name]string
}

// NewSession returns a client of a cluster: see [Session.SetMembers].
func (t *Task) NewSession(members ...Member) (*Session, error) {
	return t.newSession(false, "", members)
}

// NewSharedSession is [Task.NewSession] for a client whose variables belong to their
// devices, as those of TensorFlow's sessions do. All such clients see them, and they outlive it.
func (t *Task) NewSharedSession(members ...Member) (*Session, error) {
	return t.newSession(true, "", members)
}

func (t *Task) newSession(isShared bool, alias string, members []Member) (*Session, error) {
	s := &Session{task: t}
	s.context = t.newContext(t.env.Scheduler.Random(), s.addresses)
	s.context.IsShared, s.context.Alias = isShared, alias
	s.SetMembers(members...)
	sched.Set(s, t.env.Scheduler)
	if err := t.env.Call(&t.env.Task, func(ctx actor.Context) { t.adopt(ctx, s.context) }); err != nil {
		return nil, err
	}
	return s, nil
}

// SetMembers sets the cluster for the programs that are registered from now on.
// Unplaced nodes go to the first member. The session's own task may be a member,
// and with no members it is the only one.
func (s *Session) SetMembers(members ...Member) {
	if len(members) == 0 {
		members = []Member{{Task: s.context.Name}}
	}
	v := &view{members: slices.Clone(members), addresses: map[device.Name]string{}}
	for _, member := range members {
		v.tasks, v.addresses[member.Task] = append(v.tasks, member.Task), member.Address
	}
	s.view.Store(v)
}

// Members returns the cluster. The caller must not change the slice.
func (s *Session) Members() []Member { return s.view.Load().members }

func (s *Session) addresses() map[device.Name]string { return s.view.Load().addresses }

// Memory returns the pool whose budget a client's own large allocations count against.
func (s *Session) Memory() *tensor.Pool { return &s.context.Pool }

// Losses returns how often steps have found that a task or a device lost some of the session's state.
func (s *Session) Losses() uint64 { return s.context.programs.Leases.Losses.Count() }

// Tasks implements [compile.Cluster].
func (s *Session) Tasks() []device.Name { return s.view.Load().tasks }

// Client implements [compile.Cluster].
func (s *Session) Client() compile.Device {
	return compile.Device{Name: s.context.Devices[0], Incarnation: s.task.Incarnation()}
}

// Devices implements [compile.Cluster].
func (s *Session) Devices(ctx context.Context, task device.Name) (devices []compile.Device, err error) {
	member := &Member{task, s.addresses()[task]}
	s.dialling.Store(member)
	defer s.dialling.CompareAndSwap(member, nil)
	peer, err := s.task.links.Connect(ctx, link.Target{Task: task, Address: member.Address})
	if err != nil {
		return nil, err
	}
	for _, spelled := range peer.Hello().GetDevices() {
		if name, err := device.Parse(spelled); err == nil && name.Task() == task {
			devices = append(devices, compile.Device{Name: name, Incarnation: peer.Hello().GetIncarnation()})
		}
	}
	if len(devices) == 0 {
		return nil, errs.Invalid("task %v has no device", task)
	}
	return devices, nil
}

// Dialling names a task that [Session.Devices] is waiting for, or returns "".
func (s *Session) Dialling() string {
	if member := s.dialling.Load(); member != nil {
		return fmt.Sprintf("task %v at %s", member.Task, member.Address)
	}
	return ""
}

// Program is a registered program. It is safe for concurrent use.
type Program struct{ *program }

type program = step.Program

// Register makes a compiled program ready to run. Other tasks get their
// partitions when they first need them, and again if they restart.
func (s *Session) Register(ctx context.Context, compiled *compile.Program) (*Program, error) {
	if err := step.CheckRoutes(compiled.Parts); err != nil {
		return nil, err
	}
	p, err := s.context.programs.Register(ctx, compiled, step.Options{ID: s.context.programs.NewID(), Addresses: s.addresses(), Profiled: s.isProfiling.Load()})
	if err != nil {
		return nil, err
	}
	return &Program{p}, nil
}

// NewEager returns the session's eager client. A session must have no more than one.
func (s *Session) NewEager(options eager.Options) (*eager.Client, error) {
	return eager.New(s.context.streams, s.context.resolver, s, options)
}

// StartLease is for a session that serves a remote client. The session closes itself, and calls ended with nil, when it
// has had no connection for the task's lease or, unless idle is 0, no call of [Session.RenewLease] for that long.
// If the session's actor fails first, ended gets the cause.
func (s *Session) StartLease(idle time.Duration, ended func(failure error)) {
	l := &s.context.lease
	l.Ended.Then(func() { s.context.Scheduler.Go(func() { ended(l.Ended.Err) }) })
	s.context.Do(func(actor.Context) {
		l.Idle = idle
		l.Start()
	})
}

// RenewLease notes a call from the client, on a connection that lasts as long as its context.
func (s *Session) RenewLease(connection context.Context) {
	s.context.Do(func(actor.Context) {
		s.context.lease.Renew(connection, func(ended func()) func() {
			stop := s.context.Scheduler.OnDone(connection, ended)
			return func() { stop() }
		})
	})
}

// Close fails the session's running steps, and frees its programs and variables on every task.
func (s *Session) Close() {
	c := s.context
	c.Root.Stop(c.PID)
	_, _ = c.Scheduler.Wait(context.Background(), c.Gone, nil) // Stopping waits for nothing.
	_, _ = c.programs.Leases.Closed.Await(context.Background(), c.Scheduler, nil)
}
