package order

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// extremes returns ArgMax and ArgMin for a dtype whose elements can be read as T.
func extremes[T kernelutil.Real](dtype tensor.DType, elements func(*tensor.Tensor) []T) []kernelutil.Row {
	const args = "(input: T, dimension: Tidx) -> (output: output_type) "
	row := func(name, attrs string, e extreme[T]) kernelutil.Row {
		r := kernelutil.RowOf[T](name+args+attrs, inferExtreme, kernelutil.Linear, func(n *op.Node) (op.Kernel, error) {
			outputType := n.Type("output_type")
			return func(c *op.Context) error { return e.run(c, elements(c.Inputs[0]), outputType) }, nil
		})
		r.DType = dtype
		return r
	}
	least, greatest := kernelutil.Extremes[T]()
	return []kernelutil.Row{
		row("ArgMax", "{Tidx: int16|int32|int64 = int32, output_type: int16|uint16|int32|int64 = int64}", extreme[T]{true, least}),
		row("ArgMin", "{Tidx: int32|int64 = int32, output_type: int32|int64 = int64}", extreme[T]{false, greatest}),
	}
}

// extreme finds the first of the largest or smallest elements along an axis. It passes over NaN.
type extreme[T kernelutil.Real] struct {
	largest bool
	worst   T
}

func (e extreme[T]) beats(a, b T) bool { return e.largest && a > b || !e.largest && a < b }

func (e extreme[T]) run(c *op.Context, x []T, outputType tensor.DType) error {
	shape := c.Inputs[0].Shape()
	axis, err := kernelutil.AxisIn(c.Inputs[1], len(shape), "dimension")
	if err != nil {
		return err
	}
	length, stride := shape[axis], shape[axis+1:].Size()
	if length == 0 {
		return errs.Invalid("axis %d of shape %v is empty, so it has no minimum or maximum", axis, shape)
	}
	if err := checkPositions(outputType, length-1); err != nil {
		return err
	}
	var dims [usualRank]int
	positions := c.Temp(tensor.Int64, append(append(dims[:0], shape[:axis]...), shape[axis+1:]...))
	out := tensor.MustData[int64](positions)
	if !kernelutil.WorthSharing(len(x), 1) {
		e.find(c, out, x, length, stride, 0, len(out))
	} else if err := e.share(c, out, x, length, stride); err != nil {
		return err
	}
	outputPositions(c, 0, outputType, positions)
	return nil
}

// lanes is how many neighboring outputs are worked out together when the axis is not the last.
const lanes = 64

func (e extreme[T]) share(c *op.Context, out []int64, x []T, length, stride int) error {
	grain := min(stride, lanes)
	return c.Parallel((len(out)+grain-1)/grain, grain*length, func(first, end int) {
		e.find(c, out, x, length, stride, first*grain, min(end*grain, len(out)))
	})
}

// find sets the outputs from first to end-1. A step along the axis moves by stride.
func (e extreme[T]) find(c *op.Context, out []int64, x []T, length, stride, first, end int) {
	if stride == 1 {
		for i := first; i < end; i++ {
			out[i] = e.inRow(c, x[i*length:][:length])
		}
		return
	}
	for first < end {
		column := first % stride
		width := min(end-first, stride-column, lanes)
		e.inColumns(c, out[first:first+width], x[(first-column)*length+column:], length, stride)
		first += width
	}
}

func (e extreme[T]) inRow(c *op.Context, row []T) int64 {
	best, at := e.worst, 0
	for first := 0; first < len(row); first += op.ChunkCost {
		c.Poll()
		for i, value := range row[first:min(first+op.ChunkCost, len(row))] {
			if e.beats(value, best) {
				best, at = value, first+i
			}
		}
	}
	return int64(at)
}

func (e extreme[T]) inColumns(c *op.Context, out []int64, x []T, length, stride int) {
	var buffer [lanes]T
	best := buffer[:len(out)]
	kernelutil.SetAll(best, e.worst)
	clear(out)
	for i := range length {
		c.Poll()
		for j, value := range x[i*stride:][:len(out)] {
			if e.beats(value, best[j]) {
				best[j], out[j] = value, int64(i)
			}
		}
	}
}

func inferExtreme(in *op.Inference) error {
	input := in.Inputs[0].Shape
	if !input.HasRank {
		return nil
	}
	axis, known := in.Inputs[1].Int()
	if !known {
		return kernelutil.SetShapes(in, tensor.OfRank(max(len(input.Dims)-1, 0)))
	}
	axis, err := kernelutil.Axis(axis, len(input.Dims))
	if err == nil {
		in.Outputs[0].Shape = tensor.Ranked(slices.Concat(input.Dims[:axis], input.Dims[axis+1:])...)
	}
	return err
}
