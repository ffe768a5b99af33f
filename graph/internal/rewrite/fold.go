package rewrite

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
)

// Limits on folding. Work is counted in the ops' own costs, which are the same on every processor, so a graph always folds the same way.
const (
	maxFoldedInput  = 1 << 20  // bytes that one node reads
	maxFoldedGrowth = 16 << 10 // bytes by which its outputs exceed them
	maxFoldingCost  = 20e6     // operations for the whole graph, with one for each byte that is read or written
)

// folder computes the nodes whose inputs are constants.
type folder struct {
	*Graph
	context   op.Context
	constants []*graph.Node // by ID: the Const whose value a node's only output has
	parts     substitutes
	budget    int
}

func foldConstants(g *Graph) {
	f := &folder{
		Graph: g, constants: make([]*graph.Node, len(g.Nodes())), parts: substitutes{}, budget: maxFoldingCost,
		context: op.Context{Env: kernelutil.CompileTimeEnv()},
	}
	for _, n := range g.order {
		f.parts.applyTo(n)
		if n.Op == "Identity" || n.IsInvariant() {
			f.constants[n.ID()] = f.constantOf(n.Inputs[0])
		} else if values := f.valuesOf(n); values != nil {
			f.fold(n, values)
		}
	}
}

func (f *folder) constantOf(o graph.Output) *graph.Node {
	if o.Node.Op == "Const" {
		return o.Node
	}
	if o.Node.ID() >= len(f.constants) {
		return nil
	}
	return f.constants[o.Node.ID()]
}

// valuesOf returns a node's outputs, or nil if they are left for run time.
func (f *folder) valuesOf(n *graph.Node) []*tensor.Tensor {
	if len(n.Inputs) == 0 || len(n.OutputTypes) == 0 || n.Role() != graph.Ordinary || n.IsStateful() || n.Op == "LoopCond" || readsReference(n) {
		return nil
	}
	if !slices.ContainsFunc(n.Inputs, func(o graph.Output) bool { return f.constantOf(o) == nil }) {
		if values := f.evaluate(n); values != nil {
			return values
		}
	}
	return f.knownSizes(n)
}

// knownSizes returns the outputs of a node that gives a shape, or part of one, if inference has found them.
func (f *folder) knownSizes(n *graph.Node) (values []*tensor.Tensor) {
	if !slices.Contains([]string{"Shape", "ShapeN", "Size", "Rank"}, n.Op) && (n.Op != "StridedSlice" || n.Inputs[0].Node.Op != "Shape") {
		return nil
	}
	for i, dtype := range n.OutputTypes {
		fact := f.fact(n.Out(i))
		shape, ok := fact.Shape.Full()
		if !ok || len(fact.Ints) != shape.Size() || slices.ContainsFunc(fact.Ints, func(size int) bool { return size < 0 || size != int(int32(size)) }) {
			return nil
		}
		value := infer.IntTensor(dtype, shape, fact.Ints)
		if value == nil {
			return nil
		}
		values = append(values, value)
	}
	return values
}

// evaluate runs a node's kernel, if it is one of Troupe's own and small. If it fails, it will again in the step.
func (f *folder) evaluate(n *graph.Node) (outputs []*tensor.Tensor) {
	def := n.Def
	if !graph.IsBuiltIn(def) || def.Kernel == nil || def.Cost == nil || def.Shape == nil || f.deviceType(n) != device.CPU {
		return nil
	}
	defer func() {
		if recover() != nil {
			outputs = nil
		}
	}()
	inputs, read := f.decodeInputs(n)
	if inputs == nil {
		return nil
	}
	written, ok := outputBytes(n, inputs)
	if !ok || written > read+maxFoldedGrowth {
		return nil
	}
	cost := n.CostFunc()(inputs)
	if cost > f.budget-written {
		return nil
	}
	f.budget -= cost + written
	outputs = make([]*tensor.Tensor, len(n.OutputTypes))
	kernel, err := def.Kernel(&n.Node)
	defer subnormal.Flush().Restore()
	if err != nil || f.context.Call(kernel, inputs, outputs) != nil {
		return nil
	}
	return outputs
}

func (f *folder) decodeInputs(n *graph.Node) (inputs []*tensor.Tensor, bytes int) {
	for _, input := range n.Inputs {
		size, ok := constantBytes(f.constantOf(input))
		if bytes += size; !ok || bytes > min(maxFoldedInput, f.budget) {
			return nil, 0
		}
	}
	f.budget -= bytes
	for _, input := range n.Inputs {
		value, err := f.constantOf(input).Tensor("value")
		if err != nil || value.DType() != input.DType() {
			return nil, 0
		}
		inputs = append(inputs, value.Freeze())
	}
	return inputs, bytes
}

// constantBytes returns the size of a Const's value without decoding it, if its type is plain.
func constantBytes(n *graph.Node) (int, bool) {
	value := n.Attrs["value"].GetTensor()
	return bytesOf(tensor.DType(value.GetDtype()), tensor.ShapeFromProto(value.GetTensorShape()))
}

func bytesOf(dtype tensor.DType, partial tensor.PartialShape) (int, bool) {
	shape, ok := partial.Full()
	if !ok || !dtype.IsPlain() || shape.Check() != nil {
		return 0, false
	}
	return kernelutil.Product(shape.Size(), dtype.Size()), true
}

// outputBytes tells how much a kernel would allocate, before it does.
func outputBytes(n *graph.Node, inputs []*tensor.Tensor) (bytes int, ok bool) {
	if n.Op == "BroadcastGradientArgs" { // Its shape function can't tell, but its outputs are no longer than its longer input.
		return 0, true
	}
	in := op.Inference{Node: &n.Node, Outputs: make([]op.Fact, len(n.OutputTypes))}
	for _, input := range inputs {
		in.Inputs = append(in.Inputs, op.FactOf(input))
	}
	if n.Def.Shape(&in) != nil {
		return 0, false
	}
	for i, fact := range in.Outputs {
		size, ok := bytesOf(n.OutputTypes[i], fact.Shape)
		if !ok {
			return 0, false
		}
		bytes += size
	}
	return bytes, true
}

// fold puts constants in a node's place. They wait for what it did, and so are in its branch and its loop.
func (f *folder) fold(n *graph.Node, values []*tensor.Tensor) {
	if len(values) > 1 && f.Preserved[n] {
		return
	}
	f.waitFor(n, n.Inputs...)
	if len(values) == 1 {
		f.replace(n, "Const", constantAttrs(values[0]))
		return
	}
	f.replace(n, "NoOp", nil)
	for i, value := range values {
		part := f.add(n, "folded", "Const", constantAttrs(value))
		if f.parts[n.Out(i)] = part.Out(0); len(n.Controls) > 0 {
			part.After(n)
		}
	}
}

func constantAttrs(value *tensor.Tensor) op.Attrs {
	return op.With("dtype", value.DType(), "value", value)
}
