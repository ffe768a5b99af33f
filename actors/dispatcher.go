package actors

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/asynkron/protoactor-go/actor"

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
		most    int
		reached promise[struct{}]
	}
	freed         struct{ value *value }
	flushReleases struct{ at *outpost }
	// unreleased returns a batch whose link broke. It goes again on the next one.
	unreleased struct {
		at      *outpost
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
	*Eager
	lastID     uint64
	unfinished map[*operation]bool // the asynchronous ones
	waiters    []*awaitFewer
}

func newDispatcher(e *Eager) *dispatcher {
	return &dispatcher{Eager: e, unfinished: map[*operation]bool{}}
}

func (d *dispatcher) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *operation:
		if d.options.Async {
			d.unfinished[m] = true
		}
		d.start(ctx, m)
	case operationDone:
		d.inFlight.Add(-1)
		if err := m.operation.outcome.err; err != nil && d.unfinished[m.operation] {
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
		if !m.at.link.Load().isLost() {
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
		return len(d.unfinished) <= w.most && w.reached.settle(struct{}{}, nil)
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
		p.id, p.stream = d.nextID(), p.site.text
		if p.lead != nil {
			p.stream = "program " + strconv.FormatUint(p.lead.id, 10)
		}
		if p.at == nil {
			d.startHere(ctx, p)
		} else {
			d.send(ctx, p)
		}
	}
}

// bring exchanges a use of a value for one of its copy on a piece's task.
func (d *dispatcher) bring(ctx actor.Context, v *value, p *piece) *value {
	if v.at == p.at {
		return v
	}
	defer v.release()
	if mirror := v.mirrorAt(p.at); mirror != nil {
		mirror.acquire()
		return mirror
	}
	copying, transfer := new(operation), &piece{eager: d.Eager, site: p.site, at: p.at, copied: v}
	v.acquire()
	copying.afterwards = []func(){v.release}
	copying.add(transfer)
	mirror := transfer.addOutput(v.dtype)
	if !d.options.NoMirrors {
		mirror.acquire()
		v.mirrors = append(v.mirrors, mirror)
	}
	p.operation.copies = append(p.operation.copies, copying)
	d.start(ctx, copying)
	return mirror
}

// mirrorAt forgets a mirror that failed, since another try may work.
func (v *value) mirrorAt(at *outpost) *value {
	i := slices.IndexFunc(v.mirrors, func(m *value) bool { return m.at == at })
	if i < 0 {
		return nil
	}
	mirror := v.mirrors[i]
	if mirror.isSettled.Load() && mirror.err != nil {
		v.mirrors = slices.Delete(v.mirrors, i, i+1)
		mirror.release()
		return nil
	}
	return mirror
}

// serialize returns the name by which a task can find a value: that of its mirror there, or else its
// own. One in this process has none, so it is published under a new one until withdraw is called.
func (d *dispatcher) serialize(ctx actor.Context, v *value, to *outpost) (name *wire.Handle, withdraw func()) {
	if mirror := v.mirrorAt(to); mirror != nil && mirror.id != (handleID{}) {
		v = mirror
	}
	if v.at != nil {
		return v.wire(v.id), func() {}
	}
	id, shared := handleID{op: d.nextID()}, v.acquire()
	ctx.Send(d.context.pid, handleMessage{func(ctx actor.Context, t *handleTable) { t.publish(ctx, id, shared) }})
	return v.wire(id), func() {
		d.task.root.Send(d.context.pid, handleMessage{func(ctx actor.Context, t *handleTable) { t.delete(ctx, id) }})
	}
}

// fetch says how a piece gets the value that it copies.
func (d *dispatcher) fetch(ctx actor.Context, p *piece) *wire.Operation_Fetch {
	name, withdraw := d.serialize(ctx, p.copied, p.copied.at)
	p.operation.afterwards = append(p.operation.afterwards, withdraw)
	if from := p.copied.at; from != nil {
		d.failWith(p, p.copied)
		return &wire.Operation_Fetch{Read: &wire.Read{Handle: name, ContextIncarnation: from.incarnation}, Address: from.address}
	}
	return &wire.Operation_Fetch{Read: &wire.Read{Handle: name, ContextIncarnation: d.context.incarnation}}
}

// failWith cancels a piece if a remote value fails. If that was for a lost link, its task would never say so.
func (d *dispatcher) failWith(p *piece, v *value) {
	if v.isSettled.Load() && v.err == nil {
		return
	}
	v.then(func() {
		if v.err != nil {
			d.tell(cancelOperation{p.operation, v.err})
		}
	})
}

func (d *dispatcher) startHere(ctx actor.Context, p *piece) {
	switch {
	case p.lead != nil:
		p.action = p.lead.program.lead(p.id)
	case p.component:
		p.action = d.context.component(p.operation.number)
	case p.copied != nil:
		p.action = d.context.fetch(d.fetch(ctx, p))
	case len(p.operation.pieces) == 1:
		p.caller = &p.operation.caller
	}
	cells := p.fewCells[:0]
	for _, input := range p.inputs {
		cells = append(cells, &input.cell)
	}
	for _, output := range p.outputs {
		cells = append(cells, &output.cell)
	}
	p.item.inputs, p.item.outputs, p.reporter = cells[:len(p.inputs)], cells[len(p.inputs):], p
	ctx.Send(d.context.pid, &p.item)
}

func (d *dispatcher) send(ctx actor.Context, p *piece) {
	o := &wire.Operation{Id: p.id, Stream: p.stream, Outputs: uint32(len(p.outputs)), ReturnSmall: !d.options.Async && p.copied == nil && !p.isCopy}
	frame := network.Frame{Frame: &wire.Frame{Context: d.context.id, Body: &wire.Frame_Operation{Operation: o}}}
	switch v := p.copied; {
	case v == nil:
		p.describe(o)
	case v.at == nil && v.isSettled.Load() && v.err == nil && !isLarge([]*tensor.Tensor{v.value}):
		o.Kind, frame.Values = &wire.Operation_Put_{Put: &wire.Operation_Put{}}, []*tensor.Tensor{v.value.Keep()}
	default: // A large tensor would take the bulk lane, and so its place in the order would be lost.
		o.Kind = &wire.Operation_Fetch_{Fetch: d.fetch(ctx, p)}
	}
	for _, input := range p.inputs {
		name, _ := d.serialize(ctx, input, p.at)
		o.Inputs = append(o.Inputs, name)
		d.failWith(p, input)
	}
	for i, output := range p.outputs {
		output.id = handleID{p.id, uint32(i)}
	}
	p.sentOn = p.at.link.Load()
	p.sentOn.ask(frame, p.answered)
}

// answered may be called from anywhere.
func (p *piece) answered(m *arrival, err error) {
	if err == nil && len(m.GetCompleted().GetShapes()) != len(p.outputs) {
		err = errMalformed
	}
	for i, output := range p.outputs {
		var small *tensor.Tensor
		if err == nil {
			output.shape = tensor.ShapeFromProto(m.GetCompleted().GetShapes()[i]).Dims
			if i < len(m.Values) {
				small = m.Values[i]
			}
		}
		output.settle(small, err)
	}
	p.report(err)
	releaseValues(p.inputs)
	releaseValues(p.outputs)
}

// report may be called from anywhere.
func (p *piece) report(err error) {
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
	o.outcome.settle(struct{}{}, err)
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
			ctx.Send(d.context.pid, cancelItem{p.stream, p.id, cause})
			continue
		}
		cancel := &wire.Cancel{Id: p.id, Stream: p.stream, Cause: wire.Failure(cause)}
		p.sentOn.send(network.Frame{Frame: &wire.Frame{Context: d.context.id, Body: &wire.Frame_Cancel{Cancel: cancel}}})
	}
}

func (d *dispatcher) release(v *value) {
	at := v.at
	at.released = append(at.released, &wire.Handle{Op: v.id.op, Output: v.id.output})
	switch len(at.released) {
	case releaseBatch:
		d.flush(at)
	case 1:
		d.task.scheduler.After(releaseDelay, func() { d.tell(flushReleases{at}) })
	}
}

func (d *dispatcher) flush(at *outpost) {
	batch, link := at.released, at.link.Load()
	if len(batch) == 0 || link.isLost() {
		return
	}
	at.released = nil
	link.ask(network.Frame{Frame: &wire.Frame{Context: d.context.id, Body: &wire.Frame_Release{Release: &wire.Release{Handles: batch}}}},
		func(_ *arrival, err error) {
			if err != nil && link.isLost() {
				d.tell(unreleased{at, batch})
			}
		})
}
