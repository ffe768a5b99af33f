package state

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func referenceOps() []op.Op {
	return []op.Op{{
		Signature: "VariableV2() -> (ref: &dtype) {shape: shape, container: string = '', shared_name: string = ''} stateful transient",
		Shape:     declaredShape, Kernel: referenceVariable, Cost: kernelutil.Free,
	}, {
		Signature: "Variable() -> (ref: &dtype) {shape: shape, container: string = '', shared_name: string = ''} stateful transient",
		Shape:     declaredShape, Kernel: referenceVariable, Cost: kernelutil.Free,
	}, {
		Signature: "IsVariableInitialized(ref: &dtype) -> (is_initialized: bool) allows_uninitialized_input transient",
		Shape:     op.ScalarShape, Kernel: kernelutil.Plain(isInitialized), Cost: kernelutil.Free,
	}, {
		Signature: "AssignAdd(ref: &T, value: T) -> (output_ref: &T) {use_locking: bool = false}",
		Shape:     op.SameShape, Kernel: accumulate(false), Cost: kernelutil.Linear,
	}, {
		Signature: "AssignSub(ref: &T, value: T) -> (output_ref: &T) {use_locking: bool = false}",
		Shape:     op.SameShape, Kernel: accumulate(true), Cost: kernelutil.Linear,
	}, {
		Signature: "CountUpTo(ref: &T) -> (output: T) {limit: int, T: int32|int64}",
		Shape:     op.ScalarShape, Kernel: counter(), Cost: kernelutil.Free,
	}, {
		Signature: `Assign(ref: &T, value: T) -> (output_ref: &T)
			{validate_shape: bool = true, use_locking: bool = true} allows_uninitialized_input`,
		Shape: assignedShape, Kernel: assignReference, Cost: assignCost,
	}}
}

// declared returns a variable's shape. The first version of the op wrote an unknown shape as a scalar's.
func declared(n *op.Node) tensor.PartialShape {
	shape := n.Shape("shape")
	if len(shape.Dims) == 0 && n.Def.Proto.GetName() == "Variable" {
		return tensor.PartialShape{}
	}
	return shape
}

func declaredShape(in *op.Inference) error {
	return kernelutil.SetShapes(in, declared(in.Node))
}

func referenceVariable(n *op.Node) (op.Kernel, error) {
	handle, shape := kernelutil.DeclaredHandle(n, kind), declared(n)
	return func(c *op.Context) error {
		v, err := findOrCreate(c, handle, shape)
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
	return onVariable(func(c *op.Context, v *op.Variable) error {
		if err := assign(c, v, c.Inputs[1], keepShape); err != nil {
			return err
		}
		c.SetOutput(0, c.Inputs[0])
		return nil
	}), nil
}

func counter() kernelutil.Factory {
	return kernelutil.ByType("T", kernelutil.Factories{tensor.Int32: countUpTo[int32], tensor.Int64: countUpTo[int64]})
}

func countUpTo[T int32 | int64](n *op.Node) (op.Kernel, error) {
	limit := n.Int("limit")
	return onVariable(func(c *op.Context, v *op.Variable) error {
		return update(c, tensor.DTypeOf[T](), func() error {
			count, err := kernelutil.Scalar[T](v.Value, "a counter")
			if err != nil {
				return err
			}
			if int(count) >= limit {
				return errs.New(codes.OutOfRange, "variable %q has reached its limit of %d", v.Name, limit)
			}
			op.Output[T](c, 0, nil)[0], tensor.MustData[T](v.Value)[0] = count, count+1
			return nil
		}, v)
	}), nil
}
