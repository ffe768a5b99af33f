package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func selections[T tensor.Element]() []kernelutil.Row {
	const args = "(condition: bool, t: T, e: T) -> (output: T)"
	return []kernelutil.Row{
		kernelutil.RowOf[T]("Select"+args, inferSelect, kernelutil.Linear, kernelutil.Plain(selectRows[T])),
		kernelutil.RowOf[T]("SelectV2"+args, inferBroadcast, broadcastCost(1), kernelutil.Plain(selectBroadcast[T])),
	}
}

// selectRows takes a condition for the whole, for each row or for each element.
func selectRows[T tensor.Element](c *op.Context) error {
	condition, x, y := c.Inputs[0].Shape(), c.Inputs[1], c.Inputs[2]
	shape := x.Shape()
	if !shape.Equal(y.Shape()) {
		return mismatch(x, y)
	}
	if !condition.Equal(shape) && !condition.Equal(shape[:min(len(condition), len(shape), 1)]) {
		return errs.Invalid("the condition must be a scalar, or have an entry for each row or element of shape %v, but has shape %v", shape, condition)
	}
	var dims [usualRank]int
	aligned := append(dims[:0], condition...)
	for range shape[len(condition):] {
		aligned = append(aligned, 1)
	}
	return choose[T](c, shape, aligned)
}

func inferSelect(in *op.Inference) error {
	shape, err := in.Inputs[1].Shape.Merge(in.Inputs[2].Shape)
	if condition := in.Inputs[0].Shape; err == nil && len(condition.Dims) > 1 {
		shape, err = shape.Merge(condition)
	}
	in.Outputs[0].Shape = shape
	return err
}

func selectBroadcast[T tensor.Element](c *op.Context) error {
	condition, x, y := c.Inputs[0].Shape(), c.Inputs[1].Shape(), c.Inputs[2].Shape()
	var branchDims, dims [usualRank]int
	branches, ok := kernelutil.Broadcast(branchDims[:0], x, y)
	if !ok {
		return notBroadcastable(x, y)
	}
	shape, ok := kernelutil.Broadcast(dims[:0], condition, branches)
	if !ok {
		return notBroadcastable(condition, slices.Clone(branches))
	}
	return choose[T](c, shape, condition)
}

// choiceAxis is an axis of the output, with how far a step along it moves in each
// of the three inputs: 0 where that input is repeated.
type choiceAxis struct {
	size  int
	steps [3]int
}

// choose sets the output from inputs that broadcast to its shape, the condition as if it had conditionShape.
func choose[T tensor.Element](c *op.Context, shape, conditionShape tensor.Shape) error {
	left, right := c.Inputs[1], c.Inputs[2]
	condition, x, y := tensor.MustData[bool](c.Inputs[0]), tensor.MustData[T](left), tensor.MustData[T](right)
	if len(condition) == 1 {
		if chosen := either(condition[0], left, right); chosen.Shape().Equal(shape) {
			c.SetOutput(0, chosen)
			return nil
		}
	}
	z := tensor.MustData[T](c.OverwriteInput(0, left.DType(), shape, left, right))
	var buffer [usualRank]choiceAxis
	axes := mergeChoiceAxes(buffer[:0], shape, [3]tensor.Shape{conditionShape, left.Shape(), right.Shape()})
	if kernelutil.WorthSharing(len(z), 1) {
		shared := append([]choiceAxis(nil), axes...) // Keeps the buffer on the stack.
		return c.Parallel(len(z), 1, func(first, end int) { chooseRuns(shared, z, condition, x, y, first, end) })
	}
	chooseRuns(axes, z, condition, x, y, 0, len(z))
	return nil
}

// mergeChoiceAxes is [mergeBroadcastAxes] for three inputs. It gives at least one axis.
func mergeChoiceAxes(axes []choiceAxis, out tensor.Shape, inputs [3]tensor.Shape) []choiceAxis {
	strides := [3]int{1, 1, 1}
	for back := 1; back <= len(out); back++ {
		axis, last := choiceAxis{size: out[len(out)-back]}, len(axes)-1
		continues := last >= 0
		for i, input := range inputs {
			if kernelutil.SizeFromEnd(input, back) != 1 {
				axis.steps[i], strides[i] = strides[i], strides[i]*axis.size
			}
			continues = continues && axis.steps[i] == axes[last].steps[i]*axes[last].size
		}
		if continues {
			axes[last].size *= axis.size
		} else if axis.size != 1 {
			axes = append(axes, axis)
		}
	}
	if len(axes) == 0 {
		return append(axes, choiceAxis{size: 1})
	}
	return axes
}

// chooseRuns sets the elements from first to end-1, a run along the innermost axis at a time.
func chooseRuns[T any](axes []choiceAxis, z []T, condition []bool, x, y []T, first, end int) {
	inner := axes[0]
	for first < end {
		var atCondition, atX, atY int
		rest := first
		for _, axis := range axes {
			i := rest % axis.size
			atCondition, atX, atY, rest = atCondition+i*axis.steps[0], atX+i*axis.steps[1], atY+i*axis.steps[2], rest/axis.size
		}
		run := z[first:min(end, first-first%inner.size+inner.size)]
		for i := range run {
			run[i] = either(condition[atCondition], x[atX], y[atY])
			atCondition, atX, atY = atCondition+inner.steps[0], atX+inner.steps[1], atY+inner.steps[2]
		}
		first += len(run)
	}
}
