// Package flow holds the ops that shape a graph rather than compute: constants
// and feeds, checks, branches and loops, calls and transfers. The compiler or the
// executor gives meaning to those that have no kernel.
package flow

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Ops returns the family.
func Ops() []op.Op {
	ops := slices.Concat(valueOps(), checkOps(), controlOps(), functionOps(), transferOps())
	for i := range ops {
		ops[i].Cost = kernelutil.Free
	}
	return ops
}

func valueOps() []op.Op {
	return []op.Op{
		{Signature: "NoOp() -> () portable", Kernel: kernelutil.Plain(forward)},
		{Signature: "Const() -> (output: dtype) {value: tensor} portable", Shape: constFact, Kernel: constant},
		{Signature: "Placeholder() -> (output: dtype) {shape: shape = ?} portable", Shape: kernelutil.ShapeFromAttr, Kernel: unfed},
		{Signature: "PlaceholderV2() -> (output: dtype) {shape: shape} portable", Shape: kernelutil.ShapeFromAttr, Kernel: unfed},
		{Signature: "PlaceholderWithDefault(input: dtype) -> (output: dtype) {shape: shape} portable", Shape: kernelutil.ShapeFromAttr, Kernel: kernelutil.Plain(forward)},
		identity("Identity(input: T) -> (output: T) portable"),
		identity("IdentityN(input: T...) -> (output: T...) {T: list(type) >= 1} portable"),
		identity("RefIdentity(input: &T) -> (output: &T) allows_uninitialized_input portable transient"),
		identity("StopGradient(input: T) -> (output: T)"),
		identity("PreventGradient(input: T) -> (output: T) {message: string = ''}"),
		identity("GuaranteeConst(input: T) -> (output: T) stateful transient"),
		// Nothing writes to a tensor that has another reference, so a copy would guard against nothing.
		identity("Snapshot(input: T) -> (output: T)"),
		identity("DeepCopy(x: T) -> (y: T) stateful transient"),
	}
}

func identity(signature string) op.Op {
	return op.Op{Signature: signature, Shape: forwardFacts, Kernel: kernelutil.Plain(forward)}
}

// forward sets each output to the input at the same place.
func forward(c *op.Context) error {
	for i, input := range c.Inputs[:c.Outputs()] {
		c.SetOutput(i, input)
	}
	return nil
}

func forwardFacts(in *op.Inference) error {
	copy(in.Outputs, in.Inputs)
	return nil
}

func constant(n *op.Node) (op.Kernel, error) {
	value, err := n.Tensor("value")
	if err != nil {
		return nil, err
	}
	if value.DType() != n.Type("dtype") {
		return nil, errs.Invalid("the constant's value is %v, but its dtype is %v", value.DType(), n.Type("dtype"))
	}
	value = n.Constants.Share(value)
	return func(c *op.Context) error {
		c.SetOutput(0, value)
		return nil
	}, nil
}

// maxKnownValue keeps shape inference from decoding a model's weights.
const maxKnownValue = 1024

func constFact(in *op.Inference) error {
	encoded := in.Attrs["value"].GetTensor()
	shape := tensor.ShapeFromProto(encoded.GetTensorShape())
	in.Outputs[0].Shape = shape
	full, ok := shape.Full()
	if !ok || kernelutil.Product(full...) > maxKnownValue || tensor.DType(encoded.GetDtype()) == tensor.Variant { // One variant may hold any amount.
		return nil
	}
	value, err := in.Tensor("value")
	if err == nil {
		in.Outputs[0] = op.FactOf(value)
	}
	return err
}

// unfed fails when it runs rather than when it is prepared, since it may be on a branch that is never taken.
func unfed(n *op.Node) (op.Kernel, error) {
	err := errs.Invalid("this placeholder must be fed a tensor of %v", tensor.Spec{DType: n.Type("dtype"), Shape: n.Shape("shape")})
	return func(*op.Context) error { return err }, nil
}
