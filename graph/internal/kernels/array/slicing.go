package array

import (
	"math/bits"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// cut is a part of an axis: count indices, from start, a step apart.
type cut struct{ start, step, count int }

var unknownCut = cut{start: op.UnknownInt, count: tensor.Unknown}

// maxSubscripts is how many subscripts the masks have bits for, beside an implied ellipsis.
const maxSubscripts = 31

// masks say what kind each subscript of an expression such as x[1:, ..., None, 0] is: a bit for each.
type masks struct{ begin, end, ellipsis, newAxis, shrink uint32 }

func masksOf(n *op.Node) masks {
	mask := func(name string) uint32 { return uint32(n.Int(name + "_mask")) }
	return masks{mask("begin"), mask("end"), mask("ellipsis"), mask("new_axis"), mask("shrink_axis")}
}

// subscripts are the numbers of such an expression.
type subscripts struct{ begin, end, strides []int }

// resolve appends the part of each axis of dims that the subscripts select to cuts,
// and the shape of the result to shape.
func (m masks) resolve(cuts []cut, shape, dims []int, s subscripts) ([]cut, []int, error) {
	skipped, err := m.ellipsisLength(len(dims), s)
	if err != nil {
		return nil, nil, err
	}
	for i := 0; i < len(s.strides) || len(cuts) < len(dims); i++ {
		bit := uint32(1) << i
		switch {
		case m.ellipsis&bit != 0 || i == len(s.strides):
			for _, size := range dims[len(cuts):][:skipped] {
				cuts, shape = append(cuts, cut{0, 1, size}), append(shape, size)
			}
		case m.newAxis&bit != 0:
			shape = append(shape, 1)
		case s.strides[i] == 0:
			return nil, nil, errs.Invalid("stride %d must not be 0", i)
		case m.shrink&bit != 0:
			part, err := oneIndex(dims[len(cuts)], s.begin[i], s.strides[i], len(cuts))
			if err != nil {
				return nil, nil, err
			}
			cuts = append(cuts, part)
		default:
			part := indexRange(dims[len(cuts)], s.begin[i], s.end[i], s.strides[i], m.begin&bit != 0, m.end&bit != 0)
			cuts, shape = append(cuts, part), append(shape, part.count)
		}
	}
	return cuts, shape, nil
}

// ellipsisLength returns how many axes no subscript names. Without an ellipsis, they are the last.
func (m masks) ellipsisLength(rank int, s subscripts) (int, error) {
	count := len(s.strides)
	switch {
	case len(s.begin) != count || len(s.end) != count:
		return 0, errs.Invalid("begin, end and strides must have one length, but have %d, %d and %d", len(s.begin), len(s.end), count)
	case count > maxSubscripts:
		return 0, errs.Invalid("a slice can have up to %d subscripts, but has %d", maxSubscripts, count)
	case bits.OnesCount32(m.ellipsis) > 1:
		return 0, errs.Invalid("a slice can have only one ellipsis, but ellipsis_mask is %#b", m.ellipsis)
	}
	named := count - bits.OnesCount32((m.ellipsis|m.newAxis)&(1<<count-1))
	if named > rank {
		return 0, errs.Invalid("%d subscripts are too many for a tensor of rank %d", named, rank)
	}
	return rank - named, nil
}

func oneIndex(size, index, step, axis int) (cut, error) {
	switch {
	case step < 0 && step != op.UnknownInt:
		return cut{}, errs.Invalid("the single index on axis %d needs a positive stride, but has %d", axis, step)
	case size == tensor.Unknown || index == op.UnknownInt:
		return unknownCut, nil
	case index < -size || index >= size:
		return cut{}, errs.Invalid("index %d is outside axis %d, which has size %d", index, axis, size)
	case index < 0:
		index += size
	}
	return cut{index, 1, 1}, nil
}

// indexRange returns begin:end:step as Python reads it. An open bound is the farthest one.
func indexRange(size, begin, end, step int, openBegin, openEnd bool) cut {
	if size == 0 {
		return cut{step: 1}
	}
	if size == tensor.Unknown || step == op.UnknownInt || begin == op.UnknownInt && !openBegin || end == op.UnknownInt && !openEnd {
		return unknownCut
	}
	first, last, direction := 0, size, 1
	if step < 0 {
		first, last, direction = size-1, -1, -1
	}
	bound := func(index int, open bool, farthest int) int {
		if open {
			return farthest
		}
		if index < 0 {
			index += size
		}
		return min(max(index, min(first, last)), max(first, last))
	}
	begin, end = bound(begin, openBegin, first), bound(end, openEnd, last)
	length := (end - begin) * direction
	if length <= 0 {
		return cut{step: 1}
	}
	return cut{begin, step, (length-1)/abs(step) + 1}
}
