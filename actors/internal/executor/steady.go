package executor

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	// A loop that has run for so long is recorded, which costs as much as a few iterations.
	iterationsBeforeRecording = 64

	// Beside more work than this, a kernel call costs little.
	maxSteadyElements = 2048
	maxSteadyCost     = op.ChunkCost / 4
)

// isPure reports whether a node can be run again, or ahead of its turn, with no visible effect.
// A Def that is not the library's is a fault experiment's, which must see each call just once.
func isPure(n *graph.Node, library *graph.Library) bool {
	notPlain := func(dtype tensor.DType) bool { return !dtype.IsPlain() }
	return n.Def == library.Find(n.Op) && !n.Def.Proto.GetIsStateful() &&
		!slices.ContainsFunc(n.InputTypes, notPlain) && !slices.ContainsFunc(n.OutputTypes, notPlain)
}

// steadyLoop runs a pure loop for as long as its small tensors keep their shapes. Each register
// then has one tensor for good, and an element-wise node is only its arithmetic on those.
//
// An iteration changes the carried values last. So at anything but a plain iteration, be it an
// error, a new shape, an abort or the loop's end, it just stops and leaves that one to the machine.
type steadyLoop struct {
	op.Context
	registers   []*tensor.Tensor // uncounted, as feeds are, so kernels neither overwrite nor keep them
	steps       []func()         // the test's, the body's, and then the carrying
	guardFailed bool             // a step has met what the recording did not
}

// runSteadily moves a machine that is between iterations on by as many as it can.
func (l *loop) runSteadily(m *machine) {
	s := &steadyLoop{Context: op.Context{Env: m.Env}, registers: slices.Clone(m.registers)}
	if slices.Contains(s.registers[:l.invariants], nil) {
		return
	}
	for _, next := range l.next {
		if !s.pin(next.to, m.registers[next.to]) {
			return
		}
	}
	if !s.record(l.test) {
		return
	}
	if goOn, _ := predicate(s.registers[l.condition]); !goOn {
		return
	}
	tests := len(s.steps)
	if !s.record(l.body) || !s.planCarrying(l.next) {
		return
	}
	test, rest, goOn := s.steps[:tests], s.steps[tests:], &tensor.MustData[bool](s.registers[l.condition])[0]
	for count, running := 1, true; running; count++ {
		running = !s.Aborted.Load() && (count%pollEvery != 0 || yield(&s.Context)) && s.perform(test) && *goOn && s.perform(rest)
	}
	for _, next := range l.next {
		m.registers[next.to].Release()
		m.registers[next.to] = s.registers[next.to].Keep()
	}
}

func (s *steadyLoop) perform(steps []func()) bool {
	for _, step := range steps {
		if step(); s.guardFailed {
			return false
		}
	}
	return true
}

// pin gives a register a copy of a value, if that is live, small and plain.
func (s *steadyLoop) pin(register int, value *tensor.Tensor) bool {
	fits := value != nil && value.Size() <= maxSteadyElements && value.DType().IsPlain()
	if fits {
		s.registers[register] = value.Clone()
	}
	return fits
}

// record runs instructions to learn the shapes of their results, and adds a step for each.
func (s *steadyLoop) record(instructions []instruction) bool {
	for i := range instructions {
		in := &instructions[i]
		inputs, outputs := make([]*tensor.Tensor, len(in.inputs)), make([]*tensor.Tensor, len(in.results))
		for j, register := range in.inputs {
			inputs[j] = s.registers[register]
		}
		if in.costOf(inputs) > maxSteadyCost || in.call(&s.Context, inputs, outputs) != nil {
			return false
		}
		fits := true
		for j, register := range in.results {
			fits = fits && (register < 0 || s.pin(register, outputs[j]))
		}
		if releaseAll(outputs); !fits {
			return false
		}
		s.steps = append(s.steps, s.stepFor(in, inputs, outputs))
	}
	return true
}

func (s *steadyLoop) stepFor(in *instruction, inputs, outputs []*tensor.Tensor) func() {
	if in.replayer != nil && in.results[0] >= 0 {
		if replay := in.replayer(s.registers[in.results[0]], inputs); replay != nil {
			return replay
		}
	}
	return func() {
		if s.guardFailed = in.call(&s.Context, inputs, outputs) != nil; s.guardFailed {
			return
		}
		for i, register := range in.results {
			switch {
			case register < 0:
			case outputs[i].Shape().Equal(s.registers[register].Shape()):
				copy(s.registers[register].Bytes(), outputs[i].Bytes())
			default:
				s.guardFailed = true
			}
		}
		releaseAll(outputs)
	}
}

// planCarrying adds the steps that give the carried values their next ones, if those have the same shapes.
func (s *steadyLoop) planCarrying(moves []move) bool {
	copier := func(to, from []byte) func() { return func() { copy(to, from) } }
	var last []func()
	for _, next := range moves {
		to, from := s.registers[next.to], s.registers[next.from]
		if !from.Shape().Equal(to.Shape()) {
			return false
		}
		if from == to {
			continue
		}
		source := from.Bytes()
		if slices.ContainsFunc(moves, func(other move) bool { return other.to == next.from }) { // They may swap.
			source = make([]byte, len(source))
			s.steps = append(s.steps, copier(source, from.Bytes()))
		}
		last = append(last, copier(to.Bytes(), source))
	}
	s.steps = append(s.steps, last...)
	return true
}
