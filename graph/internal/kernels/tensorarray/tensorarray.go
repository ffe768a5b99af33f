// Package tensorarray holds the tensor arrays and stacks with which TensorFlow 1
// keeps a loop's values. Unlike lists they change in place, and they end with their step.
package tensorarray

import (
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Ops returns the family's ops.
func Ops() []op.Op { return slices.Concat(lifecycleOps(), accessOps(), stackOps()) }

// outputNew stores a resource under a new name, and makes its handle the first output.
func outputNew[T any](c *op.Context, kind, prefix string, resource T) error {
	h := tensor.Handle{Device: c.Device, Container: op.StepContainer, Name: c.StepResources.UniqueName(prefix), Kind: kind}
	op.Output[tensor.Handle](c, 0, nil)[0] = h
	_, err := op.Resource(c, h, func() T { return resource })
	return err
}

// guarded is what arrays and stacks have in common.
type guarded struct {
	sync.Mutex
	name   string
	dtype  tensor.DType
	closed bool
}

func (g *guarded) guard() *guarded { return g }

func (g *guarded) checkType(dtype tensor.DType) error {
	if dtype != g.dtype {
		return errs.Invalid("%q holds %v, not %v", g.name, g.dtype, dtype)
	}
	return nil
}

// locked returns the factory of a kernel that runs f with the lock of the resource in its first input.
func locked[T interface{ guard() *guarded }](f func(*op.Context, T) error) kernelutil.Factory {
	return kernelutil.Plain(func(c *op.Context) error {
		resource, err := kernelutil.ResourceIn[T](c, c.Inputs[0])
		if err != nil {
			return err
		}
		g := resource.guard()
		g.Lock()
		defer g.Unlock()
		if g.closed {
			return errs.Invalid("%q has been closed", g.name)
		}
		return f(c, resource)
	})
}

// reading returns the factory of a kernel that reads a resource whose elements have the type of its first output.
func reading[T interface{ guard() *guarded }](kernel func(*op.Context, T) error) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		dtype := n.OutputTypes[0]
		return locked(func(c *op.Context, resource T) error {
			if err := resource.guard().checkType(dtype); err != nil {
				return err
			}
			return kernel(c, resource)
		})(n)
	}
}
