package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/array/shuffle"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// sideBySide is a tensor seen as a matrix, whose columns are those of some parts, in order.
type sideBySide struct {
	whole  *tensor.Tensor
	rows   int
	splits bool // the parts are set from the whole, rather than the whole from the parts
}

// run copies all the parts of a few rows at a time, so that each line of the whole comes to the cache once, on one thread.
func (s sideBySide) run(c *op.Context, parts []*tensor.Tensor) error {
	if s.whole.Size() == 0 {
		return nil
	}
	const fewRows = 8
	switch cost := copyCost(s.whole.Size(), s.whole.DType()); {
	case cost <= op.ChunkCost && s.rows <= fewRows && s.whole.DType().IsPlain():
		s.copyFew(parts)
		return nil
	case cost <= op.ChunkCost:
		s.copyRows(c, parts, 0, s.rows)
		return nil
	case cost/s.rows <= op.ChunkCost:
		return s.share(c, append([]*tensor.Tensor(nil), parts...), cost) // The copy lets the caller keep its own on the stack.
	}
	length, column := s.whole.Size()/s.rows, 0
	for _, part := range parts {
		width := part.Size() / s.rows
		m, target, source := move{0, column, []stride{{s.rows, width, length}, {width, 1, 1}}}, s.whole, part
		if s.splits {
			m, target, source = m.inverse(), part, s.whole
		}
		if err := m.run(c, target, source); err != nil {
			return err
		}
		column += width
	}
	return nil
}

// copyFew serves the joins and splits of a recurrent loop, whose few rows cost less to copy than to plan.
func (s sideBySide) copyFew(parts []*tensor.Tensor) {
	whole := s.whole.Bytes()
	length, column := len(whole)/s.rows, 0
	for _, part := range parts {
		own := part.Bytes()
		width := len(own) / s.rows
		for row := range s.rows {
			if there, here := whole[row*length+column:][:width], own[row*width:][:width]; s.splits {
				copy(here, there)
			} else {
				copy(there, here)
			}
		}
		column += width
	}
}

func (s sideBySide) share(c *op.Context, parts []*tensor.Tensor, cost int) error {
	return c.Parallel(s.rows, max(cost/s.rows, 1), func(first, end int) { s.copyRows(c, parts, first, end) })
}

func (s sideBySide) copyRows(c *op.Context, parts []*tensor.Tensor, first, end int) {
	const blockElements, fewestRows = 16384, 32
	l, length := loopsFor(s.whole.DType()), s.whole.Size()/s.rows
	if !s.splits && (end-first)*length >= worthShuffling {
		c.Poll()
		first += s.shuffle(parts, first, end, length)
	}
	for block := max(blockElements/length, fewestRows); first < end; first += block {
		c.Poll()
		rows, at := min(block, end-first), first*length
		for _, part := range parts {
			switch width := part.Size() / s.rows; {
			case width == 0:
			case s.splits:
				l.copy(part, s.whole, first*width, at, [3]stride{{count: 1}, {rows, length, width}, {width, 1, 1}})
				at += width
			default:
				l.copy(s.whole, part, at, first*width, [3]stride{{count: 1}, {rows, width, length}, {width, 1, 1}})
				at += width
			}
		}
	}
}

// shuffle joins the first of some rows, if they are short enough to go several to a vector. It returns how many.
func (s sideBySide) shuffle(parts []*tensor.Tensor, first, end, length int) int {
	dtype := s.whole.DType()
	if !dtype.IsPlain() || max(len(parts), length) > shuffle.MaxSources {
		return 0
	}
	sources := make([]shuffle.Source, 0, shuffle.MaxSources)
	for _, part := range parts {
		width := part.Size() / s.rows
		sources = append(sources, shuffle.Source{Data: part.Bytes(), Columns: width, Row: width, Step: 1})
	}
	var plan shuffle.Plan
	if !plan.Prepare(dtype.Size(), sources...) {
		return 0
	}
	return plan.Run(s.whole.Bytes()[first*length*dtype.Size():end*length*dtype.Size()], first, 0)
}
