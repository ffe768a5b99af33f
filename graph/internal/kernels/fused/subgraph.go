package fused

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Value numbers a node's inputs, and then the outputs of its subgraph's steps.
type Value int

// Subgraph is the ops that one node stands for.
type Subgraph struct {
	*op.Node
	Registry *op.Registry

	types   []tensor.DType // by value
	steps   []step
	results []Value
	err     error // the first mistake, after which nothing more is added
}

type step struct {
	*op.Node
	inputs []Value
	origin *origin // may be nil
}

// origin is the node of the user's graph that an error must name.
type origin struct{ name, op string }

func (s *step) blame(err error) error {
	if err == nil || s.origin == nil {
		return err
	}
	return errs.AtNode(err, s.origin.name, s.origin.op)
}

// Expansion adds a node's steps to its subgraph, and returns its outputs.
type Expansion func(g *Subgraph) []Value

func (expand Expansion) of(n *op.Node, registry *op.Registry) *Subgraph {
	own := *n // It may be part of a graph, which the kernel must not keep alive.
	g := &Subgraph{Node: &own, Registry: cmp.Or(n.Ops, registry), types: slices.Clone(n.InputTypes)}
	g.results = expand(g)
	return g
}

// Op returns the op whose nodes expand so. The cost is for a node that has no product or pool, and is not all one formula.
func (expand Expansion) Op(registry *op.Registry, signature string, cost kernelutil.CostFunc) op.Op {
	return op.Op{
		Signature: signature, Cost: cost,
		NodeCost: func(n *op.Node) kernelutil.CostFunc { return expand.of(n, registry).cost() },
		Shape:    func(in *op.Inference) error { return expand.of(in.Node, registry).infer(in) },
		Kernel:   func(n *op.Node) (op.Kernel, error) { return expand.of(n, registry).kernel() },
	}
}

// Fail refuses the node, unless it has been refused already.
func (g *Subgraph) Fail(err error) { g.err = cmp.Or(g.err, err) }

// Add adds an op, and returns its first output. The others follow that.
func (g *Subgraph) Add(name string, attrs op.Attrs, inputs ...Value) Value {
	def := g.Registry.Find(name)
	if def == nil {
		g.Fail(errs.New(codes.Unimplemented, "op %q is not registered", name))
	}
	if g.err != nil {
		return 0
	}
	var n op.Node
	if attrs, g.err = def.InferAttrs(attrs, g.TypesOf(inputs)); g.err == nil {
		n, g.err = def.Bind(g.Name, attrs)
	}
	if types := g.TypesOf(inputs); g.err == nil && !slices.Equal(n.InputTypes, types) {
		g.Fail(errs.Invalid("%s takes inputs of %v, but is given %v", name, n.InputTypes, types))
	}
	if g.err != nil {
		return 0
	}
	if product, ok := strings.CutPrefix(name, "_Fused"); ok && slices.Contains(stagedProducts, product) {
		return g.addStages(product, &n, inputs)
	}
	return g.append(step{Node: &n, inputs: inputs})
}

func (g *Subgraph) append(s step) (first Value) {
	first, g.steps, g.types = Value(len(g.types)), append(g.steps, s), append(g.types, s.OutputTypes...)
	return first
}

// TypesOf returns the types of some values.
func (g *Subgraph) TypesOf(values []Value) []tensor.DType { return pick(g.types, values) }

// Span returns so many values in a row.
func Span(first Value, count int) []Value {
	values := make([]Value, count)
	for i := range values {
		values[i] = first + Value(i)
	}
	return values
}

func pick[T any](all []T, values []Value) []T {
	picked := make([]T, len(values))
	for i, v := range values {
		picked[i] = all[v]
	}
	return picked
}

func (g *Subgraph) infer(in *op.Inference) error {
	if g.err != nil {
		return g.err
	}
	facts := slices.Clone(in.Inputs)
	for _, s := range g.steps {
		inference := op.Inference{Node: s.Node, Inputs: pick(facts, s.inputs), Outputs: make([]op.Fact, len(s.OutputTypes))}
		if s.Def.Shape == nil {
			return nil
		}
		if err := s.Def.Shape(&inference); err != nil && s.origin != nil {
			return nil // The kernel can tell which node's shapes clash.
		} else if err != nil {
			return err
		}
		facts = append(facts, inference.Outputs...)
	}
	copy(in.Outputs, pick(facts, g.results))
	return nil
}

// cost is that of the subgraph's formula, if it is all one, or else of its product or pool and what follows.
// The node's first input then stands for what earlier steps make, which is at most that input with padding.
func (g *Subgraph) cost() kernelutil.CostFunc {
	if g.err != nil {
		return nil
	}
	split, bodies := g.lower()
	if weight, ok := g.elementCost(); split == 0 && ok {
		return arith.BroadcastCost(weight)
	} else if split == 0 {
		return formula.New(g.body(0, bodies, Span(0, len(g.InputTypes)))).Cost
	}
	i := slices.IndexFunc(g.steps[:split], func(s step) bool { return s.Def.NodeCost != nil || products[s.Def.Proto.GetName()] != nil })
	if i < 0 {
		return nil
	}
	cost, values := g.steps[i].CostFunc(), slices.Clone(g.steps[i].inputs)
	for j, v := range values {
		if int(v) >= len(g.InputTypes) {
			values[j] = 0
		}
	}
	if slices.Equal(values, Span(0, len(values))) {
		rest := g.costAfter(len(values))
		return func(inputs []*tensor.Tensor) int { return cost(inputs[:len(values)]) + rest(inputs) }
	}
	return func(inputs []*tensor.Tensor) int { return cost(pick(inputs, values)) }
}

// costAfter counts the elements that a formula brings to a product of so many factors, which may itself be small.
func (g *Subgraph) costAfter(factors int) kernelutil.CostFunc {
	var sizes []Value
	for _, s := range g.steps {
		if name := s.Def.Proto.GetName(); (name == "BroadcastTo" || name == "Tile") && int(s.inputs[1]) < len(g.InputTypes) {
			sizes = append(sizes, s.inputs[1])
		}
	}
	return func(inputs []*tensor.Tensor) int {
		cost := kernelutil.Linear(inputs[factors:])
		for _, v := range sizes {
			cost += kernelutil.ShapeSize(inputs[v])
		}
		return cost
	}
}

// elementCost returns the cost of an element if the steps only broadcast their inputs. That spares each call a plan.
func (g *Subgraph) elementCost() (nanoseconds int, ok bool) {
	const cheapPerNanosecond = 4
	cheap := 0
	for _, s := range g.steps {
		lowered := Lower(s.Node)
		if lowered == nil || lowered.ReadsInts || lowered.Reduces || lowered.IsView {
			return 0, false
		}
		if lowered.Cost > 1 {
			nanoseconds += lowered.Cost
		} else {
			cheap++
		}
	}
	return max(nanoseconds+cheap/cheapPerNanosecond, 2), true
}
