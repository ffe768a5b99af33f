package executor

import (
	"encoding/binary"
	"slices"

	"github.com/tensortroupe/troupe/actors/internal/queue"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// dataflow knows which nodes are ready. It runs none, and only one worker touches it at a time.
//
// Every node runs once in every iteration, live or dead, so that every _Recv is answered. Where
// TensorFlow gives a value nothing at all, as after a dead NextIteration, it is dead here.
type dataflow struct {
	ready    queue.Queue[Ticket]
	finished bool
	noValues []*tensor.Tensor // a dead node's outputs

	// What has ended is kept for the next use, by layout.
	spareFrames     [][]*frame
	spareIterations [][]*iteration
}

// Ticket is one run of a node: the node, in an iteration.
type Ticket struct {
	node *node
	in   *iteration
}

// frame is one run of a loop.
type frame struct {
	*layout
	number         uint64
	parent         *iteration // nil for the frame of what is in no loop
	oldest, newest *iteration
	iterations     int // from oldest to newest
	awaitedEnters  int
	invariants     []held
	postponed      []held // what the iteration after the newest starts with
	continues      bool   // one of those is live, so that iteration starts once there is room for it
	exited         []bool
}

// held is the result of an Enter or NextIteration node.
type held struct {
	node  *node
	value *tensor.Tensor
	dead  bool
}

type iteration struct {
	frame    *frame
	number   uint64
	next     *iteration
	counters []counter
	slots    []*tensor.Tensor
	active   int // its nodes that are ready or running, and its child frames
	children []*frame
}

// counter is a node's progress in an iteration. A Merge waits for just one of
// its data inputs: the first live one, or the last if all are dead.
type counter struct {
	waiting int32
	dead    int32 // how many inputs were dead; for a Merge, liveInput once one wasn't
}

const liveInput = -1

func (t Ticket) inputs() []*tensor.Tensor { return t.in.slots[t.node.first:t.node.end:t.node.end] }

func (t Ticket) isDead() bool {
	return t.in.counters[t.node.index].dead > 0 && t.node.kind != trigger && t.node.kind != loopKernel
}

func (t Ticket) place() Place { return Place{t.in.frame.number, t.in.number} }

func newDataflow(plan *Plan) dataflow {
	return dataflow{
		noValues:        make([]*tensor.Tensor, plan.maxOutputs),
		spareFrames:     make([][]*frame, len(plan.layouts)),
		spareIterations: make([][]*iteration, len(plan.layouts)),
	}
}

func (d *dataflow) start(plan *Plan) {
	d.finished = len(plan.sources) == 0
	it := d.newFrame(plan.layouts[0], 0, nil).oldest
	for _, source := range plan.sources {
		d.enqueue(source, it)
	}
}

func (d *dataflow) enqueue(n *node, it *iteration) {
	it.active++
	d.ready.Push(Ticket{n, it})
}

// complete takes a node's outputs, and releases its inputs.
func (d *dataflow) complete(t Ticket, outputs []*tensor.Tensor, dead bool) {
	releaseAll(t.inputs())
	n, it := t.node, t.in
	switch n.kind {
	case enter, invariant:
		d.enter(held{n, outputs[0], dead}, it)
	case exit:
		if !dead && !it.frame.exited[n.port] { // It is dead in every iteration but the last.
			it.frame.exited[n.port] = true
			d.propagate(n, outputs, false, it.frame.parent)
		} else {
			releaseAll(outputs)
		}
	case nextIteration:
		d.advance(held{n, outputs[0], dead}, it)
	default:
		d.propagate(n, outputs, dead, it)
	}
	if it.active--; it.active == 0 {
		d.retire(it.frame)
	}
}

func releaseAll(slots []*tensor.Tensor) {
	for i, value := range slots {
		if value != nil {
			value.Release()
			slots[i] = nil
		}
	}
}

// propagate hands a node's outputs to its consumers in an iteration.
func (d *dataflow) propagate(n *node, outputs []*tensor.Tensor, dead bool, it *iteration) {
	for i := range n.outputs {
		value, edges := outputs[i], n.outputs[i].edges
		switch {
		case value == nil:
		case len(edges) == 0:
			value.Release()
		case len(edges) > 1:
			value.Retain(len(edges) - 1)
		}
		for _, e := range edges {
			c := &it.counters[e.to.index]
			switch {
			case e.to.kind == merge:
				if !c.admit(e.to, value) {
					continue
				}
			case value == nil:
				c.dead++
			}
			it.slots[e.slot] = value
			if c.waiting--; c.waiting == 0 {
				d.enqueue(e.to, it)
			}
		}
	}
	for _, to := range n.controls {
		c := &it.counters[to.index]
		if dead && to.kind != merge {
			c.dead++
		}
		if c.waiting--; c.waiting == 0 {
			d.enqueue(to, it)
		}
	}
}

// admit reports whether this is the input that a Merge waits for.
func (c *counter) admit(n *node, value *tensor.Tensor) bool {
	decided := c.dead == liveInput
	switch {
	case decided && value != nil:
		value.Release()
	case value != nil:
		c.dead = liveInput
		return true
	case !decided:
		c.dead++
		return int(c.dead) == n.end-n.first
	}
	return false
}

func (d *dataflow) propagateHeld(h held, it *iteration) {
	d.propagate(h.node, []*tensor.Tensor{h.value}, h.dead, it)
}

func (d *dataflow) share(h held, it *iteration) {
	if h.value != nil {
		h.value.Retain(1)
	}
	d.propagateHeld(h, it)
}

func (d *dataflow) enter(h held, from *iteration) {
	i := slices.IndexFunc(from.children, func(f *frame) bool { return f.layout == h.node.enters })
	if i < 0 {
		number := Place{from.frame.number, from.number}.enter(h.node.enters.nameHash)
		i, from.children = len(from.children), append(from.children, d.newFrame(h.node.enters, number, from))
		from.active++
	}
	f := from.children[i]
	if h.node.kind == invariant {
		f.invariants = append(f.invariants, h)
		for it := f.oldest; it != nil; it = it.next {
			d.share(h, it)
		}
	} else {
		d.propagateHeld(h, f.oldest) // No iteration ends while an Enter is awaited.
	}
	f.awaitedEnters--
	d.retire(f)
}

func (d *dataflow) advance(h held, from *iteration) {
	f := from.frame
	if from.next != nil {
		d.propagateHeld(h, from.next)
		return
	}
	f.postponed, f.continues = append(f.postponed, h), f.continues || !h.dead
	if f.continues && f.iterations < f.parallel {
		d.startPostponed(f)
	}
}

func (d *dataflow) startPostponed(f *frame) {
	it := d.newIteration(f, f.newest.number+1)
	for _, h := range f.postponed {
		d.propagateHeld(h, it)
	}
	clear(f.postponed)
	f.postponed, f.continues = f.postponed[:0], false
}

// retire ends a frame's oldest iterations if nothing more can happen in them,
// then the frame if it has none left, and so on outwards.
func (d *dataflow) retire(f *frame) {
	for f.awaitedEnters == 0 && f.oldest.active == 0 {
		if f.continues {
			d.startPostponed(f)
		}
		ended := f.oldest
		f.oldest, f.iterations = ended.next, f.iterations-1
		d.spareIterations[f.index] = append(d.spareIterations[f.index], ended)
		if f.oldest != nil {
			continue
		}
		parent := d.endFrame(f)
		if parent == nil {
			d.finished = true
			return
		}
		f = parent.frame
	}
}

func (d *dataflow) endFrame(f *frame) (parent *iteration) {
	for _, h := range f.invariants {
		if h.value != nil {
			h.value.Release()
		}
	}
	clear(f.invariants)
	d.spareFrames[f.index] = append(d.spareFrames[f.index], f)
	if f.parent == nil {
		return nil
	}
	for i, n := range f.exits {
		if !f.exited[i] {
			d.propagate(n, d.noValues, true, f.parent)
		}
	}
	f.parent.children = slices.DeleteFunc(f.parent.children, func(child *frame) bool { return child == f })
	f.parent.active--
	return f.parent
}

func (d *dataflow) newFrame(l *layout, number uint64, parent *iteration) *frame {
	f := takeLast(&d.spareFrames[l.index])
	if f == nil {
		f = &frame{layout: l, exited: make([]bool, len(l.exits))}
	}
	f.number, f.parent, f.awaitedEnters = number, parent, l.enters
	f.invariants, f.postponed = f.invariants[:0], f.postponed[:0]
	clear(f.exited)
	d.newIteration(f, 0)
	return f
}

func (d *dataflow) newIteration(f *frame, number uint64) *iteration {
	it := takeLast(&d.spareIterations[f.index])
	if it == nil {
		it = &iteration{counters: make([]counter, len(f.counters)), slots: make([]*tensor.Tensor, f.slots)}
	}
	it.frame, it.number, it.next = f, number, nil
	copy(it.counters, f.counters)
	copy(it.slots, f.presets)
	if f.oldest == nil {
		f.oldest = it
	} else {
		f.newest.next = it
	}
	f.newest, f.iterations = it, f.iterations+1
	for _, h := range f.invariants {
		d.share(h, it)
	}
	deadHeads := f.initialEnters
	if number == 0 {
		deadHeads = f.nextIterations
	}
	for _, n := range deadHeads {
		d.propagate(n, d.noValues, true, it)
	}
	return it
}

func takeLast[T any](spares *[]*T) *T {
	last := len(*spares) - 1
	if last < 0 {
		return nil
	}
	spare := (*spares)[last]
	*spares = (*spares)[:last]
	return spare
}

// Place is an iteration of a frame. The same loop has the same places on every
// task, and they are the ones that TensorFlow puts in its rendezvous keys.
// Outside loops it is zero.
type Place struct{ Frame, Iteration uint64 }

// enter returns the number of the frame that a loop gets when it is entered here.
func (p Place) enter(nameHash uint64) uint64 { return mix(p.Frame, mix(p.Iteration, nameHash)) }

func mix(a, b uint64) uint64 { return a ^ (b + 0x9e3779b97f4a7800 + a<<10 + a>>4) }

// hashFrameName is MurmurHash64A with TensorFlow's seed.
func hashFrameName(name string) uint64 {
	const seed, multiplier, shift = 0xDECAFCAFFE, 0xc6a4a7935bd1e995, 47
	hash, rest := seed^uint64(len(name))*multiplier, []byte(name)
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(rest) > 0 {
		var tail [8]byte
		copy(tail[:], rest)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}
