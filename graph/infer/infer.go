// Package infer works out what can be known of a graph's tensors before it runs:
// their shapes, and the values of small ones.
//
// Unless [Options.AssumeValidFeeds] is set, every fact holds in every run of the
// graph in which only placeholders are fed, so an optimizer may rewrite by it.
// Annotations that nothing enforces, such as _output_shapes, are never read.
package infer

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// FeedShapeAttr is the attribute of an _Arg node that gives the shape against
// which its feed is checked when a step starts.
const FeedShapeAttr = "_feed_shape"

// Options say how much to infer, and what to report.
type Options struct {
	// AssumeValidFeeds trusts the shapes that placeholders and variables declare. They
	// are otherwise unknown, since any step may assign a variable another shape.
	AssumeValidFeeds bool
	// Aggressive runs the kernel of each small, stateless node whose inputs are all known.
	Aggressive bool
	// InputValues and OutputValues add known values to [Properties.Inputs] and [Properties.Outputs].
	InputValues, OutputValues bool
	// KeepGoing leaves a faulty node's outputs unknown, where [Graph] would return an error.
	KeepGoing bool
}

// Properties is what is known of a graph's tensors. It outlives changes to the
// graph, and knows nothing of the nodes that were added since.
type Properties struct {
	options Options
	facts   map[*graph.Node][]op.Fact
}

// Graph infers the properties of a graph's tensors. It returns an error for a
// node that is sure to run and sure to fail, or whose shape function panics. A
// faulty node in a branch or a loop's body just has unknown outputs.
func Graph(g *graph.Graph, options Options) (*Properties, error) {
	whole, err := newBody(g)
	if err != nil {
		return nil, err
	}
	e := &engine{Options: options, library: g.Library, functions: map[string]*function{}, budget: baseVisits}
	s := e.solve(whole, nil)
	if !options.KeepGoing {
		if err := cmp.Or(e.panicked, s.certainError()); err != nil {
			return nil, err
		}
	}
	p := &Properties{options: options, facts: make(map[*graph.Node][]op.Fact, len(s.facts))}
	for id, n := range g.Nodes() {
		p.facts[n] = s.facts[id]
	}
	return p, nil
}

// Fact returns what is known of a tensor. The caller must not change its slices or its value.
func (p *Properties) Fact(o graph.Output) op.Fact { return factAt(p.facts[o.Node], o.Index) }

func factAt(facts []op.Fact, index int) op.Fact {
	if index < 0 || index >= len(facts) {
		return op.Fact{}
	}
	return facts[index]
}

// Inputs describes each of a node's inputs, control inputs aside.
func (p *Properties) Inputs(n *graph.Node) []*tfpb.OpInfo_TensorProperties {
	described := make([]*tfpb.OpInfo_TensorProperties, len(n.Inputs))
	for i, input := range n.Inputs {
		described[i] = describe(input.DType(), p.Fact(input), p.options.InputValues)
	}
	return described
}

// Outputs describes each of a node's outputs.
func (p *Properties) Outputs(n *graph.Node) []*tfpb.OpInfo_TensorProperties {
	described := make([]*tfpb.OpInfo_TensorProperties, len(n.OutputTypes))
	for i, dtype := range n.OutputTypes {
		described[i] = describe(dtype, p.Fact(n.Out(i)), p.options.OutputValues)
	}
	return described
}

func describe(dtype tensor.DType, fact op.Fact, withValue bool) *tfpb.OpInfo_TensorProperties {
	described := &tfpb.OpInfo_TensorProperties{Dtype: tfpb.DataType(dtype), Shape: fact.Shape.Proto()}
	if withValue && fact.Value != nil {
		described.Value = fact.Value.Proto()
	}
	return described
}

// Weights returns what a node keeps from step to step, if it is a variable or a constant.
func (p *Properties) Weights(n *graph.Node) (tensor.Spec, bool) {
	switch fact := p.Fact(n.Out(0)); {
	case n.Op == "VarHandleOp" && len(fact.Holds) > 0:
		return fact.Holds[0], true
	case n.Op == "Const" || n.Op == "Variable" || n.Op == "VariableV2":
		return tensor.Spec{DType: n.Out(0).DType().Base(), Shape: fact.Shape}, true
	}
	return tensor.Spec{}, false
}
