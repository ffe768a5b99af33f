package eager

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/stream"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Releases go to a task when there are this many, or after this long.
const (
	releaseBatch = 128
	releaseDelay = 5 * time.Millisecond
)

// Messages to a dispatcher, beside operations.
type (
	cancelOperation struct {
		operation *operation
		cause     error
	}
	cancelAll struct{ cause error }
	// operationDone is sent only for asynchronous operations.
	operationDone struct{ operation *operation }
	awaitFewer    struct {
		limit   int
		reached wait.Promise[struct{}]
	}
	freed         struct{ value *value }
	flushReleases struct{ at *remoteContext }
	// unreleased returns a batch whose link broke. It goes again on the next one.
	unreleased struct {
		at      *remoteContext
		handles []*wire.Handle
	}
)

// dispatcher numbers a client's operations and sends their pieces to their streams,
// without waiting for answers. All streams get them in its one order, so none can wait
// for another in a circle. It copies inputs where they are needed, and releases handles.
//
// A piece is a user of its inputs and outputs until it is answered. So no release can
// overtake a use, whichever link or lane each takes.
type dispatcher struct {
	*Client
	lastID     uint64
	unfinished map[*operation]bool // the asynchronous ones
	waiters    []*awaitFewer
}

func newDispatcher(e *Client) *dispatcher {
	return &dispatcher{Client: e, unfinished: map[*operation]bool{}}
}

func (d *dispatcher) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *operation:
		if d.options.Async {
			d.unfinished[m] = true
		}
		d.start(ctx, m)
	case operationDone:
		d.inFlight.Add(-1)
		if err := m.operation.outcome.Err; err != nil && d.unfinished[m.operation] {
			d.firstError.CompareAndSwap(nil, errs.From(err))
		}
		delete(d.unfinished, m.operation)
		d.wakeWaiters()
	case *awaitFewer:
		d.waiters = append(d.waiters, m)
		d.wakeWaiters()
	case cancelOperation:
		d.cancel(ctx, m.operation, m.cause)
	case cancelAll:
		for _, o := range slices.SortedFunc(maps.Keys(d.unfinished), func(a, b *operation) int { return cmp.Compare(a.number, b.number) }) {
			d.unfinished[o] = false // Its error has been told.
			for _, copying := range append(o.copies, o) {
				d.cancel(ctx, copying, m.cause)
			}
		}
	case unreleased:
		m.at.released = append(m.at.released, m.handles...)
		if !m.at.link.Load().IsLost() {
			d.flush(m.at)
		}
	case freed:
		d.release(m.value)
	case flushReleases:
		d.flush(m.at)
	}
}

func (d *dispatcher) wakeWaiters() {
	d.waiters = slices.DeleteFunc(d.waiters, func(w *awaitFewer) bool {
		return len(d.unfinished) <= w.limit && w.reached.Finish(nil)
	})
}

func (d *dispatcher) nextID() uint64 {
	d.lastID++
	return d.lastID
}

func (d *dispatcher) start(ctx actor.Context, o *operation) {
	for _, p := range o.pieces {
		for i, input := range p.inputs {
			p.inputs[i] = d.bring(ctx, input, p)
		}
	}
	o.number = d.lastID + 1 // That of its first piece, which for a call is the lead.
	for _, p := range o.pieces {
		p.ID, p.Stream = d.nextID(), p.site.text
		if p.lead != nil {
			p.Stream, p.IsLead = "program "+strconv.FormatUint(p.lead.id, 10), true
		}
		if p.at == nil {
			d.startHere(ctx, p)
		} else {
			d.send(p)
		}
	}
}

// bring exchanges a use of a value for one of its copy on a piece's task.
func (d *dispatcher) bring(ctx actor.Context, v *value, p *piece) *value {
	if v.at == p.at {
		return v
	}
	defer v.Release()
	if mirror := v.mirrorAt(p.at); mirror != nil {
		mirror.Acquire()
		return mirror
	}
	copying, transfer := new(operation), &piece{eager: d.Client, site: p.site, at: p.at, copied: v}
	v.Acquire()
	copying.afterwards = []func(){v.Release}
	copying.add(transfer)
	mirror := transfer.addOutput(v.dtype)
	if !d.options.NoMirrors {
		mirror.Acquire()
		v.mirrors = append(v.mirrors, mirror)
	}
	p.operation.copies = append(p.operation.copies, copying)
	d.start(ctx, copying)
	return mirror
}

// mirrorAt forgets a mirror that failed, since another try may work.
func (v *value) mirrorAt(at *remoteContext) *value {
	i := slices.IndexFunc(v.mirrors, func(m *value) bool { return m.at == at })
	if i < 0 {
		return nil
	}
	mirror := v.mirrors[i]
	if mirror.IsSettled() && mirror.Err != nil {
		v.mirrors = slices.Delete(v.mirrors, i, i+1)
		mirror.Release()
		return nil
	}
	return mirror
}

// serialize returns the name by which a task can find a value: that of its mirror there, or else its
// own. One in this process has none, so it is published under a new one until withdraw is called.
func (d *dispatcher) serialize(v *value, to *remoteContext) (name *wire.Handle, withdraw func()) {
	if mirror := v.mirrorAt(to); mirror != nil && mirror.id != (stream.ID{}) {
		v = mirror
	}
	if v.at != nil {
		return v.wire(v.id), func() {}
	}
	id, shared := stream.ID{Op: d.nextID()}, v.Acquire()
	handles := &d.streams.Handles
	d.host.Do(func(ctx actor.Context) { handles.Publish(ctx, id, shared) })
	return v.wire(id), func() { d.host.Do(func(ctx actor.Context) { handles.Delete(ctx, id) }) }
}

// fetch says how a piece gets the value that it copies.
func (d *dispatcher) fetch(p *piece) *wire.Operation_Fetch {
	name, withdraw := d.serialize(p.copied, p.copied.at)
	p.operation.afterwards = append(p.operation.afterwards, withdraw)
	if from := p.copied.at; from != nil {
		d.failWith(p, p.copied)
		return &wire.Operation_Fetch{Read: &wire.Read{Handle: name, ContextIncarnation: from.incarnation}, Address: from.address}
	}
	return &wire.Operation_Fetch{Read: &wire.Read{Handle: name, ContextIncarnation: d.host.Incarnation}}
}

// failWith cancels a piece if a remote value fails. If that was for a lost link, its task would never say so.
func (d *dispatcher) failWith(p *piece, v *value) {
	if v.IsSettled() && v.Err == nil {
		return
	}
	v.Then(func() {
		if v.Err != nil {
			d.tell(cancelOperation{p.operation, v.Err})
		}
	})
}

func (d *dispatcher) startHere(ctx actor.Context, p *piece) {
	switch {
	case p.lead != nil:
		p.Action = stream.Lead(p.lead.program, p.ID)
	case p.component:
		p.Action = d.streams.Component(p.operation.number)
	case p.copied != nil:
		p.Action = d.streams.Fetch(d.fetch(p))
	case len(p.operation.pieces) == 1:
		p.Caller = &p.operation.caller
	}
	futures := p.fewFutures[:0]
	for _, input := range p.inputs {
		futures = append(futures, &input.Future)
	}
	for _, output := range p.outputs {
		futures = append(futures, &output.Future)
	}
	p.Inputs, p.Outputs, p.Reporter = futures[:len(p.inputs)], futures[len(p.inputs):], p
	ctx.Send(d.host.PID, &p.Item)
}

func (d *dispatcher) send(p *piece) {
	o := &wire.Operation{Id: p.ID, Stream: p.Stream, Outputs: uint32(len(p.outputs)), ReturnSmall: !d.options.Async && p.copied == nil && !p.isCopy}
	if !p.Deadline.IsZero() {
		o.TimeLeftNs = int64(max(p.Deadline.Sub(d.host.Scheduler.Now()), 1))
	}
	frame := network.Frame{Frame: &wire.Frame{Context: d.host.ID, Body: &wire.Frame_Operation{Operation: o}}}
	switch v := p.copied; {
	case v == nil:
		p.describe(o)
	case v.at == nil && v.IsSettled() && v.Err == nil && !link.IsLarge([]*tensor.Tensor{v.Value}):
		o.Kind, frame.Values = &wire.Operation_Put_{Put: &wire.Operation_Put{}}, []*tensor.Tensor{v.Value.Keep()}
	default: // A large tensor would take the bulk lane, and so its place in the order would be lost.
		o.Kind = &wire.Operation_Fetch_{Fetch: d.fetch(p)}
	}
	for _, input := range p.inputs {
		name, _ := d.serialize(input, p.at)
		o.Inputs = append(o.Inputs, name)
		d.failWith(p, input)
	}
	for i, output := range p.outputs {
		output.id = stream.ID{Op: p.ID, Output: uint32(i)}
	}
	p.sentOn = p.at.link.Load()
	p.sentOn.Ask(frame, p.answered)
}

// answered may be called from anywhere.
func (p *piece) answered(m *link.Inbound, err error) {
	if err == nil && len(m.GetCompleted().GetShapes()) != len(p.outputs) {
		err = taskenv.ErrMalformed
	}
	for i, output := range p.outputs {
		var small *tensor.Tensor
		if err == nil {
			output.shape = tensor.ShapeFromProto(m.GetCompleted().GetShapes()[i]).Dims
			if i < len(m.Values) {
				small = m.Values[i]
			}
		}
		output.Settle(small, err)
	}
	p.Report(err)
	stream.Release(p.inputs)
	stream.Release(p.outputs)
}

// Report may be called from anywhere.
func (p *piece) Report(err error) {
	o, e := p.operation, p.eager
	if err != nil && o.firstError.CompareAndSwap(nil, errs.From(err)) && len(o.pieces) > 1 {
		e.tell(cancelOperation{o, err})
	}
	if o.unfinished.Add(-1) > 0 {
		return
	}
	if first := o.firstError.Load(); first != nil {
		err = first
	}
	o.cleanUp()
	o.outcome.Finish(err)
	if e.options.Async && p.copied == nil {
		e.tell(operationDone{o})
	}
}

func (d *dispatcher) cancel(ctx actor.Context, o *operation, cause error) {
	if o.cancelled || o.unfinished.Load() == 0 {
		return
	}
	o.cancelled = true
	o.firstError.CompareAndSwap(nil, errs.From(cause))
	for _, p := range o.pieces {
		if p.at == nil {
			ctx.Send(d.host.PID, stream.Cancel{Stream: p.Stream, ID: p.ID, Cause: cause})
			continue
		}
		cancel := &wire.Cancel{Id: p.ID, Stream: p.Stream, Cause: wire.Failure(cause)}
		p.sentOn.Send(network.Frame{Frame: &wire.Frame{Context: d.host.ID, Body: &wire.Frame_Cancel{Cancel: cancel}}})
	}
}

func (d *dispatcher) release(v *value) {
	at := v.at
	at.released = append(at.released, &wire.Handle{Op: v.id.Op, Output: v.id.Output})
	switch len(at.released) {
	case releaseBatch:
		d.flush(at)
	case 1:
		d.host.Scheduler.After(releaseDelay, func() { d.tell(flushReleases{at}) })
	}
}

func (d *dispatcher) flush(at *remoteContext) {
	batch, peer := at.released, at.link.Load()
	if len(batch) == 0 || peer.IsLost() {
		return
	}
	at.released = nil
	peer.Ask(network.Frame{Frame: &wire.Frame{Context: d.host.ID, Body: &wire.Frame_Release{Release: &wire.Release{Handles: batch}}}},
		func(_ *link.Inbound, err error) {
			if err != nil && peer.IsLost() {
				d.tell(unreleased{at, batch})
			}
		})
}
