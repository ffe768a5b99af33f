package state

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// anonymous is the shared_name with which TensorFlow asks for a new variable on every call.
const anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

func resourceOps() []op.Op {
	return []op.Op{{
		Signature: `VarHandleOp() -> (resource: resource) {container: string = '', shared_name: string = '',
			debug_name: string = '', dtype: type, shape: shape, allowed_devices: list(string) = []} stateful transient`,
		Shape: handleShape, Kernel: varHandle, Cost: kernelutil.Free,
	}, {
		Signature: "ReadVariableOp(resource: resource) -> (value: dtype) stateful transient",
		Shape:     heldShape, Kernel: readVariable, Cost: kernelutil.Free,
	}, {
		Signature: "AssignVariableOp(resource: resource, value: dtype) -> () {validate_shape: bool = false} stateful",
		Kernel:    assignVariable, Cost: assignCost,
	}, {
		Signature: "AssignAddVariableOp(resource: resource, value: dtype) -> () stateful",
		Kernel:    accumulate(false), Cost: kernelutil.Linear,
	}, {
		Signature: "AssignSubVariableOp(resource: resource, value: dtype) -> () stateful",
		Kernel:    accumulate(true), Cost: kernelutil.Linear,
	}, {
		Signature: "VarIsInitializedOp(resource: resource) -> (is_initialized: bool) stateful transient",
		Shape:     op.ScalarShape, Kernel: kernelutil.Plain(isInitialized), Cost: kernelutil.Free,
	}, {
		Signature: "VariableShape(input: resource) -> (output: out_type) {out_type: int32|int64 = int32} stateful transient",
		Shape:     inferVariableShape, Kernel: variableShape, Cost: kernelutil.Free,
	}, {
		Signature: "DestroyResourceOp(resource: resource) -> () {ignore_lookup_error: bool = true} stateful",
		Kernel:    destroy, Cost: kernelutil.Free,
	}, {
		// No read copies here, so there is nothing to disable.
		Signature: "DisableCopyOnRead(resource: resource) -> () stateful transient",
		Kernel:    kernelutil.Plain(mustExist), Cost: kernelutil.Free,
	}, {
		Signature: "ResourceCountUpTo(resource: resource) -> (output: T) {limit: int, T: int32|int64} stateful",
		Shape:     op.ScalarShape, Kernel: counter(), Cost: kernelutil.Free,
	}}
}

func handleShape(in *op.Inference) error {
	in.Outputs[0] = op.Fact{Shape: tensor.Ranked(), Holds: []tensor.Spec{{DType: in.Type("dtype"), Shape: in.Shape("shape")}}}
	return nil
}

func varHandle(n *op.Node) (op.Kernel, error) {
	handle := kernelutil.DeclaredHandle(n, kind)
	if handle.Name == anonymous {
		handle.Name = n.Name
		return func(c *op.Context) error {
			op.Output[tensor.Handle](c, 0, nil)[0] = c.Anonymous(handle)
			return nil
		}, nil
	}
	output := tensor.Scalar(handle).Freeze()
	return func(c *op.Context) error {
		c.SetOutput(0, output)
		return nil
	}, nil
}

// heldFact describes a variable's value. Any further specs describe what that value holds in turn.
func heldFact(in *op.Inference) (value op.Fact) {
	if holds := in.Inputs[0].Holds; len(holds) > 0 && holds[0].DType == in.Type("dtype") {
		value.Shape = holds[0].Shape
		if len(holds) > 1 {
			value.Holds = holds[1:]
		}
	}
	return value
}

func heldShape(in *op.Inference) error {
	in.Outputs[0] = heldFact(in)
	return nil
}

func readVariable(n *op.Node) (op.Kernel, error) {
	dtype := n.Type("dtype")
	return func(c *op.Context) error {
		h, err := kernelutil.HandleIn(c.Inputs[0])
		if err != nil {
			return err
		}
		v, err := op.Resource[*op.Variable](c, h, nil)
		if errs.Code(err) == codes.Aborted { // The device has lost it.
			return err
		} else if err != nil {
			// An update says NOT_FOUND here, but TensorFlow's read has this code.
			return errs.New(codes.FailedPrecondition, "the variable can't be read: %w", err)
		}
		value, err := v.Read()
		if err != nil {
			return err
		}
		if err = checkType(v, value, dtype); err == nil {
			c.SetOutput(0, value)
		}
		value.Release()
		return err
	}, nil
}

func assignVariable(n *op.Node) (op.Kernel, error) {
	keepShape := n.Bool("validate_shape")
	return func(c *op.Context) error {
		h, err := kernelutil.HandleIn(c.Inputs[0])
		if err != nil {
			return err
		}
		v, err := findOrCreate(c, h, tensor.PartialShape{})
		if err != nil {
			return err
		}
		return assign(c, v, c.Inputs[1], keepShape)
	}, nil
}

// accumulate returns the factory of an op that adds its second input to a variable, or subtracts it.
func accumulate(subtract bool) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		dtype := n.InputTypes[1]
		loop := kernelutil.SumLoopFor(dtype, subtract)
		if loop == nil {
			return nil, kernelutil.Unsupported("dtype", dtype)
		}
		return updating(dtype, func(c *op.Context, v *op.Variable) error { return applyDelta(c, loop, v, c.Inputs[1]) }), nil
	}
}

func applyDelta(c *op.Context, loop kernelutil.SumLoop, v *op.Variable, delta *tensor.Tensor) error {
	if err := checkShape(v, delta); err != nil {
		return err
	}
	if value := v.Value; value.Size() <= op.ChunkCost {
		loop(value, value, delta, 0, value.Size()) // Spares a small update the closure.
	} else {
		sweep(c, value.Size(), 1, func(first, end int) { loop(value, value, delta, first, end) })
	}
	return nil
}

// isInitialized never fails: as in TensorFlow, whatever can't be found is not initialized.
func isInitialized(c *op.Context) error {
	initialized := false
	if v, err := variableIn(c, c.Inputs[0]); err == nil {
		v.Lock()
		initialized = v.Value != nil
		v.Unlock()
	}
	op.Output[bool](c, 0, nil)[0] = initialized
	return nil
}

func inferVariableShape(in *op.Inference) error {
	in.Outputs[0].Shape = tensor.OfRank(1)
	if holds := in.Inputs[0].Holds; len(holds) > 0 && holds[0].Shape.HasRank {
		in.Outputs[0].Shape = tensor.Ranked(len(holds[0].Shape.Dims))
	}
	return nil
}

func variableShape(n *op.Node) (op.Kernel, error) {
	dtype := n.Type("out_type")
	return onVariable(func(c *op.Context, v *op.Variable) error {
		value, err := v.Read()
		if err != nil {
			return err
		}
		defer value.Release()
		return kernelutil.IntOutput(c, 0, dtype, tensor.Shape{value.Rank()}, value.Shape()...)
	}), nil
}

// destroy removes a resource of any kind.
func destroy(n *op.Node) (op.Kernel, error) {
	mayBeAbsent := n.Bool("ignore_lookup_error")
	return func(c *op.Context) error {
		h, err := kernelutil.HandleIn(c.Inputs[0])
		if err != nil {
			return err
		}
		if err = c.DeleteResource(h); mayBeAbsent && errs.Code(err) == codes.NotFound {
			return nil
		}
		return err
	}, nil
}

func mustExist(c *op.Context) error {
	_, err := variableIn(c, c.Inputs[0])
	if errs.Code(err) == codes.NotFound {
		return errs.New(codes.FailedPrecondition, "the variable can't be read: %w", err)
	}
	return err
}
