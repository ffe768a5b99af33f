package flow

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const enterAttrs = " {frame_name: string, is_constant: bool = false, parallel_iterations: int = 10} portable"

// A nil tensor is a dead one. Only the kernels of Switch and Merge make or see any.
func controlOps() []op.Op {
	return []op.Op{
		{Signature: "Switch(data: T, pred: bool) -> (output_false: T, output_true: T) portable", Shape: switchFacts, Kernel: kernelutil.Plain(switchOnBool)},
		{
			Signature: "RefSwitch(data: &T, pred: bool) -> (output_false: &T, output_true: &T) allows_uninitialized_input portable transient",
			Shape:     switchFacts, Kernel: kernelutil.Plain(switchOnBool),
		},
		{
			Signature: "_SwitchN(data: T, output_index: int32) -> (outputs: num_outs * T) {num_outs: int >= 1} portable",
			Shape:     switchFacts, Kernel: kernelutil.Plain(switchOnIndex),
		},
		{Signature: "Merge(inputs: N * T) -> (output: T, value_index: int32) {N: int >= 1} portable", Shape: mergeFacts, Kernel: merge},
		{Signature: "RefMerge(inputs: &N * T) -> (output: &T, value_index: int32) {N: int >= 1} portable transient", Shape: mergeFacts, Kernel: merge},
		identity("Enter(data: T) -> (output: T)" + enterAttrs),
		identity("RefEnter(data: &T) -> (output: &T)" + enterAttrs + " transient"),
		identity("Exit(data: T) -> (output: T) portable"),
		identity("RefExit(data: &T) -> (output: &T) portable transient"),
		identity("NextIteration(data: T) -> (output: T) portable"),
		identity("RefNextIteration(data: &T) -> (output: &T) portable transient"),
		identity("LoopCond(input: bool) -> (output: bool) portable"),
		{Signature: "ControlTrigger() -> () portable", Kernel: kernelutil.Plain(forward)},
		{Signature: "ToBool(input: T) -> (output: bool) portable", Shape: op.ScalarShape, Kernel: kernelutil.Plain(toBool)},
	}
}

func switchOnBool(c *op.Context) error {
	taken, err := kernelutil.Scalar[bool](c.Inputs[1], "the predicate")
	if taken {
		c.SetOutput(1, c.Inputs[0])
	} else {
		c.SetOutput(0, c.Inputs[0])
	}
	return err
}

// switchOnIndex takes the last branch for an index that is out of range.
func switchOnIndex(c *op.Context) error {
	index, err := kernelutil.Int(c.Inputs[1], "the branch index")
	if index < 0 || index >= c.Outputs() {
		index = c.Outputs() - 1
	}
	c.SetOutput(index, c.Inputs[0])
	return err
}

func switchFacts(in *op.Inference) error {
	for i := range in.Outputs {
		in.Outputs[i] = in.Inputs[0]
	}
	_, err := in.InputOfRank(1, 0)
	return err
}

func merge(n *op.Node) (op.Kernel, error) {
	indices := make([]*tensor.Tensor, len(n.InputTypes))
	for i := range indices {
		indices[i] = tensor.Scalar(int32(i)).Freeze()
	}
	return func(c *op.Context) error {
		for i, input := range c.Inputs {
			if input != nil {
				c.SetOutput(0, input)
				c.SetOutput(1, indices[i])
				break
			}
		}
		return nil
	}, nil
}

func mergeFacts(in *op.Inference) error {
	shape := in.Inputs[0].Shape
	for _, input := range in.Inputs[1:] {
		shape = shape.Relax(input.Shape)
	}
	return kernelutil.SetShapes(in, shape, tensor.Ranked())
}

// toBool judges a scalar by its value, and any other tensor by whether it has elements.
func toBool(c *op.Context) error {
	input := c.Inputs[0]
	if input.Rank() == 0 && input.DType() == tensor.Bool {
		return forward(c)
	}
	truth := input.Size() > 0
	if input.Rank() == 0 {
		switch value := input.At(0).(type) {
		case int8, int16, int32, int64, uint8:
			truth = kernelutil.Ints(input)[0] != 0
		case float32, float64:
			truth = kernelutil.FloatAt(input, 0) != 0
		case string:
			truth = value != ""
		default:
			return errs.Invalid("a scalar of %v can't be a predicate", input.DType())
		}
	}
	op.Output[bool](c, 0, nil)[0] = truth
	return nil
}
