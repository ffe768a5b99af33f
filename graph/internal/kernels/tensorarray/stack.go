package tensorarray

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// stack carries a loop's values to the loop of its gradient, which wants them in reverse.
type stack struct {
	guarded
	limit  int // negative for none
	values []*tensor.Tensor
}

func stackOps() []op.Op {
	return []op.Op{{
		Signature: "StackV2(max_size: int32) -> (handle: resource) {elem_type: type, stack_name: string = ''} stateful transient",
		Shape:     op.ScalarShape, Kernel: newStack, Cost: kernelutil.Free,
	}, {
		Signature: "StackPushV2(handle: resource, elem: T) -> (output: T) {swap_memory: bool = false} stateful transient",
		Shape:     func(in *op.Inference) error { return kernelutil.SetShapes(in, in.Inputs[1].Shape) },
		Kernel:    locked(push), Cost: kernelutil.Free,
	}, {
		Signature: "StackPopV2(handle: resource) -> (elem: elem_type) stateful transient",
		Shape:     kernelutil.UnknownShape, Kernel: reading(pop), Cost: kernelutil.Free,
	}, {
		Signature: "StackCloseV2(handle: resource) -> () stateful transient",
		Kernel:    locked(closeStack), Cost: kernelutil.Free,
	}}
}

func newStack(n *op.Node) (op.Kernel, error) {
	name, dtype := cmp.Or(n.Str("stack_name"), n.Name), n.Type("elem_type")
	return func(c *op.Context) error {
		limit, err := kernelutil.Int(c.Inputs[0], "max_size")
		if err != nil {
			return err
		}
		return outputNew(c, "stack", name, &stack{guarded: guarded{name: name, dtype: dtype}, limit: limit})
	}, nil
}

func push(c *op.Context, s *stack) error {
	value := c.Inputs[1]
	if err := s.checkType(value.DType()); err != nil {
		return err
	}
	if len(s.values) == s.limit {
		return errs.Invalid("stack %q is full: its max_size is %d", s.name, s.limit)
	}
	s.values = kernelutil.Append(c, s.values, kernelutil.Keep(c, value))
	c.SetOutput(0, value)
	return nil
}

func pop(c *op.Context, s *stack) error {
	top := len(s.values) - 1
	if top < 0 {
		return errs.Invalid("stack %q is empty, so nothing can be popped", s.name)
	}
	c.SetOutput(0, s.values[top])
	s.values[top].Release()
	s.values = slices.Delete(s.values, top, top+1)
	return nil
}

func closeStack(_ *op.Context, s *stack) error {
	s.closed, s.values = true, nil
	return nil
}
