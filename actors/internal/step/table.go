// Package step runs programs as trees of actors. A leading tree, on the caller's task, opens a following tree on each
// other task of the program. What the two say to each other is in plain structs, leader and follower, which do no I/O.
package step

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/lease"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/recording"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// errAborted is the cause on the tasks that only follow another's failure. No caller sees it.
var errAborted = errs.New(codes.Canceled, "the step failed on another task")

// Context is what a client's context shares with its programs. It is safe for concurrent use.
type Context struct {
	*resources.Scope
	Links  *link.Table
	Leases *lease.Tasks
	// Explain calls back with the error for a call whose context has ended.
	Explain   func(ended error, then func(error))
	Recording recording.Current

	components components
}

// address is the path of a frame down the actor tree. It is the same on every task.
type address struct{ context, program, tree uint64 }

func (a address) frame(f *wire.Frame, values ...*tensor.Tensor) network.Frame {
	f.Context, f.Program, f.Tree = a.context, a.program, a.tree
	return network.Frame{Frame: f, Values: values}
}

// stepName returns the ID of one of the tree's steps, for statuses and logs.
func (a address) stepName(number uint64) string {
	return fmt.Sprintf("%s-%d-%d-%d", taskenv.ShortID(a.context), a.program, a.tree, number)
}

// tree is what the actors of one step tree share. It doesn't change once they have started.
type tree struct {
	*Context
	address
	supervisor *actor.PID
	claim      *parallel.Claim     // on the task's threads
	recorder   *recording.Recorder // nil unless the program is profiled
}

// Table holds a context's programs, whose actors are that context's children.
type Table struct {
	*Context
	programs map[uint64]*entry // only the context's actor touches it
	lastID   atomic.Uint64
}

type entry struct {
	pid       *actor.PID
	opens     int      // the Open frames that it has been passed
	delegated *Program // set if this task leads it for the client
}

// Messages from a program to its context.
type (
	programStopped struct {
		id  uint64
		pid *actor.PID
	}
	// requestersLost says that all of a program's links are lost, and how many Open frames it had by then.
	requestersLost struct {
		programStopped
		opens int
	}
)

// NewTable returns a table with no programs.
func NewTable(c *Context) *Table {
	c.components.byCall = map[componentKey]*component{}
	return &Table{Context: c, programs: map[uint64]*entry{}}
}

// NewID returns a number that no program of the client has.
func (t *Table) NewID() uint64 { return t.lastID.Add(1) }

// Receive takes the programs' part of the context's messages.
func (t *Table) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case requestersLost:
		// An Open from a new link may be on its way to the program, which only this actor knows.
		if e := t.programs[m.id]; e == nil || !e.pid.Equal(m.pid) || e.opens <= m.opens {
			t.forget(m.programStopped)
			ctx.Stop(m.pid)
		}
	case programStopped:
		t.forget(m)
	case taskenv.Drain:
		for _, id := range slices.Sorted(maps.Keys(t.programs)) {
			ctx.Send(t.programs[id].pid, m)
		}
	}
}

// forget spares a newer program with the same id.
func (t *Table) forget(m programStopped) {
	if e := t.programs[m.id]; e != nil && e.pid.Equal(m.pid) {
		delete(t.programs, m.id)
	}
}

// Route takes a frame for one of the programs. Only the context's actor may call it.
func (t *Table) Route(ctx actor.Context, m *link.Inbound) {
	id := m.GetProgram()
	if m.GetOpen() != nil {
		if t.programs[id] == nil {
			t.programs[id] = &entry{pid: t.Spawn(ctx, "program", newProgramActor(t.Context, id, nil))}
		}
		t.programs[id].opens++
	}
	switch e := t.programs[id]; {
	case m.GetDelegate() != nil:
		t.Scheduler.Go(func() { t.acceptDelegation(m) })
	case e == nil:
		m.Refuse(errAborted)
	case m.GetDrop() != nil:
		ctx.Stop(e.pid)
	default:
		ctx.Send(e.pid, m)
	}
}

// Delegated returns a program that this task leads for the client, or nil. Only the context's actor may call it.
func (t *Table) Delegated(id uint64) *Program {
	if e := t.programs[id]; e != nil {
		return e.delegated
	}
	return nil
}

// acceptDelegation registers a function's program, for this task to lead its calls.
func (t *Table) acceptDelegation(m *link.Inbound) {
	delegate := m.GetDelegate()
	options := Options{ID: m.GetProgram(), Addresses: map[device.Name]string{}, requester: m.From}
	for task, address := range delegate.GetAddresses() {
		options.Addresses[taskenv.TaskOf(task)] = address
	}
	parts, err := decodeParts(delegate.GetDefine(), m.Values)
	if err == nil {
		_, err = t.Register(context.Background(), &compile.Program{Parts: parts, Function: delegate.GetDefine().GetFunction()}, options)
	}
	if err != nil {
		m.Refuse(err)
	} else {
		m.Answer(new(wire.Frame))
	}
}

// Options say how a program is registered.
type Options struct {
	ID        uint64
	Addresses map[device.Name]string
	Profiled  bool
	// Exchanges says that the program is all on this task, whatever its devices are
	// called, and that its _Send and _Recv nodes use each call's [Exchange].
	Exchanges bool

	requester *link.Peer // that has delegated it
}

// Register makes a program that this task leads. It makes kernels, which can take long, so no actor may call it.
func (t *Table) Register(ctx context.Context, compiled *compile.Program, options Options) (*Program, error) {
	if len(compiled.Parts) == 0 {
		return nil, errs.Invalid("the program has nothing to run")
	}
	owner := newProgramActor(t.Context, options.ID, newLayout(t.Name, compiled, options))
	if options.Profiled {
		owner.recorder = t.Recording.Get(t.Env)
	}
	var err error
	if owner.plans, err = prepare(ctx, t.Env, owner.layout.local.parts, compiled.Function, owner.recorder); err != nil {
		return nil, err
	}
	p := &Program{context: t.Context, gone: owner.gone, feeds: compiled.Feeds, names: compiled.Request.Feeds}
	if len(owner.layout.remote) > 0 && compiled.Function == "" { // A function's calls wait in their stream.
		p.admission = newAdmission()
	}
	err = t.Call(&t.Owner, func(ctx actor.Context) {
		p.pid = t.Spawn(ctx, "program", owner)
		if t.programs[options.ID] = (&entry{pid: p.pid}); options.requester != nil {
			t.programs[options.ID].delegated = p
			ctx.Send(p.pid, options.requester)
		}
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}
