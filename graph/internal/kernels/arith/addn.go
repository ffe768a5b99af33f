package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func addNEntry() *entry {
	return &entry{
		signature: "AddN(inputs: N * T) -> (sum: T) {N: int >= 1} commutative aggregate", types: numbers | variants, shape: inferAddN,
		cost: func(inputs []*tensor.Tensor) int {
			if inputs[0].DType() == tensor.Variant {
				return kernelutil.VariantCost(inputs)
			}
			return kernelutil.Linear(inputs)
		},
		compute: func(_ *op.Node, terms []value) value {
			sum := terms[0]
			for _, term := range terms[1:] {
				if !term.Shape.Equal(sum.Shape) {
					formula.Check(mismatch(sum.Shape, term.Shape))
				}
				sum = sum.Add(term)
			}
			return sum
		},
		shortcut: func(c *op.Context) (bool, error) {
			first := c.Inputs[0]
			if len(c.Inputs) == 1 || first.DType() != tensor.Variant {
				return false, nil
			}
			if i := slices.IndexFunc(c.Inputs, func(term *tensor.Tensor) bool { return !term.Shape().Equal(first.Shape()) }); i >= 0 {
				return true, mismatch(first.Shape(), c.Inputs[i].Shape())
			}
			return true, addBoxes(c)
		},
	}
}

func addBoxes(c *op.Context) error {
	sums := op.Output[tensor.Box](c, 0, c.Inputs[0].Shape())
	copy(sums, tensor.MustData[tensor.Box](c.Inputs[0]))
	for _, term := range c.Inputs[1:] {
		for i, box := range tensor.MustData[tensor.Box](term) {
			c.Poll()
			var err error
			if sums[i], err = kernelutil.AddVariants(c, sums[i], box); err != nil {
				return err
			}
		}
	}
	return nil
}

func inferAddN(in *op.Inference) error {
	in.Outputs[0].Holds = heldByAll(in.Inputs)
	return inferCommonShape(in)
}

// heldByAll returns what is true of the contents of every one of some variants.
func heldByAll(facts []op.Fact) []tensor.Spec {
	held := slices.Clone(facts[0].Holds)
	for _, fact := range facts[1:] {
		if !slices.EqualFunc(held, fact.Holds, func(a, b tensor.Spec) bool { return a.DType == b.DType }) {
			return nil
		}
		for i, spec := range fact.Holds {
			held[i].Shape = held[i].Shape.Relax(spec.Shape)
		}
	}
	return held
}

// inferCommonShape is for an op whose inputs and output all have one shape.
func inferCommonShape(in *op.Inference) (err error) {
	in.Outputs[0].Shape, err = kernelutil.MergeShapes(in.Outputs[0].Shape, in.Inputs)
	return err
}
