package stream

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Future is an eager tensor, or the error that took its place, or the promise of one.
// It counts its users: its handles, and the operations that take or make it.
type Future struct {
	wait.Promise[*tensor.Tensor]
	Owner interface{ Free() } // if set, it is told when the last user has gone
	users atomic.Int32
}

// Acquire adds a user, and returns f.
func (f *Future) Acquire() *Future {
	f.users.Add(1)
	return f
}

// TryAcquire adds a user, unless the last has gone.
func (f *Future) TryAcquire() bool {
	for n := f.users.Load(); n > 0; n = f.users.Load() {
		if f.users.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// Release removes a user.
func (f *Future) Release() {
	if f.users.Add(-1) > 0 {
		return
	}
	if f.IsSettled() && f.Value != nil {
		f.Value.Release()
	}
	if f.Owner != nil {
		f.Owner.Free()
	}
}

// Release removes a user from each.
func Release[F interface{ Release() }](futures []F) {
	for _, f := range futures {
		f.Release()
	}
}

// ID is the client's name for a tensor on a task.
type ID struct {
	Op     uint64
	Output uint32
}

func idOf(h *wire.Handle) ID { return ID{h.GetOp(), h.GetOutput()} }

// Messages to a handle, beside Read frames.
type (
	valueReady struct{}
	// released says that the client has released the handle.
	released struct{}
)

// handleActor holds a tensor under a name that other tasks can use. It answers those
// who wait for the tensor, and stops when the client and every operation have let go.
type handleActor struct {
	context  *taskenv.Context
	id       ID
	pid      *actor.PID
	future   *Future
	isShared bool // the future is that of a handle in this process, which may outlive this name
	isNamed  bool
	readers  []*link.Inbound
	cause    *errs.Error // of its own failure, for those who wait
}

func (h *handleActor) Free() { h.context.Root.Stop(h.pid) }

func (h *handleActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *actor.Started:
		h.pid, h.isNamed = ctx.Self(), true
	case *link.Inbound:
		h.readers = append(h.readers, m)
		h.future.Acquire().Then(func() { h.context.Send(h.pid, valueReady{}) })
	case valueReady:
		h.answer(h.future.Err)
	case released:
		if h.future.IsSettled() {
			h.answer(h.future.Err)
		} else { // The operation that was to make it never came, or the client has given up.
			h.answer(ErrReleased)
		}
		h.isNamed = false
		if h.future.Release(); h.isShared {
			ctx.Stop(h.pid)
		}
	case *actor.Stopping:
		if h.answer(cmp.Or(h.cause, taskenv.Closing(h.context.Hello))); h.isNamed {
			h.future.Release()
		}
	}
}

func (h *handleActor) answer(err error) {
	for _, reader := range h.readers {
		if err != nil {
			reader.Refuse(err)
		} else {
			reader.Answer(new(wire.Frame), h.future.Value.Keep())
		}
		h.future.Release()
	}
	h.readers = nil
}

func (h *handleActor) Show(s *shell.Status) {
	s.Name = fmt.Sprintf("%d:%d", h.id.Op, h.id.Output)
	s.Handle = &status.Handle{ID: taskenv.ShortID(h.context.ID) + "-" + s.Name}
	switch {
	case !h.isNamed: // Its tensor may be gone.
		s.State = "released"
	case !h.future.IsSettled():
		s.State = "pending"
	case h.future.Err != nil:
		s.State = "failed"
	default:
		value := h.future.Value
		s.State, s.Handle.Type, s.Handle.Bytes = "ready", fmt.Sprintf("%v%v", value.DType(), value.Shape()), int64(link.Bytes(value))
	}
	s.Handle.State = s.State
}

// Handles is a context's table of handles.
type Handles struct {
	context *taskenv.Context
	live    map[ID]*handleActor
	newest  uint64 // the last operation that a remote client has sent or released. They come in order
}

// isPast reports whether an operation has come, or never will. What names one so late was
// overtaken on another link, and must make no handle, since no release would follow.
func (t *Handles) isPast(op uint64) bool { return op <= t.newest }

// Publish gives a name to the future of a handle in this process, and takes over a use of it.
func (t *Handles) Publish(ctx actor.Context, id ID, f *Future) {
	t.live[id] = &handleActor{context: t.context, id: id, future: f, isShared: true}
	t.context.Spawn(ctx, "handle", t.live[id])
}

// Find returns the future of this name, or nil.
func (t *Handles) Find(id ID) *Future {
	if h := t.live[id]; h != nil {
		return h.future
	}
	return nil
}

// Await returns the future of this name. One that is asked for before its operation has come is made now.
func (t *Handles) Await(ctx actor.Context, id ID) *Future { return t.await(ctx, id).future }

func (t *Handles) await(ctx actor.Context, id ID) *handleActor {
	if t.live[id] == nil {
		h := &handleActor{context: t.context, id: id, future: new(Future).Acquire()}
		h.future.Owner, t.live[id] = h, h
		t.context.Spawn(ctx, "handle", h)
	}
	return t.live[id]
}

// Delete ends a name. Operations that have already looked it up keep its tensor.
func (t *Handles) Delete(ctx actor.Context, id ID) {
	if h := t.live[id]; h != nil {
		delete(t.live, id)
		ctx.Send(h.pid, released{})
	}
}

// ChildFailed reports whether the context's child was a handle. If so, its name now stands for the error.
func (t *Handles) ChildFailed(ctx actor.Context, child *actor.PID, cause error) bool {
	for id, h := range t.live {
		if h.pid.Equal(child) {
			delete(t.live, id)
			h.cause = t.context.At(cause) // It is suspended.
			ctx.Stop(child)
			t.Await(ctx, id).Finish(h.cause)
			return true
		}
	}
	return false
}
