package kernelutil

import (
	"math"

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
		return 0, notScalar(t, what)
	}
	var one [1]int
	return AppendInts(one[:0], t)[0], nil
}

// Scalar returns the value of an input that must be a scalar. The error calls it what.
func Scalar[T tensor.Element](t *tensor.Tensor, what string) (value T, err error) {
	if t.Rank() != 0 {
		return value, notScalar(t, what)
	}
	return tensor.MustData[T](t)[0], nil
}

func notScalar(t *tensor.Tensor, what string) error {
	return errs.Invalid("%s must be a scalar, but has shape %v", what, t.Shape())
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
