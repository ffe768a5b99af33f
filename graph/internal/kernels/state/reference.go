package state

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
)

func referenceOps() []op.Op {
	return []op.Op{{
		Signature: "VariableV2() -> (ref: &dtype) {shape: shape, container: string = '', shared_name: string = ''} stateful",
		Shape:     declaredShape, Kernel: referenceVariable, Cost: kit.Free,
	}, {
		Signature: `Assign(ref: &T, value: T) -> (output_ref: &T)
			{validate_shape: bool = true, use_locking: bool = true} allows_uninitialized_input`,
		Shape: assignedShape, Kernel: assignReference, Cost: kit.Free,
	}}
}

func declaredShape(in *op.Inference) error {
	in.Outputs[0].Shape = in.Shape("shape")
	return nil
}

func referenceVariable(n *op.Node) (op.Kernel, error) {
	handle := handleOf(n)
	return func(c *op.Context) error {
		v, err := findOrCreate(c, handle)
		if err != nil {
			return err
		}
		c.SetOutput(0, v.Ref())
		return nil
	}, nil
}

func assignedShape(in *op.Inference) (err error) {
	shape := in.Inputs[1].Shape
	if in.Bool("validate_shape") {
		shape, err = in.Inputs[0].Shape.Merge(shape)
	}
	in.Outputs[0].Shape = shape
	return err
}

// assignReference locks whatever use_locking says, since a value is swapped and not written.
func assignReference(n *op.Node) (op.Kernel, error) {
	keepShape := n.Bool("validate_shape")
	return func(c *op.Context) error {
		v, err := variableIn(c, c.Inputs[0])
		if err != nil {
			return err
		}
		if err := assign(v, c.Inputs[1], keepShape); err != nil {
			return err
		}
		c.SetOutput(0, c.Inputs[0])
		return nil
	}, nil
}
