package actors

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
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
	task        *Task
	context     *contextActor
	pid         *actor.PID
	tasks       []device.Name
	addresses   map[device.Name]string
	lastProgram atomic.Uint64
}

// NewSession returns a client of a cluster, whose first member is where unplaced
// nodes go. The task itself may be a member. With no members it is the only one.
func (t *Task) NewSession(ctx context.Context, members ...Member) (*Session, error) {
	if len(members) == 0 {
		members = []Member{{Task: t.name}}
	}
	s := &Session{task: t, context: newContext(t, t.scheduler.Random()), addresses: map[device.Name]string{}}
	for _, member := range members {
		s.tasks, s.addresses[member.Task] = append(s.tasks, member.Task), member.Address
	}
	opened := newPromise[*actor.PID]()
	t.root.Send(t.pid, openContext{s.context, opened})
	var err error
	if s.pid, err = await(context.WithoutCancel(ctx), t, opened, t.gone); err != nil {
		return nil, err
	}
	return s, nil
}

// Tasks implements [compile.Cluster].
func (s *Session) Tasks() []device.Name { return s.tasks }

// Client implements [compile.Cluster].
func (s *Session) Client() compile.Device {
	return compile.Device{Name: s.task.devices[0], Incarnation: s.task.hello.GetIncarnation()}
}

// Devices implements [compile.Cluster].
func (s *Session) Devices(ctx context.Context, task device.Name) ([]compile.Device, error) {
	hello := s.task.hello
	if task != s.task.name {
		if s.addresses[task] == "" || s.task.network == nil {
			return nil, errs.Invalid("task %v is not in the cluster", task)
		}
		dialled := newPromise[*peer]()
		s.task.root.Send(s.task.pid, dial{task, s.addresses[task], func(link *peer) { dialled.settle(link, nil) }})
		link, err := await(ctx, s.task, dialled, s.task.gone)
		if err == nil {
			hello, err = await(ctx, s.task, link.up, s.context.gone)
		}
		if err != nil && ctx.Err() != nil {
			return nil, fmt.Errorf("%w while waiting for task %v at %s", err, task, s.addresses[task])
		} else if err != nil {
			return nil, err
		}
	}
	var devices []compile.Device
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
	if len(compiled.Parts) == 0 {
		return nil, errs.Invalid("the program has nothing to run")
	}
	shares := sharesOf(compiled)
	o := &outline{local: &share{task: s.task.name}, remote: shares, addresses: s.addresses, fetches: len(compiled.Request.Fetches)}
	if i := slices.IndexFunc(shares, func(sh *share) bool { return sh.task == s.task.name }); i >= 0 {
		o.local = shares[i]
		o.remote = slices.Delete(shares, i, i+1)
	}
	program := newProgram(s.context, s.lastProgram.Add(1), o)
	var err error
	if program.plans, err = s.task.prepare(o.local.parts); err != nil {
		return nil, err
	}
	registered := newPromise[*actor.PID]()
	s.task.root.Send(s.pid, register{program, registered})
	pid, err := await(context.WithoutCancel(ctx), s.task, registered, s.context.gone)
	if err != nil {
		return nil, err
	}
	return &Program{task: s.task, pid: pid, gone: program.gone, feeds: compiled.Feeds, names: compiled.Request.Feeds}, nil
}

// Close fails the session's running steps, and frees its programs and variables on every task.
func (s *Session) Close() {
	s.task.root.Stop(s.pid)
	_, _ = s.task.scheduler.Wait(context.Background(), s.context.gone, nil) // Stopping waits for nothing.
}
