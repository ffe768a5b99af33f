package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const addNSignature = "AddN(inputs: N * T) -> (sum: T) {N: int >= 1} commutative aggregate"

func addNOp[T kernelutil.Number](add binaryLoop[T, T]) kernelutil.Row {
	return kernelutil.RowOf[T](addNSignature, inferAddN, kernelutil.Linear, addNFactory(func(c *op.Context) error {
		terms := c.Inputs
		// A later term would be overwritten before it is read.
		sum := tensor.MustData[T](c.OverwriteInput(0, terms[0].DType(), terms[0].Shape(), terms[:2]...))
		if kernelutil.WorthSharing(len(sum), len(terms)) {
			return c.Parallel(len(sum), len(terms), func(first, end int) { addTerms(add, sum, terms, first, end) })
		}
		if len(sum) > 0 {
			addTerms(add, sum, terms, 0, len(sum))
		}
		return nil
	}))
}

func addTerms[T kernelutil.Number](add binaryLoop[T, T], sum []T, terms []*tensor.Tensor, first, end int) {
	soFar := tensor.MustData[T](terms[0])
	for _, term := range terms[1:] {
		add(sum[first:end], soFar[first:end], tensor.MustData[T](term)[first:end])
		soFar = sum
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

// addNFactory wraps a kernel that needs two or more inputs of one shape.
func addNFactory(kernel op.Kernel) kernelutil.Factory {
	return kernelutil.Plain(func(c *op.Context) error {
		first := c.Inputs[0]
		if len(c.Inputs) == 1 {
			c.SetOutput(0, first)
			return nil
		}
		for _, term := range c.Inputs[1:] {
			if !term.Shape().Equal(first.Shape()) {
				return mismatch(first, term)
			}
		}
		return kernel(c)
	})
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
