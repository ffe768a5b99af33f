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

// componentShapes returns the shape that OptionalGetValue's attributes ask of each component.
func componentShapes(n *op.Node) ([]tensor.PartialShape, error) {
	shapes := n.Shapes("output_shapes")
	if len(shapes) != len(n.OutputTypes) {
		return nil, errs.Invalid("there are %d output_shapes for %d output_types", len(shapes), len(n.OutputTypes))
	}
	return shapes, nil
}

func getValueShape(in *op.Inference) error {
	shapes, err := componentShapes(in.Node)
	for i, shape := range shapes {
		in.Outputs[i].Shape = shape
	}
	return err
}

func getValue(n *op.Node) (op.Kernel, error) {
	shapes, err := componentShapes(n)
	return func(c *op.Context) error {
		optional, err := variant.In[*variant.Optional](c.Inputs[0])
		switch {
		case err != nil:
			return err
		case !optional.Present:
			return errs.Invalid("the optional has no value")
		case len(optional.Components) != len(shapes):
			return errs.Invalid("the optional has %d components, not %d", len(optional.Components), len(shapes))
		}
		for i, component := range optional.Components {
			if want := (tensor.Spec{DType: n.OutputTypes[i], Shape: shapes[i]}); component.DType() != want.DType || !want.Shape.Admits(component.Shape()) {
				return errs.Invalid("component %d of the optional is %v%v, not %v", i, component.DType(), component.Shape(), want)
			}
			c.SetOutput(i, component)
		}
		return nil
	}, err
}
