// Package state holds the ops on variables, both resource and reference.
//
// A node is compiled into many programs, and its device may restart, so no kernel
// remembers a variable: each call finds it in the device's resources.
package state

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const kind = "variable"

// Ops returns the family's ops.
func Ops() []op.Op {
	return slices.Concat(resourceOps(), referenceOps(), optimizerOps(), scatterOps(), partOps())
}

// findOrCreate returns a handle's variable, which is uninitialized if it is new.
func findOrCreate(c *op.Context, h tensor.Handle, declared tensor.PartialShape) (*op.Variable, error) {
	return op.Resource(c, h, func() *op.Variable { return &op.Variable{Name: h.Name, Declared: declared} })
}

// variableIn returns the variable of a handle or a reference. A handle's must exist, or it is NOT_FOUND.
func variableIn(c *op.Context, t *tensor.Tensor) (*op.Variable, error) {
	if t.DType() == tensor.Resource {
		return kernelutil.ResourceIn[*op.Variable](c, t)
	}
	if v := op.Referent(t); v != nil {
		return v, nil
	}
	return nil, errs.Invalid("the input must refer to a variable, but is a value of %v%v", t.DType(), t.Shape())
}

// onVariable returns the kernel that calls f with the variable in its first input.
func onVariable(f func(*op.Context, *op.Variable) error) op.Kernel {
	return func(c *op.Context) error {
		v, err := variableIn(c, c.Inputs[0])
		if err != nil {
			return err
		}
		return f(c, v)
	}
}

// updating is [onVariable] for a change that runs within an [update].
func updating(dtype tensor.DType, change func(*op.Context, *op.Variable) error) op.Kernel {
	return onVariable(func(c *op.Context, v *op.Variable) error {
		forwardReference(c)
		return update(c, dtype, func() error { return change(c, v) }, v)
	})
}

// forwardReference gives an op on a reference its output, which is its first input. An op on a resource has none.
func forwardReference(c *op.Context) {
	if c.Outputs() > 0 {
		c.SetOutput(0, c.Inputs[0])
	}
}
