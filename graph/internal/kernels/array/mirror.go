package array

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// mirrorOps pad a tensor with reflections of its edges, or fold those back.
func mirrorOps() []op.Op {
	const signature = "(input: T, paddings: Tpaddings) -> (output: T) {Tpaddings: int32|int64 = int32, mode: REFLECT|SYMMETRIC}"
	return []op.Op{{
		Signature: "MirrorPad" + signature,
		Shape:     inferPad, Kernel: mirrorPad, Cost: padCost,
	}, {
		Signature: "MirrorPadGrad" + signature,
		Shape:     func(in *op.Inference) error { return inferMargins(in, cropped) },
		Kernel:    combining(indexed.Add, mirrorPadGrad), Cost: kernelutil.PerElement(4),
	}}
}

// mirror is how many elements at an edge its reflection leaves out: 1 or 0.
type mirror int

func mirrorOf(n *op.Node) mirror {
	if n.Str("mode") == "REFLECT" {
		return 1
	}
	return 0
}

func (skip mirror) check(dims, margins []int) error {
	for i, margin := range margins {
		if limit := dims[i/2] - int(skip); margin > limit {
			return errs.Invalid("axis %d has %d elements to mirror, but a padding of %d", i/2, limit, margin)
		}
	}
	return nil
}

func mirrorPad(n *op.Node) (op.Kernel, error) {
	skip := mirrorOf(n)
	return func(c *op.Context) error {
		input := c.Inputs[0]
		dims := input.Shape()
		shape, margins, err := readPaddings(newDims(), make([]int, 0, 2*usualRank), input, c.Inputs[1])
		if err != nil {
			return err
		}
		if err := skip.check(dims, margins); err != nil {
			return err
		}
		output := c.NewOutput(0, input.DType(), shape)
		inside := between(newAxes(), dims, shape)
		for axis, size := range dims {
			inside.carry(axis, cut{0, 1, size}, margins[2*axis])
		}
		err = inside.run(c, output, input)
		for axis := len(dims) - 1; axis >= 0 && err == nil; axis-- {
			err = skip.reflect(c, output, dims, margins, axis)
		}
		return err
	}, nil
}

// reflect fills the margins of one axis of t from within t, once those of the later axes are filled.
func (skip mirror) reflect(c *op.Context, t *tensor.Tensor, dims, margins []int, axis int) error {
	filled := whole(newAxes(), t.Shape())
	for outer, size := range dims[:axis] {
		filled.carry(outer, cut{margins[2*outer], 1, size}, margins[2*outer])
	}
	before, after := margins[2*axis], margins[2*axis+1]
	end := before + dims[axis]
	head := filled.clone(newAxes())
	head.carry(axis, cut{2*before - 1 + int(skip), -1, before}, 0)
	filled.carry(axis, cut{end - 1 - int(skip), -1, after}, end)
	return cmp.Or(head.run(c, t, t), filled.run(c, t, t))
}

func mirrorPadGrad(add update) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		skip := mirrorOf(n)
		return func(c *op.Context) error {
			t := c.Inputs[0]
			margins, err := readMargins(make([]int, 0, 2*usualRank), c.Inputs[1], t.Rank(), "paddings")
			if err != nil {
				return err
			}
			dims, err := cropped(newDims(), t.Shape(), margins)
			if err != nil {
				return err
			}
			if err = skip.check(dims, margins); err != nil {
				return err
			}
			for axis, size := range dims {
				if size < t.Shape()[axis] {
					t = skip.fold(c, add, t, axis, margins[2*axis], size)
				}
			}
			c.SetOutput(0, t)
			return nil
		}, nil
	}
}

// fold returns size indices of an axis of t, from index before, with the others added where they were mirrored from.
func (skip mirror) fold(c *op.Context, add update, t *tensor.Tensor, axis, before, size int) *tensor.Tensor {
	shape := append(newDims(), t.Shape()...)
	length := shape[axis] - size // of both margins
	shape[axis] = size
	folded := c.Temp(t.DType(), shape)
	if folded.Size() == 0 {
		return folded
	}
	shape[axis] = length
	margins := c.Temp(t.DType(), shape)
	take := func(target *tensor.Tensor, to, from, count int) error {
		m := between(newAxes(), t.Shape(), target.Shape())
		m.carry(axis, cut{from, 1, count}, to)
		return m.run(c, target, t)
	}
	err := cmp.Or(take(folded, 0, before, size), take(margins, 0, 0, before), take(margins, before, before+size, length-before))
	rows := kernelutil.TempSlice[int64](c, shape[:axis].Size()*length)
	for i := range length {
		c.Poll()
		origin := before - 1 + int(skip) - i
		if i >= before {
			origin += size - 2*int(skip)
		}
		rows[i] = int64(origin)
	}
	for i := length; i < len(rows); i++ {
		c.Poll()
		rows[i] = rows[i-length] + int64(size)
	}
	if err != nil || add(c, folded, margins, rows, shape[axis+1:].Size()) != nil {
		c.Poll()
	}
	return folded
}
