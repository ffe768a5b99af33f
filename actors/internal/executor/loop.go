package executor

import (
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
)

// loop is a frame that never waits for anything outside itself. It needs no counters or
// queues, so it runs as the kernel of one node: a test and a body, in a fixed order, over
// registers. Its own Merge, Switch and NextIteration nodes are compiled away.
//
// Its inputs, which come from the frame's Enter nodes, are its first registers. A
// register has one reference to its tensor, and is nil if that is dead or no longer needed.
type loop struct {
	test, body []instruction
	condition  int
	next       []move // at the end of an iteration
	leftOver   []int  // the registers to release after that
	exits      []int  // the register of each output
	registers  int
	invariants int // the registers below this one are never written or released
	widest     int
	impure     bool // it has state, a branch or a loop inside, and so can't be a [steadyLoop]
}

type instruction struct {
	*node
	inputs   []int
	controls []int // it is dead if any of these is
	results  []int // -1 for one that is not needed
	ran      int   // the register that says that it was live, or -1
	shared   []int // those of its inputs that are needed later, so that its kernel must not overwrite them
	spent    []int // the registers that it is the last to need

	replayer op.Replayer // may be nil
}

type move struct {
	from, to int
	controls []int
}

var present = tensor.Scalar(true).Freeze()

// machine is the state of one run of a loop.
type machine struct {
	op.Context
	registers, inputs, outputs []*tensor.Tensor
}

func (l *loop) run(c *op.Context) error {
	tensors := make([]*tensor.Tensor, l.registers+2*l.widest+len(l.next))
	m := &machine{op.Context{Env: c.Env}, tensors[:l.registers], tensors[l.registers:][:l.widest], tensors[l.registers+l.widest:][:l.widest]}
	carried := tensors[l.registers+2*l.widest:]
	for i, value := range c.Inputs {
		if m.registers[i] = value; value != nil {
			value.Retain(1) // With the caller's reference, that keeps an invariant from being overwritten.
		}
	}
	for iteration := 0; ; iteration++ {
		if !yield(c) {
			return op.ErrAborted
		}
		if iteration == iterationsBeforeRecording && !l.impure {
			l.runSteadily(m)
		}
		if err := m.execute(l.test); err != nil {
			return err
		}
		goOn, err := predicate(m.registers[l.condition])
		if err != nil {
			return err
		}
		if !goOn {
			break
		}
		if err := m.execute(l.body); err != nil {
			return err
		}
		if !l.advance(m, carried) {
			releaseAll(m.registers)
			return nil
		}
	}
	for i, register := range l.exits {
		if value := m.registers[register]; value != nil && m.registers[l.condition] != nil {
			c.SetOutput(i, value)
		}
	}
	releaseAll(m.registers)
	return nil
}

// yield keeps a long loop from holding up steps of other kinds. It reports whether the loop still has a thread.
func yield(c *op.Context) bool { return c.Threads.(*parallel.Claim).Yield() }

func predicate(condition *tensor.Tensor) (bool, error) {
	switch {
	case condition == nil:
		return false, nil
	case condition.Rank() != 0:
		return false, errs.Invalid("the predicate must be a scalar, but has shape %v", condition.Shape())
	}
	return tensor.MustData[bool](condition)[0], nil
}

// advance gives the carried values their next ones, all at once, since they may swap.
// It reports whether any is live.
func (l *loop) advance(m *machine, carried []*tensor.Tensor) (live bool) {
	for i := range l.next {
		if carried[i] = m.registers[l.next[i].from]; carried[i] == nil || m.anyDead(l.next[i].controls) {
			carried[i] = nil
		} else {
			carried[i].Retain(1)
			live = true
		}
	}
	m.release(l.leftOver)
	for i := range l.next {
		m.registers[l.next[i].to] = carried[i]
	}
	return live
}

func (m *machine) anyDead(registers []int) bool {
	for _, register := range registers {
		if m.registers[register] == nil {
			return true
		}
	}
	return false
}

func (m *machine) release(registers []int) {
	for _, register := range registers {
		if value := m.registers[register]; value != nil {
			value.Release()
			m.registers[register] = nil
		}
	}
}

func (m *machine) execute(instructions []instruction) error {
	if m.Aborted.Load() {
		return op.ErrAborted
	}
	for i := range instructions {
		in := &instructions[i]
		inputs, live := m.inputs[:len(in.inputs)], 0
		for j, register := range in.inputs {
			if inputs[j] = m.registers[register]; inputs[j] != nil {
				live++
			}
		}
		takesDead := in.kind == merge || in.kind == loopKernel
		if takesDead && live > 0 || !takesDead && live == len(inputs) && !m.anyDead(in.controls) {
			if err := m.compute(in, inputs); err != nil {
				return errs.AtNode(err, in.name, in.op)
			}
		}
		m.release(in.spent)
	}
	return nil
}

func (m *machine) compute(in *instruction, inputs []*tensor.Tensor) error {
	for _, i := range in.shared {
		if inputs[i] != nil {
			inputs[i].Retain(1)
		}
	}
	outputs := m.outputs[:len(in.results)]
	if err := in.call(&m.Context, inputs, outputs); err != nil {
		return err
	}
	for _, i := range in.shared {
		if inputs[i] != nil {
			inputs[i].Release()
		}
	}
	for i, value := range outputs {
		if outputs[i] = nil; in.results[i] >= 0 {
			m.registers[in.results[i]] = value
		} else if value != nil {
			value.Release()
		}
	}
	if in.ran >= 0 {
		m.registers[in.ran] = present
	}
	if m.Aborted.Load() {
		return op.ErrAborted
	}
	return nil
}
