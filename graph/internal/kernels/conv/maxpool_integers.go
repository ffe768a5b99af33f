package conv

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// maxPoolWidened pools integers as floats that hold them exactly, for which there is a stencil.
func maxPoolWidened[T int8 | int16 | int32 | uint8 | uint16](lowest T) kernelutil.Factory {
	const worthWidening = 2048 // elements
	dtype, wide, ofFloats := tensor.DTypeOf[T](), tensor.Float32, maxPoolFloats(float32(lowest))
	if dtype == tensor.Int32 {
		wide, ofFloats = tensor.Float64, maxPoolFloats(float64(lowest))
	}
	widen, narrow := castTo(wide), castTo(dtype)
	return func(n *op.Node) (op.Kernel, error) {
		plain, plainErr := maxPool(lowest)(n)
		inVectors, err := ofFloats(n)
		return func(c *op.Context) error {
			if c.Inputs[0].Size() < worthWidening {
				return plain(c)
			}
			if err := widen.RunOn(c, c.Inputs[:1]); err != nil {
				return err
			}
			if err := c.Then(inVectors, 1); err != nil {
				return err
			}
			return c.Then(narrow.Run, 1)
		}, cmp.Or(plainErr, err)
	}
}

func castTo(dtype tensor.DType) *formula.Formula {
	return formula.New(func(x []formula.Value) []formula.Value { return []formula.Value{x[0].Cast(dtype)} })
}
