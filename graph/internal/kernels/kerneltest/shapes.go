package kerneltest

import (
	"math/rand/v2"
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const shapeTrials = 24

// Infer returns what an op's shape function makes of some facts. The examples give the inputs' types.
func (d *Device) Infer(name string, attrs op.Attrs, examples []*tensor.Tensor, facts ...op.Fact) ([]op.Fact, error) {
	d.t.Helper()
	node, _, err := d.Prepare(name, attrs, examples...)
	if err != nil {
		d.t.Fatalf("%s: %v", name, err)
	}
	return infer(node, facts)
}

func infer(n *op.Node, facts []op.Fact) ([]op.Fact, error) {
	in := &op.Inference{Node: n, Inputs: facts, Outputs: make([]op.Fact, len(n.OutputTypes))}
	return in.Outputs, n.Def.Shape(in)
}

// checkShapes runs the shape function on all, and then on random parts, of what
// is true of the inputs. It must never panic and, if the kernel gave outputs,
// never refuse or contradict them.
func (d *Device) checkShapes(n *op.Node, inputs, outputs []*tensor.Tensor) {
	d.t.Helper()
	if n.Def.Shape == nil {
		if len(n.OutputTypes) > 0 {
			d.t.Errorf("%s has no shape function", n.Name)
		}
		return
	}
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range shapeTrials {
		facts := make([]op.Fact, len(inputs))
		for i, input := range inputs {
			if !n.InputTypes[i].IsRef() {
				facts[i] = op.FactOf(input)
			}
			if trial > 0 {
				facts[i] = forgetSome(facts[i], random)
			}
		}
		inferred, err := infer(n, facts)
		if outputs == nil {
			continue
		}
		if err != nil {
			d.t.Fatalf("the shape function of %s refuses %v, which the kernel takes: %v", n.Name, facts, err)
		}
		for i, output := range outputs {
			if !n.OutputTypes[i].IsRef() && !admits(inferred[i], output) {
				d.t.Fatalf("from %v the shape function of %s infers %v, but output %d is %v", facts, n.Name, inferred[i], i, output)
			}
		}
	}
}

func forgetSome(fact op.Fact, random *rand.Rand) op.Fact {
	forget := func(values []int, unknown int) []int {
		values = slices.Clone(values)
		for i := range values {
			if random.IntN(2) == 0 {
				values[i] = unknown
			}
		}
		return values
	}
	switch random.IntN(6) {
	case 0:
		return op.Fact{}
	case 1:
		return op.Fact{Shape: tensor.PartialShape{HasRank: fact.Shape.HasRank, Dims: forget(fact.Shape.Dims, tensor.Unknown)}}
	case 2:
		return op.Fact{Shape: fact.Shape}
	case 3:
		return op.Fact{Shape: fact.Shape, Ints: forget(fact.Ints, op.UnknownInt)}
	}
	return fact
}

func admits(fact op.Fact, t *tensor.Tensor) bool {
	return fact.Shape.Admits(t.Shape()) && (fact.Ints == nil ||
		slices.EqualFunc(fact.Ints, op.FactOf(t).Ints, func(inferred, seen int) bool { return inferred == op.UnknownInt || inferred == seen }))
}
