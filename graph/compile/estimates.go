package compile

import (
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// estimates are the sizes and costs that inferred shapes suggest. An unknown size, such as a batch's, counts as 1.
type estimates struct {
	*infer.Properties
	zerosByType map[tensor.DType]*tensor.Tensor // zeros, which stand in for every input of a type
}

const (
	minWeightBytes = 1 << 8  // bytes of a constant; a smaller one is likelier a shape or a setting
	maxZeros       = 1 << 24 // elements
)

func likely(shape tensor.PartialShape) (dims tensor.Shape, elements float64) {
	elements = 1
	for _, size := range shape.Dims {
		if size == tensor.Unknown {
			size = 1
		}
		dims, elements = append(dims, size), min(elements*float64(size), tensor.MaxBytes)
	}
	return dims, elements
}

func (e *estimates) bytes(o graph.Output) float64 {
	_, elements := likely(e.Fact(o).Shape)
	return elements * float64(o.DType().Base().Size())
}

// held returns the bytes of weights that a node keeps. Scalars, such as a learning
// rate that every layer reads, don't count.
func (e *estimates) held(n *graph.Node) float64 {
	spec, ok := e.Weights(n)
	_, elements := likely(spec.Shape)
	bytes := elements * float64(spec.DType.Size())
	if !ok || elements <= 1 || n.Op == "Const" && bytes < minWeightBytes {
		return 0
	}
	return bytes
}

// work returns a node's cost for inputs of the likely shapes or, failing that, their number of elements.
func (e *estimates) work(n *graph.Node) (nanoseconds float64) {
	if n.Def == nil || n.Def.Cost == nil || len(n.Inputs) != len(n.InputTypes) || isCheckpointOp(n) {
		return 0
	}
	inputs, complete := make([]*tensor.Tensor, len(n.Inputs)), true
	for i, input := range n.Inputs {
		dims, elements := likely(e.Fact(input).Shape)
		if inputs[i] = e.Fact(input).Value; inputs[i] == nil && elements <= maxZeros {
			inputs[i] = e.zeros(input.DType().Base(), dims, int(elements))
		}
		nanoseconds, complete = nanoseconds+elements, complete && inputs[i] != nil
	}
	defer func() { _ = recover() }() // A user's cost function may not expect these inputs, and the count will do.
	if complete {
		if cost := n.CostFunc()(inputs); cost != op.Unbounded {
			return float64(cost)
		}
	}
	return nanoseconds
}

// zeros returns a tensor of zeros, or nil if there can be none.
func (e *estimates) zeros(dtype tensor.DType, shape tensor.Shape, elements int) *tensor.Tensor {
	if zeros := e.zerosByType[dtype]; zeros == nil || zeros.Size() < elements {
		larger, err := tensor.New(dtype, tensor.Shape{min(2*elements, maxZeros)})
		if err != nil {
			return nil
		}
		e.zerosByType[dtype] = larger
	}
	view, _ := e.zerosByType[dtype].View(0, shape)
	return view
}
