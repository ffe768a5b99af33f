// Package stream runs a client's eager operations on one task: a stream actor for each device, and a handle actor for each tensor that has a name.
package stream

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/step"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// maxOutputs bounds what an Operation frame can make a task allocate.
const maxOutputs = 1 << 16

// ErrReleased is the error for a use of a handle that is gone.
var ErrReleased = errs.Invalid("the handle is nil, or has been released")

// Set holds a context's streams and handles, whose actors are that context's children.
type Set struct {
	Programs *step.Table
	Kernels  Kernels
	Handles  Handles // only the context's actor touches it

	linkTo  func(context.Context, link.Target) (*link.Peer, error)
	streams map[string]*actor.PID
}

// NewSet returns a set with no streams. LinkTo reaches the tasks that hold the client's other handles.
func NewSet(programs *step.Table, linkTo func(context.Context, link.Target) (*link.Peer, error)) *Set {
	return &Set{
		Kernels: Kernels{env: programs.Env}, Handles: Handles{context: programs.Scope.Context, live: map[ID]*handleActor{}},
		Programs: programs, linkTo: linkTo, streams: map[string]*actor.PID{},
	}
}

// Cancel is the message to a context that ends an item with an error, if it has not ended.
type Cancel struct {
	Stream string
	ID     uint64
	Cause  error
}

// LinkLost is the message to a context that cancels the items that came by a link. The client has
// failed them, and can no longer cancel them, so they could hold their devices for ever.
type LinkLost struct{ Link *link.Peer }

// Receive takes the streams' part of the context's messages.
func (s *Set) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *Item:
		if s.streams[m.Stream] == nil {
			s.streams[m.Stream] = s.Programs.Spawn(ctx, "stream", &streamActor{
				Scope: s.Programs.Scope, name: m.Stream, hasDevice: !m.IsLead, waiting: map[uint64]*Item{},
			})
		}
		ctx.Send(s.streams[m.Stream], m)
	case Cancel:
		if stream := s.streams[m.Stream]; stream != nil {
			ctx.Send(stream, m)
		}
	case LinkLost:
		for _, name := range slices.Sorted(maps.Keys(s.streams)) {
			ctx.Send(s.streams[name], m)
		}
	}
}

// Route reports whether a frame was for the streams or the handles. Only the context's actor may call it.
func (s *Set) Route(ctx actor.Context, m *link.Inbound) bool {
	switch body := m.GetBody().(type) {
	case *wire.Frame_Operation:
		s.accept(ctx, m, body.Operation)
	case *wire.Frame_Release:
		for _, h := range body.Release.GetHandles() {
			s.Handles.Delete(ctx, idOf(h))
			s.Handles.newest = max(s.Handles.newest, h.GetOp())
		}
		m.Answer(new(wire.Frame))
	case *wire.Frame_Read:
		s.read(ctx, m, body.Read)
	case *wire.Frame_Cancel:
		s.Receive(ctx, Cancel{body.Cancel.GetStream(), body.Cancel.GetId(), body.Cancel.GetCause().Err()})
	default:
		return false
	}
	return true
}

func (s *Set) read(ctx actor.Context, m *link.Inbound, read *wire.Read) {
	switch id, c := idOf(read.GetHandle()), s.Programs; {
	case read.GetContextIncarnation() != c.Incarnation:
		m.Refuse(resources.ContextUnknown(c.Name))
	case c.IsClient() && s.Handles.live[id] == nil: // A client publishes a handle before it names it.
		m.Refuse(errs.New(codes.NotFound, "%v has no handle (%d, %d)", c.Name, id.Op, id.Output))
	case s.Handles.isPast(id.Op) && s.Handles.live[id] == nil:
		m.Refuse(ErrReleased)
	default:
		ctx.Send(s.Handles.await(ctx, id).pid, m)
	}
}

// accept turns an Operation frame into an item for its stream.
func (s *Set) accept(ctx actor.Context, m *link.Inbound, o *wire.Operation) {
	if o.GetOutputs() > maxOutputs || m.From.IsLost() || s.Handles.isPast(o.GetId()) {
		m.Refuse(taskenv.ErrMalformed)
		return
	}
	s.Handles.newest = o.GetId()
	it := &Item{ID: o.GetId(), Stream: o.GetStream(), IsLead: o.GetLead() != 0, Action: s.actionOf(m, o), link: m.From}
	if it.Reporter = (remoteItem{it, m}); o.GetTimeLeftNs() > 0 {
		it.Deadline = s.Programs.Scheduler.Now().Add(time.Duration(o.GetTimeLeftNs()))
	}
	for _, input := range o.GetInputs() {
		it.Inputs = append(it.Inputs, s.Handles.Await(ctx, idOf(input)).Acquire())
	}
	for i := range o.GetOutputs() {
		it.Outputs = append(it.Outputs, s.Handles.Await(ctx, ID{it.ID, i}).Acquire())
	}
	s.Receive(ctx, it)
}

// maxReturned is the most bytes of outputs that come back with an operation's answer.
const maxReturned = 1 << 10

// remoteItem reports to a client on another task.
type remoteItem struct {
	*Item
	request *link.Inbound
}

func (r remoteItem) Report(err error) {
	completed, small, bytes := new(wire.Completed), r.request.GetOperation().GetReturnSmall(), 0
	for _, output := range r.Outputs {
		if err = cmp.Or(err, output.Err); err != nil { // An output's own error is that its actor has failed.
			break
		}
		completed.Shapes = append(completed.Shapes, tensor.Ranked(output.Value.Shape()...).Proto())
		bytes += len(output.Value.Bytes())
		small = small && output.Value.DType().IsPlain() && bytes <= maxReturned
	}
	if err != nil {
		r.request.Answer(link.Failed(err))
		return
	}
	var values []*tensor.Tensor
	for i := 0; small && i < len(r.Outputs); i++ {
		values = append(values, r.Outputs[i].Value.Keep())
	}
	r.request.Answer(&wire.Frame{Body: &wire.Frame_Completed{Completed: completed}}, values...)
}
