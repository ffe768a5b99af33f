package array

import (
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// stride is one loop of a [move]: count steps, each of so many elements in the
// source and in the target. A step may be negative, or in the source 0.
type stride struct{ count, from, to int }

// move is a nest of loops, outermost first, that copies one element in its body.
// From and to are where it starts. It writes no element twice. Its methods may
// reuse its axes, so a move runs once.
type move struct {
	from, to int
	axes     []stride
}

// whole returns the move that copies a tensor of this shape as it is. It keeps its axes in room.
func whole(room []stride, shape tensor.Shape) move {
	for _, size := range shape {
		room = append(room, stride{count: size})
	}
	step := 1
	for i := len(room) - 1; i >= 0; i-- {
		room[i].from, room[i].to = step, step
		step *= room[i].count
	}
	return move{axes: room}
}

// between is [whole] for a target of the same rank but other sizes.
func between(room []stride, source, target tensor.Shape) move {
	m, step := whole(room, source), 1
	for i := len(target) - 1; i >= 0; i-- {
		m.axes[i].to = step
		step *= target[i]
	}
	return m
}

// clone returns the same move with its axes in room, to be changed or run on its own.
func (m move) clone(room []stride) move { return move{m.from, m.to, append(room, m.axes...)} }

// narrow makes m read only a part of one axis.
func (m *move) narrow(axis int, part cut) {
	a := &m.axes[axis]
	m.from += part.start * a.from
	a.count, a.from = part.count, a.from*part.step
}

// carry is [move.narrow], and makes m write that part from index start of the axis.
func (m *move) carry(axis int, part cut, start int) {
	m.to += start * m.axes[axis].to
	m.narrow(axis, part)
}

// pack makes m write consecutive elements, and returns how many.
func (m move) pack() int {
	step := 1
	for i := len(m.axes) - 1; i >= 0; i-- {
		m.axes[i].to = step
		step *= m.axes[i].count
	}
	return step
}

// inverse returns the move that puts back what m takes.
func (m move) inverse() move {
	for i, a := range m.axes {
		m.axes[i] = stride{a.count, a.to, a.from}
	}
	m.from, m.to = m.to, m.from
	return m
}

// merged drops the loops that run once, and joins those that continue one another.
func merged(axes []stride) []stride {
	kept := 0
	for _, a := range axes {
		switch {
		case a.count == 1:
		case kept > 0 && axes[kept-1].from == a.count*a.from && axes[kept-1].to == a.count*a.to:
			axes[kept-1] = stride{axes[kept-1].count * a.count, a.from, a.to}
		default:
			axes[kept] = a
			kept++
		}
	}
	return axes[:kept]
}

// output sets the output to the elements that m reads, in the order that it reads
// them. If they are consecutive it is a view.
func (m move) output(c *op.Context, shape tensor.Shape, source *tensor.Tensor) error {
	if m.pack() == 0 {
		c.NewOutput(0, source.DType(), shape)
		return nil
	}
	m.axes = merged(m.axes)
	if len(m.axes) == 0 || len(m.axes) == 1 && m.axes[0].from == 1 {
		return outputView(c, 0, shape, source, m.from)
	}
	return m.run(c, c.NewOutput(0, source.DType(), shape), source)
}

// smallView is the most bytes that are copied rather than viewed. A view's header
// is garbage to collect, while a copy comes from the pool, header and all.
const smallView = 1024

// outputView sets an output to consecutive elements of source.
func outputView(c *op.Context, i int, shape tensor.Shape, source *tensor.Tensor, offset int) error {
	if shape.Equal(source.Shape()) {
		c.SetOutput(i, source)
		return nil
	}
	if dtype, size := source.DType(), shape.Size(); size*dtype.Size() <= smallView && dtype.IsPlain() {
		copy(c.NewOutput(i, dtype, shape).Bytes(), source.Bytes()[offset*dtype.Size():])
		return nil
	}
	view, err := source.View(offset, shape)
	if err == nil {
		c.SetOutput(i, view)
	}
	return err
}

// outputCopy sets the output to an input's value, in memory that the kernel may go on to change.
func outputCopy(c *op.Context, input *tensor.Tensor) *tensor.Tensor {
	output := c.OverwriteInput(0, input.DType(), input.Shape(), input)
	if output != input && (move{axes: []stride{{input.Size(), 1, 1}}}).run(c, output, input) != nil {
		c.Poll()
	}
	return output
}

// run copies from source to target, which have one dtype and don't overlap.
func (m move) run(c *op.Context, target, source *tensor.Tensor) error {
	c.Poll() // A kernel may run any number of small moves.
	size := 1
	for _, a := range m.axes {
		size *= a.count
	}
	if size == 0 {
		return nil
	}
	m.axes = merged(m.axes)
	pairUnitSteps(m.axes)
	if cost := copyCost(size, source.DType()); cost > op.ChunkCost {
		return move{m.from, m.to, append([]stride(nil), m.axes...)}.share(c, target, source, cost)
	}
	m.walk(target, source)
	return nil
}

// pairUnitSteps moves the loop that reads consecutive elements next to the
// innermost, which writes them, so that the two can be tiled together.
func pairUnitSteps(axes []stride) {
	last := len(axes) - 1
	if last < 2 || abs(axes[last].from) <= 1 {
		return
	}
	for i := range last - 1 {
		if axes[i].from == 1 {
			axes[i], axes[i+1] = axes[i+1], axes[i]
		}
	}
}

// share divides one loop among threads: the outermost that is long enough, or else the longest.
func (m move) share(c *op.Context, target, source *tensor.Tensor, cost int) error {
	const plenty = 16
	axis := 0
	for i, a := range m.axes {
		if min(a.count/a.grain(), plenty) > m.axes[axis].count/m.axes[axis].grain() {
			axis = i
		}
	}
	a := m.axes[axis]
	grain := a.grain()
	grains := (a.count + grain - 1) / grain
	return c.Parallel(grains, cost/grains, func(first, end int) {
		first, end = first*grain, min(end*grain, a.count)
		part := move{m.from + first*a.from, m.to + first*a.to, append(newAxes(), m.axes...)}
		part.axes[axis].count = end - first
		if cost/grains < maxPartCost {
			part.walk(target, source)
		} else if part.run(c, target, source) != nil {
			c.Poll()
		}
	})
}

// maxPartCost is the cost of a part that is divided again, so that an abort is noticed. A move that costs so much has a loop to divide.
const maxPartCost = 256 * op.ChunkCost

// grain is how many steps stay on one thread, so that threads don't split cache lines.
func (a stride) grain() int {
	if abs(a.from) == 1 || abs(a.to) == 1 {
		return tileSide
	}
	return 1
}

// walk runs the outer loops, and leaves the innermost to [loops].
func (m move) walk(target, source *tensor.Tensor) {
	inner := [3]stride{{count: 1}, {count: 1}, {1, 1, 1}}
	if len(m.axes) > len(inner) {
		a := m.axes[0]
		for i := range a.count {
			move{m.from + i*a.from, m.to + i*a.to, m.axes[1:]}.walk(target, source)
		}
		return
	}
	copy(inner[len(inner)-len(m.axes):], m.axes)
	loopsFor(source.DType()).copy(target, source, m.to, m.from, inner)
}

// copyCost is about how many nanoseconds it takes to copy so many elements.
func copyCost(elements int, dtype tensor.DType) int {
	const bytesPerNanosecond = 8
	return min(elements, tensor.MaxBytes) * dtype.Size() / bytesPerNanosecond
}

// copiesInputs is the cost of an op that copies no more than its inputs.
func copiesInputs(inputs []*tensor.Tensor) int {
	cost := 0
	for _, input := range inputs {
		cost += copyCost(input.Size(), input.DType())
	}
	return cost
}

func abs(n int) int { return max(n, -n) }
