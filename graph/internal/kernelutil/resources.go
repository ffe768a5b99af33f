package kernelutil

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// HandleIn returns the handle in a resource input. TensorFlow ignores any after the first.
func HandleIn(t *tensor.Tensor) (tensor.Handle, error) {
	if t.Size() == 0 {
		return tensor.Handle{}, errs.Invalid("the resource input holds no handle: its shape is %v", t.Shape())
	}
	return tensor.MustData[tensor.Handle](t)[0], nil
}

// ResourceIn returns the resource that an input names, or NOT_FOUND.
func ResourceIn[T any](c *op.Context, t *tensor.Tensor) (resource T, err error) {
	h, err := HandleIn(t)
	if err != nil {
		return resource, err
	}
	return op.Resource[T](c, h, nil)
}

// DeclaredHandle returns the handle of the resource that a node names by its container and shared_name.
func DeclaredHandle(n *op.Node, kind string) tensor.Handle {
	return tensor.Handle{
		Device:    n.Device,
		Container: cmp.Or(n.Str("container"), "localhost"),
		Name:      cmp.Or(n.Str("shared_name"), n.Name),
		Kind:      kind,
	}
}
