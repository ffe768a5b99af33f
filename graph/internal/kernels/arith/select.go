package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func selections() []*entry {
	const args = "(condition: bool, t: T, e: T) -> (output: T)"
	return []*entry{
		{signature: "Select" + args, types: anyType, shape: inferSelect, compute: selectRows, shortcut: chooseWhole},
		{signature: "SelectV2" + args, types: anyType, shortcut: chooseWhole, compute: func(_ *op.Node, x []value) value {
			return x[0].Apply("Select", x[1:]...)
		}},
	}
}

// chooseWhole spares a copy if the condition is a scalar.
func chooseWhole(c *op.Context) (bool, error) {
	condition, x, y := c.Inputs[0], c.Inputs[1], c.Inputs[2]
	isWhole := condition.Rank() == 0 && x.Shape().Equal(y.Shape())
	if isWhole {
		c.SetOutput(0, either(tensor.MustData[bool](condition)[0], x, y))
	}
	return isWhole, nil
}

// selectRows takes a condition for the whole, for each row or for each element.
func selectRows(_ *op.Node, x []value) value {
	condition, shape := x[0].Shape, x[1].Shape
	if !shape.Equal(x[2].Shape) {
		formula.Check(mismatch(shape, x[2].Shape))
	}
	if !condition.Equal(shape) && !condition.Equal(shape[:min(len(condition), len(shape), 1)]) {
		formula.Check(errs.Invalid("the condition must be a scalar, or have an entry for each row or element of shape %v, but has shape %v", shape, condition))
	}
	aligned := slices.Repeat([]int{1}, len(shape))
	copy(aligned, condition)
	return x[0].Reshape(aligned...).Apply("Select", x[1:]...)
}

func either[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}

func inferSelect(in *op.Inference) error {
	shape, err := in.Inputs[1].Shape.Merge(in.Inputs[2].Shape)
	if condition := in.Inputs[0].Shape; err == nil && len(condition.Dims) > 1 {
		shape, err = shape.Merge(condition)
	}
	in.Outputs[0].Shape = shape
	return err
}
