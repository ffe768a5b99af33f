package kernelutil

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func isHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

// Half is float16 or bfloat16.
type Half struct {
	DType   tensor.DType
	Round   func(float32) float32 // to the nearest number of the type
	Largest float32               // finite number
}

// Halves returns both types.
func Halves() [2]Half {
	return [...]Half{
		{tensor.Float16, func(f float32) float32 { return tensor.ToF16(f).Float32() }, tensor.F16(0x7bff).Float32()},
		{tensor.BFloat16, func(f float32) float32 { return tensor.ToBF16(f).Float32() }, tensor.BF16(0x7f7f).Float32()},
	}
}

// Rows turns rows for float32 into rows for h. They are for the ops in which rounding
// only the result is not enough, as where TensorFlow rounds each partial sum.
func (h Half) Rows(rows ...Row) []Row {
	for i, r := range rows {
		rows[i].DType, rows[i].Kernel, rows[i].Cost = h.DType, ViaFloat32(r.Kernel), viaFloat32Cost(r.Cost)
	}
	return rows
}

// conversionCost is about the nanoseconds that it takes to widen or round an element.
const conversionCost = 1

func viaFloat32Cost(cost CostFunc) CostFunc {
	return func(inputs []*tensor.Tensor) int { return cost(inputs) + 2*conversionCost*Linear(inputs) }
}

// ViaFloat32 returns a factory that serves float16 and bfloat16 with a float32
// kernel, by widening its inputs and rounding its outputs.
func ViaFloat32(factory Factory) Factory {
	return func(n *op.Node) (op.Kernel, error) {
		kernel, err := factory(widened(n))
		if err != nil {
			return nil, err
		}
		return func(c *op.Context) error {
			inputs, outputs := slices.Clone(c.Inputs), make([]*tensor.Tensor, c.Outputs())
			for i, input := range inputs {
				if isHalf(input.DType()) {
					inputs[i] = c.Temp(tensor.Float32, input.Shape())
					WidenAll(c, tensor.MustData[float32](inputs[i]), input)
				}
			}
			if err := (&op.Context{Env: c.Env}).Call(kernel, inputs, outputs); err != nil {
				return err
			}
			for i, output := range outputs {
				if isHalf(n.OutputTypes[i]) {
					NarrowAll(c, c.NewOutput(i, n.OutputTypes[i], output.Shape()), tensor.MustData[float32](output))
				} else {
					c.SetOutput(i, output)
				}
				output.Release()
			}
			return nil
		}, nil
	}
}

func widened(n *op.Node) *op.Node {
	wide := *n
	wide.Attrs, wide.InputTypes, wide.OutputTypes = maps.Clone(n.Attrs), slices.Clone(n.InputTypes), slices.Clone(n.OutputTypes)
	for name := range n.Attrs {
		if isHalf(n.Type(name)) {
			wide.Attrs[name] = op.Attr(tensor.Float32)
		}
	}
	for _, types := range [][]tensor.DType{wide.InputTypes, wide.OutputTypes} {
		for i, dtype := range types {
			if isHalf(dtype) {
				types[i] = tensor.Float32
			}
		}
	}
	return &wide
}

// WidenAll converts the elements of a float16 or bfloat16 tensor. It ends the kernel if the step is aborted.
func WidenAll(c *op.Context, to []float32, from *tensor.Tensor) {
	if !WorthSharing(len(to), conversionCost) {
		widen(to, from)
	} else if c.Parallel(len(to), conversionCost, func(first, end int) { widen(to[first:end], Part(from, first, end)) }) != nil {
		c.Poll()
	}
}

// NarrowAll rounds numbers into a float16 or bfloat16 tensor. It ends the kernel if the step is aborted.
func NarrowAll(c *op.Context, to *tensor.Tensor, from []float32) {
	if !WorthSharing(len(from), conversionCost) {
		Narrow(to, from)
	} else if c.Parallel(len(from), conversionCost, func(first, end int) { Narrow(Part(to, first, end), from[first:end]) }) != nil {
		c.Poll()
	}
}

func halfBits(t *tensor.Tensor) []uint16 {
	return unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(t.Bytes()))), t.Size())
}

func widen(to []float32, from *tensor.Tensor) {
	vector.Unary(vector.FindCast(from.DType(), tensor.Float32), to, halfBits(from))
}

// Narrow is [NarrowAll] on one thread, with no check for an abort.
func Narrow(to *tensor.Tensor, from []float32) {
	vector.Unary(vector.FindCast(tensor.Float32, to.DType()), halfBits(to), from)
}
