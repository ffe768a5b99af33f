package actors

import (
	"cmp"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// cell is an eager tensor, or the error that took its place, or the promise of one.
// It counts its users: its handles, and the operations that take or make it.
type cell struct {
	promise[*tensor.Tensor]
	users atomic.Int32
	owner interface{ free() }
}

func (c *cell) acquire() *cell {
	c.users.Add(1)
	return c
}

func (c *cell) release() {
	if c.users.Add(-1) > 0 {
		return
	}
	if c.isSettled.Load() && c.value != nil {
		c.value.Release()
	}
	c.owner.free()
}

func releaseCells(cells []*cell) {
	for _, c := range cells {
		c.release()
	}
}

// handleID is the client's name for a tensor on a task.
type handleID struct {
	op     uint64
	output uint32
}

func idOf(h *wire.Handle) handleID { return handleID{h.GetOp(), h.GetOutput()} }

// Messages to a handle, beside Read frames.
type (
	valueReady struct{}
	// disown says that the client has released the handle.
	disown struct{}
)

// handleActor holds a tensor under a name that other tasks can use. It answers those
// who wait for the tensor, and stops when the client and every operation have let go.
type handleActor struct {
	task    *Task
	client  string // its short ID
	id      handleID
	pid     *actor.PID
	cell    *cell
	shared  bool // the cell is that of a handle in this process, which may outlive this name
	readers []*arrival
	named   bool
	cause   *errs.Error // of its own failure, for those who wait
}

func (h *handleActor) free() { h.task.root.Stop(h.pid) }

func (h *handleActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *actor.Started:
		h.pid, h.named = ctx.Self(), true
	case *arrival:
		h.cell.acquire()
		h.readers = append(h.readers, m)
		h.cell.then(func() { h.task.root.Send(h.pid, valueReady{}) })
	case valueReady:
		h.answer(h.cell.err)
	case disown:
		if !h.cell.isSettled.Load() { // Then the operation that was to make it never came, or the client has given up.
			h.answer(errReleased)
		} else {
			h.answer(h.cell.err)
		}
		h.named = false
		h.cell.release()
		if h.shared {
			ctx.Stop(h.pid)
		}
	case failure:
		fail(ctx, m.cause)
	case *actor.Stopping:
		h.answer(cmp.Or(h.cause, h.task.closing()))
		if h.named {
			h.cell.release()
		}
	}
}

func (h *handleActor) answer(err error) {
	for _, reader := range h.readers {
		if err != nil {
			reader.refuse(err)
		} else {
			reader.answer(new(wire.Frame), h.cell.value.Keep())
		}
		h.cell.release()
	}
	h.readers = nil
}

// handleTable is a context's handle manager. Only the context touches it.
type handleTable struct {
	task   *Task
	client string // its short ID
	live   map[handleID]*handleActor
	newest uint64 // the last operation that a remote client has sent or released. They come in order
}

// isPast reports whether an operation has come, or never will. What names one so late was
// overtaken on another link, and must make no handle, since no release would follow.
func (t *handleTable) isPast(op uint64) bool { return op <= t.newest }

// handleMessage asks a context to change its handle table.
type handleMessage struct {
	apply func(actor.Context, *handleTable)
}

// publish gives a name to the cell of a handle in this process, and takes over a use of it.
func (t *handleTable) publish(ctx actor.Context, id handleID, c *cell) {
	t.live[id] = &handleActor{task: t.task, client: t.client, id: id, cell: c, shared: true}
	t.task.spawn(ctx, "handle", t.live[id])
}

// await returns the handle of this name. One that is asked for before its operation has come is made now.
func (t *handleTable) await(ctx actor.Context, id handleID) *handleActor {
	if t.live[id] == nil {
		h := &handleActor{task: t.task, client: t.client, id: id, cell: new(cell).acquire()}
		h.cell.owner, t.live[id] = h, h
		t.task.spawn(ctx, "handle", h)
	}
	return t.live[id]
}

// delete ends a name. Operations that have already looked it up keep its tensor.
func (t *handleTable) delete(ctx actor.Context, id handleID) {
	if h := t.live[id]; h != nil {
		delete(t.live, id)
		ctx.Send(h.pid, disown{})
	}
}

// replaceFailed reports whether the child was a handle. If so, its name now stands for the error.
func (t *handleTable) replaceFailed(ctx actor.Context, child *actor.PID, cause error) bool {
	for id, h := range t.live {
		if h.pid.Equal(child) {
			delete(t.live, id)
			h.cause = t.task.at(cause) // It is suspended.
			ctx.Stop(child)
			t.await(ctx, id).cell.settle(nil, h.cause)
			return true
		}
	}
	return false
}
