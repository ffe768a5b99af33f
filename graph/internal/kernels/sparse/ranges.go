package sparse

import (
	"cmp"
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
			r := rangeList[T]{boundOf[T](c.Inputs[0]), boundOf[T](c.Inputs[1]), boundOf[T](c.Inputs[2]), scratch(c, rows+1)}
			if err := r.measure(c, steps); err != nil {
				return err
			}
			values := op.Output[T](c, 1, tensor.Shape{int(r.splits[rows])})
			err = c.Parallel(rows, 16+len(values)/max(rows, 1), func(first, end int) { r.fill(c, values, first, end) })
			return cmp.Or(err, outputSplits(c, 0, splitsType, r.splits))
		}, nil
	}
}

// rangeList is some ranges, and where each lies among the values of all.
type rangeList[T kernelutil.Real] struct {
	starts, limits, deltas bound[T]
	splits                 splits
}

// measure sets the splits.
func (r *rangeList[T]) measure(c *op.Context, steps func(start, limit, delta T) float64) error {
	total := int64(0)
	for row := range r.splits.rows() {
		c.Poll()
		start, limit, delta, length := r.starts.at(row), r.limits.at(row), r.deltas.at(row), 0.0
		if delta == 0 {
			return errs.Invalid("the delta of range %d must not be 0", row)
		}
		if backwards := delta > 0 && limit < start || delta < 0 && limit > start; !backwards {
			length = steps(start, limit, delta)
		}
		if math.IsNaN(length) || length+float64(total) > tensor.MaxBytes {
			return errs.Invalid("the range from %v to %v by %v has too many steps", start, limit, delta)
		}
		total += int64(length)
		r.splits[row+1] = total
	}
	return nil
}

// fill writes some rows. It adds delta for each step, since TensorFlow rounds floats so.
func (r *rangeList[T]) fill(c *op.Context, values []T, first, end int) {
	for row := first; row < end; row++ {
		value, delta := r.starts.at(row), r.deltas.at(row)
		for rest := values[r.splits[row]:r.splits[row+1]]; len(rest) > 0; {
			c.Poll()
			piece := rest[:min(len(rest), op.ChunkCost)]
			for i := range piece {
				piece[i] = value
				value += delta
			}
			rest = rest[len(piece):]
		}
	}
}

// bound is the starts, limits or deltas of some ranges. A single one serves all.
type bound[T kernelutil.Real] []T

func boundOf[T kernelutil.Real](t *tensor.Tensor) bound[T] { return tensor.MustData[T](t) }

func (b bound[T]) at(row int) T { return b[min(row, len(b)-1)] }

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
	if step == 1 {
		return float64(distance)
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
