package order

import (
	"slices"
	"unsafe"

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
	return []kernelutil.Row{
		row("ArgMax", "{Tidx: int16|int32|int64 = int32, output_type: int16|uint16|int32|int64 = int64}", newExtreme[T](true)),
		row("ArgMin", "{Tidx: int32|int64 = int32, output_type: int32|int64 = int64}", newExtreme[T](false)),
	}
}

// extreme finds the first of the largest or smallest elements along an axis. It passes over NaN.
type extreme[T kernelutil.Real] struct {
	largest       bool
	worst         T
	rows, columns int    // routines
	flip          uint64 // see [call]
}

func newExtreme[T kernelutil.Real](largest bool) extreme[T] {
	least, greatest := kernelutil.Extremes[T]()
	size := tensor.DTypeOf[T]().Size()
	routines := [...][2]int{1: {rowsUint8, columnsUint8}, 2: {rowsUint16, columnsUint16}, 4: {rowsInt32, columnsInt32}, 8: {rowsInt64, columnsInt64}}[size]
	sign := uint64(1) << (8*size - 1)
	flip, reverse := uint64(0), sign|(sign-1)
	switch {
	case isFloat[T]():
		routines, reverse = [...][2]int{4: {rowsFloat32, columnsFloat32}, 8: {rowsFloat64, columnsFloat64}}[size], sign
	case (least < 0) != (size >= 4):
		flip = sign
	}
	if largest {
		return extreme[T]{true, least, routines[0], routines[1], flip}
	}
	return extreme[T]{false, greatest, routines[0], routines[1], flip ^ reverse}
}

func isFloat[T kernelutil.Real]() bool { return T(1)/2 != 0 }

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

const (
	// batchSize is the most outputs that one call of a routine works out.
	batchSize = 128
	// pieceLength is the most steps along the axis in one call.
	pieceLength = 1 << 14
)

func (e extreme[T]) share(c *op.Context, out []int64, x []T, length, stride int) error {
	const elementsPerNanosecond = 4
	grain := min(stride, batchSize)
	return c.Parallel((len(out)+grain-1)/grain, 1+grain*length/elementsPerNanosecond, func(first, end int) {
		e.find(c, out, x, length, stride, first*grain, min(end*grain, len(out)))
	})
}

// find sets the outputs from first to end-1. A step along the axis moves by stride.
func (e extreme[T]) find(c *op.Context, out []int64, x []T, length, stride, first, end int) {
	for first < end {
		column, count, apart := first%stride, min(end-first, batchSize), length
		if stride > 1 {
			count, apart = min(count, stride-column), 1
		}
		e.findBatch(c, out[first:first+count], x[(first-column)*length+column:], length, stride, apart)
		first += count
	}
}

// findBatch sets some outputs, whose first elements are so far apart.
func (e extreme[T]) findBatch(c *op.Context, out []int64, x []T, length, stride, apart int) {
	var found [batchSize]int32
	routine, size := e.columns, int(unsafe.Sizeof(x[0]))
	if stride == 1 {
		routine = e.rows
	}
	_ = x[(len(out)-1)*apart+(length-1)*stride]
	for first := 0; first < length; first += pieceLength {
		c.Poll()
		run(path, routine, &call{
			x: unsafe.Pointer(&x[first*stride]), found: &found[0], flip: e.flip,
			count: len(out), length: min(pieceLength, length-first), rowSize: max(stride, apart) * size,
		})
		for i, at := range found[:len(out)] {
			if place := int64(first) + int64(at); first == 0 || e.replaces(x[i*apart+int(place)*stride], x[i*apart+int(out[i])*stride]) {
				out[i] = place
			}
		}
	}
}

// replaces reports whether a later element is better than an earlier one, which may be NaN.
func (e extreme[T]) replaces(later, earlier T) bool {
	return e.beats(later, earlier) || e.beats(later, e.worst) && !e.beats(earlier, e.worst)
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
