package kernelutil

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// AppendInts appends the elements of an integer tensor of any rank. With a small
// array of the caller's to append to, it doesn't allocate.
func AppendInts[I int | int64](to []I, t *tensor.Tensor) []I {
	switch t.DType() {
	case tensor.Int32:
		return appendInts[int32](to, t)
	case tensor.Int8:
		return appendInts[int8](to, t)
	case tensor.Int16:
		return appendInts[int16](to, t)
	case tensor.Uint8:
		return appendInts[uint8](to, t)
	case tensor.Uint16:
		return appendInts[uint16](to, t)
	case tensor.Uint32:
		return appendInts[uint32](to, t)
	case tensor.Uint64:
		return appendInts[uint64](to, t)
	}
	return appendInts[int64](to, t)
}

func appendInts[T Integer, I int | int64](to []I, t *tensor.Tensor) []I {
	for _, value := range tensor.MustData[T](t) {
		to = append(to, I(value))
	}
	return to
}

// Ints returns the elements of an integer tensor of any rank.
func Ints(t *tensor.Tensor) []int { return AppendInts(make([]int, 0, t.Size()), t) }

// CheckPerAxis refuses an input that is too long to have an entry for each axis of a tensor. A kernel asks
// before it reads the entries, since the input may be any tensor, given by mistake. The error calls it what.
func CheckPerAxis(t *tensor.Tensor, what string) error {
	if t.Size() > tensor.MaxRank {
		return errs.Invalid("%s has %d entries, which is over the limit of %d axes", what, t.Size(), tensor.MaxRank)
	}
	return nil
}

// AppendPerAxis is [AppendInts] after [CheckPerAxis].
func AppendPerAxis(to []int, t *tensor.Tensor, what string) ([]int, error) {
	if err := CheckPerAxis(t, what); err != nil {
		return nil, err
	}
	return AppendInts(to, t), nil
}

// Int returns the value of an integer input that must be a scalar. The error calls it what.
func Int(t *tensor.Tensor, what string) (int, error) {
	if t.Rank() != 0 {
		return 0, CheckRank(t, 0, what)
	}
	var one [1]int
	return AppendInts(one[:0], t)[0], nil
}

// Scalar returns the value of an input that must be a scalar. The error calls it what.
func Scalar[T tensor.Element](t *tensor.Tensor, what string) (value T, err error) {
	if t.Rank() != 0 {
		return value, CheckRank(t, 0, what)
	}
	return tensor.MustData[T](t)[0], nil
}

// Count is [Int] for an input that must not be negative.
func Count(t *tensor.Tensor, what string) (int, error) {
	count, err := Int(t, what)
	if count < 0 {
		return 0, errs.Invalid("%s must not be negative, but is %d", what, count)
	}
	return count, err
}

// CheckRank refuses an input that is not a scalar, a vector or a matrix, for a rank of 0, 1 or 2. The error calls it what.
func CheckRank(t *tensor.Tensor, rank int, what string) error {
	if t.Rank() != rank {
		return errs.Invalid("%s must be a %s, but has shape %v", what, [...]string{"scalar", "vector", "matrix"}[rank], t.Shape())
	}
	return nil
}

// FloatAt returns element i of a tensor of floats, int32s or int64s, and 0 for any other type.
func FloatAt(t *tensor.Tensor, i int) float64 {
	switch t.DType() {
	case tensor.Float32:
		return float64(tensor.MustData[float32](t)[i])
	case tensor.Float64:
		return tensor.MustData[float64](t)[i]
	case tensor.Float16:
		return float64(tensor.MustData[tensor.F16](t)[i].Float32())
	case tensor.BFloat16:
		return float64(tensor.MustData[tensor.BF16](t)[i].Float32())
	case tensor.Int32:
		return float64(tensor.MustData[int32](t)[i])
	case tensor.Int64:
		return float64(tensor.MustData[int64](t)[i])
	}
	return 0
}

// AxisIn is [Axis] for an axis that a scalar input gives.
func AxisIn(t *tensor.Tensor, rank int, what string) (int, error) {
	axis, err := Int(t, what)
	if err != nil {
		return 0, err
	}
	return Axis(axis, rank)
}

// Axis returns an axis of a tensor of this rank, counting from the end if it is negative.
func Axis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, errs.Invalid("axis %d is not in [%d, %d)", axis, -rank, rank)
	}
	if axis < 0 {
		axis += rank
	}
	return axis, nil
}

// AddCounts adds two numbers of items, which are not negative. A tensor with no elements may have any number of rows.
func AddCounts(a, b int) (int, error) {
	if a > math.MaxInt-b {
		return 0, errs.Invalid("a size of %d + %d is too large to count", a, b)
	}
	return a + b, nil
}

// IntOutput sets an output of type int32 or int64 to values, which must fit the shape.
func IntOutput(c *op.Context, i int, dtype tensor.DType, shape tensor.Shape, values ...int) error {
	if dtype == tensor.Int64 {
		return setInts(op.Output[int64](c, i, shape), values)
	}
	return setInts(op.Output[int32](c, i, shape), values)
}

func setInts[T int32 | int64](to []T, values []int) error {
	for i, value := range values {
		if to[i] = T(value); int(to[i]) != value {
			return errs.Invalid("%d doesn't fit in %v", value, tensor.DTypeOf[T]())
		}
	}
	return nil
}

// OutputReshaped sets an output to a tensor's elements in another shape, without a copy.
func OutputReshaped(c *op.Context, i int, t *tensor.Tensor, shape tensor.Shape) error {
	view, err := t.Reshape(shape)
	if err == nil {
		c.SetOutput(i, view)
	}
	return err
}

// worthVectors is the fewest indices that repay a call of a vector routine.
const worthVectors = 32

var (
	widenIndices  = vector.FindCast(tensor.Int32, tensor.Int64)
	leastIndex    = vector.FindReduction("Min", tensor.Int64)
	greatestIndex = vector.FindReduction("Max", tensor.Int64)
)

// WideIndices returns the elements of a tensor of indices. They last until the
// kernel returns, and it must not change them.
func WideIndices(c *op.Context, t *tensor.Tensor) []int64 {
	if t.DType() == tensor.Int64 {
		return tensor.MustData[int64](t)
	}
	wide := TempSlice[int64](c, t.Size())
	if len(wide) < worthVectors {
		return AppendInts(wide[:0], t)
	}
	for first, end := range c.Chunks(len(wide), 1) {
		if t.DType() == tensor.Int32 {
			vector.Unary(widenIndices, wide[first:end], tensor.MustData[int32](t)[first:end])
		} else {
			AppendInts(wide[first:first], Part(t, first, end))
		}
	}
	return wide
}

// Part returns a view of a tensor's elements from first to end-1, as a vector. Like a slice expression, it panics out of range.
func Part(t *tensor.Tensor, first, end int) *tensor.Tensor {
	part, err := t.View(first, tensor.Shape{end - first})
	if err != nil {
		panic(err)
	}
	return part
}

// CheckIndices returns an error unless every index is in [0, limit). The error calls them what.
func CheckIndices(c *op.Context, indices []int64, limit int, what string) error {
	if len(indices) >= worthVectors {
		ends, all := TempSlice[int64](c, 2), vector.Matrix(indices, 0, 1, len(indices))
		leastIndex.Rows(vector.Matrix(ends, 0, 1, 1), all, 1, len(indices))
		greatestIndex.Rows(vector.Matrix(ends[1:], 0, 1, 1), all, 1, len(indices))
		if ends[0] >= 0 && ends[1] < int64(limit) {
			return nil
		}
	}
	for i, index := range indices {
		if index < 0 || index >= int64(limit) {
			return BadIndex(what, i, index, limit)
		}
	}
	return nil
}

// BadIndex returns the error for element i of some indices, which is not in [0, limit).
func BadIndex(what string, i int, index int64, limit int) error {
	return errs.Invalid("%s[%d] is %d, which is not in [0, %d)", what, i, index, limit)
}

// OutputIndices sets an output of type int32 or int64 to indices that fit in it.
func OutputIndices(c *op.Context, i int, dtype tensor.DType, shape tensor.Shape, indices []int64) {
	if dtype == tensor.Int64 {
		Copy(c, op.Output[int64](c, i, shape), indices)
		return
	}
	narrow := op.Output[int32](c, i, shape)
	for j, index := range indices {
		c.Poll()
		narrow[j] = int32(index)
	}
}
