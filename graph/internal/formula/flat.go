package formula

import (
	"sync/atomic"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// FlatShape returns the shape of one or two inputs, if both have it or one is a scalar.
func FlatShape(inputs []*tensor.Tensor) (shape tensor.Shape, ok bool) {
	x, y := inputs[0].Shape(), inputs[len(inputs)-1].Shape()
	if len(x) == 0 {
		return y, true
	}
	return x, len(y) == 0 || x.Equal(y)
}

// RunFlat applies one function to inputs that have a [FlatShape]. Most nodes are so simple, and need no plan.
func RunFlat(c *op.Context, f *vector.Function, shape tensor.Shape) error {
	reusable := c.Inputs
	if !f.MayOverwrite() {
		reusable = nil
	}
	return Map(c, f, c.OverwriteInput(0, f.Out, shape, reusable...), c.Inputs...)
}

// Map sets an output from a function of one or two inputs, each of which has its size or one element.
func Map(c *op.Context, f *vector.Function, output *tensor.Tensor, inputs ...*tensor.Tensor) error {
	var a vector.Args
	a.Z.Data, a.Z.Step, a.Rows, a.Cols = address(output), f.Out.Size(), 1, output.Size()
	a.X.Data, a.X.Step = address(inputs[0]), f.In[0].Size()
	if len(inputs) > 1 {
		if a.Y.Data, a.Y.Step = address(inputs[1]), f.In[1].Size(); inputs[0].Size() < a.Cols {
			a.X.Step = 0
		} else if inputs[1].Size() < a.Cols {
			a.Y.Step = 0
		}
	}
	switch {
	case a.Cols == 0:
		return nil
	case kernelutil.WorthSharing(a.Cols, CostOf(f)):
		return shareFlat(c, f, a)
	}
	return f.Call(&a)
}

// CostOf returns the nanoseconds that a function takes for an element.
func CostOf(f *vector.Function) int { return max(f.Operations/vector.OperationsPerNanosecond, 1) }

func shareFlat(c *op.Context, f *vector.Function, whole vector.Args) error {
	var failure atomic.Pointer[error]
	size := evenParts(whole.Cols, (whole.Cols*CostOf(f)/op.ChunkCost|1)+1)
	aborted := c.Each(ceilDiv(whole.Cols, size), func(_, i int) {
		a := whole
		for _, o := range [...]*vector.Operand{&a.Z, &a.X, &a.Y} {
			o.Data = unsafe.Add(o.Data, i*size*o.Step)
		}
		a.Cols = min(size, a.Cols-i*size)
		if err := f.Call(&a); err != nil {
			failure.Store(new(err))
		}
	})
	if err := failure.Load(); err != nil {
		return *err
	}
	return aborted
}
