package sparse

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// ranges returns the factory of RaggedRange. Steps counts those of a range that runs its delta's way.
func ranges[T int32 | int64 | kernelutil.Float](steps func(start, limit, delta T) float64) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		splitsType := n.Type("Tsplits")
		return func(c *op.Context) error {
			rows, err := countRanges(c.Inputs)
			if err != nil {
				return err
			}
			bound := func(input, row int) T { return tensor.MustData[T](c.Inputs[input])[row*c.Inputs[input].Rank()] }
			s := splits(scratch(c, rows+1))
			for row := range rows {
				c.Poll()
				start, limit, delta, length := bound(0, row), bound(1, row), bound(2, row), 0.0
				if delta == 0 {
					return errs.Invalid("the delta of range %d must not be 0", row)
				}
				if backwards := delta > 0 && limit < start || delta < 0 && limit > start; !backwards {
					length = steps(start, limit, delta)
				}
				if math.IsNaN(length) || length+float64(s[row]) > tensor.MaxBytes {
					return errs.Invalid("the range from %v to %v by %v has too many steps", start, limit, delta)
				}
				s[row+1] = s[row] + int64(length)
			}
			values := op.Output[T](c, 1, tensor.Shape{int(s[rows])})
			for row := range rows {
				value, delta := bound(0, row), bound(2, row)
				for i := s[row]; i < s[row+1]; i++ {
					c.Poll()
					values[i] = value
					value += delta
				}
			}
			return outputSplits(c, 0, splitsType, s)
		}, nil
	}
}

// countRanges returns the length of those bounds that are vectors, or 1 if all are scalars.
func countRanges(bounds []*tensor.Tensor) (int, error) {
	rows := slices.MaxFunc(bounds, func(a, b *tensor.Tensor) int { return a.Rank() - b.Rank() }).Size()
	for _, bound := range bounds {
		if bound.Rank() > 1 || bound.Rank() == 1 && bound.Size() != rows {
			return 0, errs.Invalid("starts, limits and deltas must be scalars or vectors of one length, but have shapes %v, %v and %v",
				bounds[0].Shape(), bounds[1].Shape(), bounds[2].Shape())
		}
	}
	return rows, nil
}

func integerSteps[T int32 | int64](start, limit, delta T) float64 {
	distance, step := uint64(limit)-uint64(start), uint64(delta) // Unsigned, these can't overflow.
	if delta < 0 {
		distance, step = -distance, -step
	}
	return float64(distance/step + min(distance%step, 1))
}

func floatSteps[T kernelutil.Float](start, limit, delta T) float64 {
	return math.Ceil(math.Abs(float64((limit - start) / delta)))
}

func inferRanges(in *op.Inference) error {
	length, scalars := tensor.Unknown, 0
	for _, bound := range in.Inputs {
		if rows := bound.Shape.Dim(0); rows != tensor.Unknown {
			length = rows + 1
		} else if bound.Shape.HasRank && len(bound.Shape.Dims) == 0 {
			scalars++
		}
	}
	if scalars == len(in.Inputs) {
		length = 2
	}
	return kernelutil.SetShapes(in, tensor.Ranked(length), tensor.OfRank(1))
}

// rangesCost adds up the ranges' lengths, if they are few enough for that to matter.
func rangesCost(inputs []*tensor.Tensor) int {
	const rowCost = 32
	rows, err := countRanges(inputs)
	cost := float64(rows * rowCost)
	for row := 0; err == nil && row < rows && cost < op.ChunkCost; row++ {
		var bounds [3]float64
		for i, input := range inputs {
			bounds[i] = kernelutil.FloatAt(input, row*input.Rank())
		}
		if steps := (bounds[1] - bounds[0]) / bounds[2]; steps > 0 {
			cost += min(steps, tensor.MaxBytes)
		}
	}
	return int(cost)
}
