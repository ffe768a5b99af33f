package arith

import (
	"cmp"
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func rangeOp[T kernelutil.Real](kernel op.Kernel) kernelutil.Row {
	const signature = "Range(start: Tidx, limit: Tidx, delta: Tidx) -> (output: Tidx) {Tidx: type = int32}"
	r := kernelutil.RowOf[T](signature, inferRange, rangeCost, kernelutil.Plain(kernel))
	r.Attr = "Tidx"
	return r
}

func rangeKernel[T kernelutil.Real](c *op.Context) error {
	start, delta, length, err := readRange(c.Inputs, unrounded[T])
	if err != nil {
		return err
	}
	return fillSteps(c, op.Output[T](c, 0, tensor.Shape{length}), start, delta)
}

func fillSteps[T kernelutil.Real](c *op.Context, out []T, start, delta T) error {
	if kernelutil.WorthSharing(len(out), 1) {
		return c.Parallel(len(out), 1, func(first, end int) { countUp(out[first:end], first, start, delta) })
	}
	countUp(out, 0, start, delta)
	return nil
}

// countUp rounds each float once, as TensorFlow's fused multiply-add does.
func countUp[T kernelutil.Real](out []T, first int, start, delta T) {
	switch dtype := tensor.DTypeOf[T](); {
	case len(out) > 2*firstSteps && dtype != tensor.Float32 && dtype != tensor.Float64:
		countUp(out[:firstSteps], first, start, delta)
		repeatSteps(out, delta)
	case start == 0 || dtype != tensor.Float32 && dtype != tensor.Float64:
		for i := range out {
			out[i] = start + T(first+i)*delta
		}
	case dtype == tensor.Float32 && first+len(out) <= 1<<24: // The index is exact in float32, and the product in float64.
		from, step := float64(start), float64(delta)
		for i := range out {
			out[i] = T(from + float64(first+i)*step)
		}
	default:
		from, step := float64(start), float64(delta)
		for i := range out {
			out[i] = T(math.FMA(float64(T(first+i)), step, from))
		}
	}
}

// firstSteps is how many integers of a long range are computed singly.
const firstSteps = 256

// repeatSteps extends a range of integers from its first steps, by adding to copies of its start.
func repeatSteps[T kernelutil.Real](out []T, delta T) {
	const cached = 2048
	add, offset := vector.Find("Add", tensor.DTypeOf[T]()), make([]T, 1)
	for done := firstSteps; done < len(out); {
		n := min(done, cached, len(out)-done)
		offset[0] = T(done) * delta
		vector.Binary(add, out[done:][:n], out[:n], offset)
		done += n
	}
}

func unrounded[T kernelutil.Real](a T) T { return a }

// readRange takes the rounding of a narrower type that T stands for.
func readRange[T kernelutil.Real](inputs []*tensor.Tensor, round func(T) T) (start, delta T, length int, err error) {
	var values [3]T
	for i, name := range [...]string{"start", "limit", "delta"} {
		if inputs[i].Rank() > 1 || inputs[i].Size() != 1 { // Old graphs give vectors of one.
			return 0, 0, 0, errs.Invalid("%s must be a scalar, but has shape %v", name, inputs[i].Shape())
		}
		values[i] = tensor.MustData[T](inputs[i])[0]
	}
	length, err = rangeLength(values[0], values[1], values[2], round)
	return values[0], values[2], length, err
}

func rangeLength[T kernelutil.Real](start, limit, delta T, round func(T) T) (int, error) {
	if leads := delta > 0 && start <= limit || delta < 0 && start >= limit; !leads {
		return 0, errs.Invalid("steps of %v don't lead from %v to %v", delta, start, limit)
	}
	length := uint64(math.MaxUint64)
	switch any(delta).(type) {
	case float32, float64:
		if steps := math.Ceil(float64(round(round(limit-start) / delta))); steps < math.MaxInt {
			length = uint64(steps)
		}
	default:
		span, step := uint64(limit)-uint64(start), uint64(delta) // The span may not fit in T.
		if delta < 0 {
			span, step = -span, -step
		}
		length = span/step + min(span%step, 1)
	}
	if length > math.MaxInt {
		return 0, errs.Invalid("there are too many steps of %v from %v to %v", delta, start, limit)
	}
	return int(length), nil
}

// knownLength returns the length of a range of one of the usual types, or else Unknown.
func knownLength(inputs []*tensor.Tensor) (length int, err error) {
	switch inputs[0].DType() {
	case tensor.Int32:
		_, _, length, err = readRange(inputs, unrounded[int32])
	case tensor.Int64:
		_, _, length, err = readRange(inputs, unrounded[int64])
	case tensor.Float32:
		_, _, length, err = readRange(inputs, unrounded[float32])
	case tensor.Float64:
		_, _, length, err = readRange(inputs, unrounded[float64])
	default:
		length = tensor.Unknown
	}
	return length, err
}

func rangeCost(inputs []*tensor.Tensor) int {
	length, _ := knownLength(inputs) // A range that is refused has length 0.
	if length == tensor.Unknown {
		return op.ChunkCost
	}
	return min(length, tensor.MaxBytes)
}

func inferRange(in *op.Inference) error {
	in.Outputs[0].Shape = tensor.OfRank(1)
	values := make([]*tensor.Tensor, len(in.Inputs))
	for i, input := range in.Inputs {
		values[i] = input.Value
		if value, ok := input.Int(); ok {
			values[i] = tensor.Scalar(int64(value))
		}
		if values[i] == nil || values[i].DType() != values[0].DType() {
			return nil
		}
	}
	length, err := knownLength(values)
	if err == nil {
		in.Outputs[0].Shape = tensor.Ranked(length)
	}
	return err
}

func linSpaceOp[T kernelutil.Float]() kernelutil.Row {
	const signature = "LinSpace(start: T, stop: T, num: Tidx) -> (output: T) {Tidx: int32|int64 = int32}"
	return kernelutil.RowOf[T](signature, inferLinSpace, linSpaceCost, kernelutil.Plain(linSpace[T]))
}

func linSpace[T kernelutil.Float](c *op.Context) error {
	start, startErr := kernelutil.Scalar[T](c.Inputs[0], "start")
	stop, stopErr := kernelutil.Scalar[T](c.Inputs[1], "stop")
	count, countErr := kernelutil.Int(c.Inputs[2], "num")
	if err := cmp.Or(startErr, stopErr, countErr); err != nil {
		return err
	}
	if count <= 0 {
		return errs.Invalid("num must be positive, but is %d", count)
	}
	out := op.Output[T](c, 0, tensor.Shape{count})
	err := fillSteps(c, out, start, (stop-start)/T(count-1))
	out[count-1] = stop
	out[0] = start
	return err
}

func linSpaceCost(inputs []*tensor.Tensor) int {
	count, _ := kernelutil.Int(inputs[2], "num") // One that is refused reads as 0.
	return kernelutil.Product(count)
}

func inferLinSpace(in *op.Inference) error {
	in.Outputs[0].Shape = tensor.OfRank(1)
	if count, ok := in.Inputs[2].Int(); ok && count > 0 {
		in.Outputs[0].Shape = tensor.Ranked(count)
	}
	return nil
}
