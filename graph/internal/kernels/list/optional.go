package list

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func optionalOps() []op.Op {
	return []op.Op{{
		Signature: "OptionalFromValue(components: Toutput_types...) -> (optional: variant) {Toutput_types: list(type) >= 1}",
		Shape:     fromValueShape, Kernel: kernelutil.Plain(fromValue), Cost: keepCost,
	}, {
		Signature: "OptionalNone() -> (optional: variant)",
		Shape:     op.ScalarShape, Kernel: kernelutil.Plain(none), Cost: kernelutil.Free,
	}, {
		Signature: "OptionalHasValue(optional: variant) -> (has_value: bool)",
		Shape:     op.ScalarShape, Kernel: kernelutil.Plain(hasValue), Cost: kernelutil.Free,
	}, {
		Signature: `OptionalGetValue(optional: variant) -> (components: output_types...)
			{output_types: list(type) >= 1, output_shapes: list(shape) >= 1}`,
		Shape: getValueShape, Kernel: getValue, Cost: kernelutil.Free,
	}}
}

func fromValueShape(in *op.Inference) error {
	holds := make([]tensor.Spec, len(in.Inputs))
	for i, input := range in.Inputs {
		holds[i] = tensor.Spec{DType: in.InputTypes[i], Shape: input.Shape}
	}
	in.Outputs[0] = op.Fact{Shape: tensor.Ranked(), Holds: holds}
	return nil
}

func fromValue(c *op.Context) error {
	components := make([]*tensor.Tensor, len(c.Inputs))
	for i, input := range c.Inputs {
		components[i] = kernelutil.Keep(c, input)
	}
	outputBox(c, &variant.Optional{Present: true, Components: components})
	return nil
}

func none(c *op.Context) error {
	outputBox(c, &variant.Optional{})
	return nil
}

func hasValue(c *op.Context) error {
	optional, err := variant.In[*variant.Optional](c.Inputs[0])
	if err != nil {
		return err
	}
	op.Output[bool](c, 0, nil)[0] = optional.Present
	return nil
}

// componentSpecs returns what OptionalGetValue's attributes ask of each component.
func componentSpecs(n *op.Node) ([]tensor.Spec, error) {
	shapes := n.Shapes("output_shapes")
	if len(shapes) != len(n.OutputTypes) {
		return nil, errs.Invalid("there are %d output_shapes for %d output_types", len(shapes), len(n.OutputTypes))
	}
	specs := make([]tensor.Spec, len(shapes))
	for i, shape := range shapes {
		specs[i] = tensor.Spec{DType: n.OutputTypes[i], Shape: shape}
	}
	return specs, nil
}

func getValueShape(in *op.Inference) error {
	specs, err := componentSpecs(in.Node)
	for i, spec := range specs {
		in.Outputs[i].Shape = spec.Shape
	}
	return err
}

func getValue(n *op.Node) (op.Kernel, error) {
	specs, err := componentSpecs(n)
	if err != nil {
		return nil, err
	}
	return func(c *op.Context) error {
		optional, err := variant.In[*variant.Optional](c.Inputs[0])
		switch {
		case err != nil:
			return err
		case !optional.Present:
			return errs.Invalid("the optional has no value")
		case len(optional.Components) != len(specs):
			return errs.Invalid("the optional has %d components, not %d", len(optional.Components), len(specs))
		}
		for i, component := range optional.Components {
			if component.DType() != specs[i].DType || !specs[i].Shape.Admits(component.Shape()) {
				return errs.Invalid("component %d of the optional is %v%v, not %v", i, component.DType(), component.Shape(), specs[i])
			}
			c.SetOutput(i, component)
		}
		return nil
	}, nil
}
