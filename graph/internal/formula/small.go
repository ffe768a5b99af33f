package formula

import (
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// smallStep is a function in a pass of one block. With so little arithmetic,
// it matters that nothing is left to work out, and that many steps fit in the cache.
type smallStep struct {
	function   *vector.Function
	rows, cols int32
	hasW       bool
	z, x, y, w smallOperand
}

type smallOperand struct{ buffer, offset, row, step int32 }

// simplify makes small steps of a pass's, if it can.
func (p *pass) simplify() {
	if p.size > p.block || p.tiles() > 1 || len(p.outer) > 0 || slices.ContainsFunc(p.steps, func(s step) bool { return s.function == nil }) {
		return
	}
	shrink := func(o operand) smallOperand {
		return smallOperand{int32(o.buffer), int32(o.offset), int32(o.row + p.cols*o.rowPerColumn), int32(o.step)}
	}
	for _, s := range p.steps {
		rows, cols := p.extent(&s, p.rows, p.cols)
		p.small = append(p.small, smallStep{s.function, int32(rows), int32(cols), s.arity > 2, shrink(s.z), shrink(s.x), shrink(s.y), shrink(s.w)})
	}
	p.steps = nil
}

// find sets each field by itself, since a copy of the whole would have to wait for the stores that had just made it.
func (o *smallOperand) find(to *vector.Operand, buffers []unsafe.Pointer) {
	to.Data, to.Row, to.Step = unsafe.Add(buffers[o.buffer], o.offset), int(o.row), int(o.step)
}

func runSmall(steps []smallStep, buffers []unsafe.Pointer) error {
	var a vector.Args
	for i := range steps {
		s := &steps[i]
		s.z.find(&a.Z, buffers)
		s.x.find(&a.X, buffers)
		s.y.find(&a.Y, buffers)
		if a.Rows, a.Cols = int(s.rows), int(s.cols); s.hasW {
			s.w.find(&a.W, buffers)
		}
		if err := s.function.Call(&a); err != nil {
			return err
		}
	}
	return nil
}

// Replay is an [op.Replayer].
func (f *Formula) Replay(output *tensor.Tensor, inputs []*tensor.Tensor) func() {
	p, err := f.planFor(inputs, nil)
	if err != nil || len(p.read) > 0 || p.outputs[0].isView || !output.DType().IsPlain() || len(p.passes) != 1 {
		return nil
	}
	steps := p.passes[0].small
	if steps == nil || slices.ContainsFunc(steps, func(s smallStep) bool { return s.function.CanFail() }) {
		return nil
	}
	buffers := append(appendAddresses(nil, inputs), address(output))
	for _, b := range p.buffers[1:] {
		if b.constant == nil { // It is empty, or another pass would have made it.
			return nil
		}
		buffers = append(buffers, address(b.constant))
	}
	buffers = append(buffers, new(scratch).start(p.passes[0].scratch))
	calls := make([]vector.Args, len(steps))
	for i, s := range steps {
		a := &calls[i]
		for j, to := range []*vector.Operand{&a.Z, &a.X, &a.Y, &a.W} {
			[]*smallOperand{&s.z, &s.x, &s.y, &s.w}[j].find(to, buffers)
		}
		a.Rows, a.Cols = int(s.rows), int(s.cols)
	}
	if f, a := steps[0].function, &calls[0]; len(steps) == 1 {
		return func() { _ = f.Call(a) }
	}
	return func() {
		for i := range calls {
			_ = steps[i].function.Call(&calls[i])
		}
	}
}
