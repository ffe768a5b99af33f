// Package taskenv holds what all the actors of one task share: its identity, its clock, its memory and threads, and its log.
package taskenv

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// ErrMalformed is the error for a frame that breaks the protocol.
var ErrMalformed = errs.New(codes.Internal, "another task sent a malformed message")

// Env is safe for concurrent use. Its plain fields don't change once the task has started.
type Env struct {
	shell.Spawner
	Task      Owner
	Name      device.Name
	Hello     *wire.Hello
	Devices   []device.Name
	Started   time.Time
	Timeouts  struct{ Connect, Silence, Lease, Grace time.Duration }
	Scheduler sched.Scheduler
	Log       zerolog.Logger
	Journal   Journal

	Ops          *op.Registry
	Passes       *compile.Passes
	Files        op.Files
	WrapOp       func(*op.Node) *op.Def // if set, returns what to run in place of a node's op
	Pool         tensor.Pool
	Threads      *parallel.Pool
	Constants    op.Constants
	SkipsPacking bool

	Running    wait.Latch // whatever closing the task waits for
	Work       wait.Latch // the step trees and eager ops that draining it waits for
	IsDraining atomic.Bool
	StepsBegun atomic.Uint64 // as far as the trees have reported
	Tickets    atomic.Uint64 // a source of numbers that are unique on the task
}

// Drain goes down to every step tree of a task that is about to close.
type Drain struct{}

// After sends a message later, unless cancel is called first.
func (e *Env) After(d time.Duration, to *actor.PID, message any) (cancel func()) {
	return e.Scheduler.After(d, func() { e.Send(to, message) })
}

// Go runs f apart from its caller. Closing the task waits for it.
func (e *Env) Go(f func()) {
	e.Running.Add()
	e.Scheduler.Go(func() {
		defer e.Running.Done()
		f()
	})
}

// Clock returns how long the task has been running. Unlike the time of day, that never jumps.
func (e *Env) Clock() time.Duration { return e.Scheduler.Now().Sub(e.Started) }

// At says that an error happened on this task, unless it names another.
func (e *Env) At(err error) *errs.Error {
	cause := errs.From(err)
	cause.Task = cmp.Or(cause.Task, e.Hello.GetTask())
	return cause
}

// Closing returns the error for work that a task refuses because it is closing.
func Closing(task *wire.Hello) *errs.Error {
	return &errs.Error{Code: codes.Unavailable, Task: task.GetTask(), Message: Describe(task) + " is closing"}
}

// Describe says who sent a greeting, which is nil if none has come.
func Describe(hello *wire.Hello) string {
	switch {
	case hello == nil:
		return "a task that dialled"
	case hello.GetAddress() == "":
		return "task " + hello.GetTask()
	}
	return fmt.Sprintf("task %s at %s", hello.GetTask(), hello.GetAddress())
}

// TaskOf returns a device's task. For a bad name it returns the zero Name, which is no task's.
func TaskOf(deviceName string) device.Name {
	name, _ := device.Parse(deviceName)
	return name.Task()
}

// Owner refers to an actor that others add children to: a task or a context.
type Owner struct {
	PID  *actor.PID
	Gone chan struct{} // closed when it has stopped
}

// IsGone reports whether the actor has stopped.
func (o *Owner) IsGone() bool {
	select {
	case <-o.Gone:
		return true
	default:
		return false
	}
}

// Call has an actor call f, and waits for that. It takes no context, since an actor is prompt and a new child must not be orphaned.
func (e *Env) Call(owner *Owner, f func(actor.Context)) error {
	called := new(wait.Promise[struct{}])
	e.Send(owner.PID, shell.Do(func(ctx actor.Context) {
		f(ctx)
		called.Finish(nil)
	}))
	_, err := called.Await(context.Background(), e.Scheduler, owner.Gone)
	return err
}

// Context identifies one client's context on the task.
type Context struct {
	*Env
	Owner
	ID          uint64 // the same on every task
	Incarnation uint64 // differs each time that the context is made
	// Addresses gives the cluster, in a map that never changes. It is nil on any task but the client's.
	Addresses func() map[device.Name]string
}

// IsClient reports whether this is the client's own task.
func (c *Context) IsClient() bool { return c.Addresses != nil }

// Do has the context's actor call f.
func (c *Context) Do(f func(actor.Context)) { c.Send(c.PID, shell.Do(f)) }

// ShortID names a client in statuses and logs. Its whole ID would let the reader use its variables.
func ShortID(context uint64) string { return fmt.Sprintf("%06x", context>>40) }
