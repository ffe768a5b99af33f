package infer

import (
	"container/heap"
	"slices"
	"sort"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// engine is the state of one call of [Graph].
type engine struct {
	Options
	library    *graph.Library
	functions  map[string]*function // by name and attributes; nil if it can't be instantiated
	calls      []string             // the functions that are being followed
	budget     int                  // how many more nodes of functions may be visited
	valueBytes int                  // of the values that have been kept, and are not small
	env        *op.Env              // for the kernels that it runs
	panicked   error                // the first panic of a shape function
}

// body is a graph or a function, laid out for solving.
type body struct {
	order     []*graph.Node
	consumers [][]int // by ID, the places in order of the nodes that take its outputs
}

func newBody(g *graph.Graph) (*body, error) {
	order, err := g.Sorted()
	if err != nil {
		return nil, err
	}
	b := &body{order: order, consumers: make([][]int, len(order))}
	for place, n := range order {
		for _, input := range n.Inputs {
			b.consumers[input.Node.ID()] = append(b.consumers[input.Node.ID()], place)
		}
	}
	return b, nil
}

// solution is what is known of a body, given its arguments.
type solution struct {
	*body
	args   []op.Fact   // nil for a whole graph
	facts  [][]op.Fact // by ID; nil until the node is first visited
	errors map[*graph.Node]error
}

func (s *solution) fact(o graph.Output) op.Fact { return factAt(s.facts[o.Node.ID()], o.Index) }

// solve visits the nodes in order. A loop starts from what enters it; when a back
// edge brings something else, the nodes that this affects are visited again,
// earliest first. A Merge's facts only get less precise, so that soon ends.
func (e *engine) solve(b *body, args []op.Fact) *solution {
	s := &solution{body: b, args: args, facts: make([][]op.Fact, len(b.order)), errors: map[*graph.Node]error{}}
	stale, isStale := &places{}, make([]bool, len(b.order))
	for reached := 0; reached < len(b.order) || stale.Len() > 0; {
		place := reached
		if stale.Len() > 0 {
			place = heap.Pop(stale).(int)
			isStale[place] = false
		} else {
			reached++
		}
		n := b.order[place]
		if !e.visit(s, n) {
			continue
		}
		for _, consumer := range b.consumers[n.ID()] {
			if consumer < reached && !isStale[consumer] {
				isStale[consumer] = true
				heap.Push(stale, consumer)
			}
		}
	}
	return s
}

// visit infers a node's outputs, and reports whether they changed.
func (e *engine) visit(s *solution, n *graph.Node) bool {
	outputs, err := e.outputsOf(s, n)
	delete(s.errors, n)
	if err != nil {
		s.errors[n], outputs = err, nil
	}
	if len(outputs) != len(n.OutputTypes) || outputs == nil {
		outputs = make([]op.Fact, len(n.OutputTypes))
	}
	for i, dtype := range n.OutputTypes {
		if dtype.IsRef() && !e.AssumeValidFeeds {
			outputs[i] = op.Fact{} // It may be assigned again before its consumer reads it.
		}
		outputs[i] = withValue(e.bounded(outputs[i]), dtype)
	}
	before := s.facts[n.ID()]
	s.facts[n.ID()] = outputs
	return before == nil || !slices.EqualFunc(before, outputs, same)
}

// A constant may give one element for a thousand, so there is a limit on the known values that are not small.
const (
	smallValue    = 32 // elements
	maxValueBytes = 64 << 20
)

// bounded forgets what would let facts grow without limit. No tensor has a rank over
// [tensor.MaxRank], but each of a chain of nodes may double the rank that is inferred.
func (e *engine) bounded(fact op.Fact) op.Fact {
	isTooLong := func(held tensor.Spec) bool { return len(held.Shape.Dims) > tensor.MaxRank }
	if len(fact.Shape.Dims) > tensor.MaxRank || slices.ContainsFunc(fact.Holds, isTooLong) {
		return op.Fact{}
	}
	if fact.Value != nil && fact.Value.Size() > smallValue {
		if e.valueBytes += fact.Value.Size() * fact.Value.DType().Size(); e.valueBytes > maxValueBytes {
			fact.Value = nil
		}
	}
	return fact
}

// outputsOf returns nil if it knows nothing.
func (e *engine) outputsOf(s *solution, n *graph.Node) ([]op.Fact, error) {
	switch {
	case n.Def == nil || len(n.Inputs) != len(n.InputTypes):
		return nil, nil
	case n.Role() == graph.Merge:
		return []op.Fact{s.merged(n), {Shape: tensor.Ranked()}}, nil
	case n.Op == "_Arg" && s.args != nil:
		return []op.Fact{factAt(s.args, n.Int("index"))}, nil
	case n.Op == "_Arg":
		return []op.Fact{{Shape: n.Shape(FeedShapeAttr)}}, nil
	case n.IsPlaceholder() && !e.AssumeValidFeeds:
		return nil, nil
	case n.Op == "VarHandleOp" && !e.AssumeValidFeeds:
		return []op.Fact{{Shape: tensor.Ranked(), Holds: []tensor.Spec{{DType: n.Type("dtype")}}}}, nil
	}
	inputs := make([]op.Fact, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = s.fact(input)
	}
	return e.infer(n, inputs)
}

// merged returns what is true of every input that has reached a Merge so far.
func (s *solution) merged(n *graph.Node) op.Fact {
	var arrived []op.Fact
	if before := s.facts[n.ID()]; before != nil {
		arrived = append(arrived, before[0])
	}
	for _, input := range n.Inputs {
		if s.facts[input.Node.ID()] != nil {
			arrived = append(arrived, s.fact(input))
		}
	}
	fact := factAt(arrived, 0)
	for _, input := range arrived {
		fact = either(fact, input)
	}
	return fact
}

// places is a heap, with the least on top.
type places struct{ sort.IntSlice }

func (p *places) Push(place any) { p.IntSlice = append(p.IntSlice, place.(int)) }

func (p *places) Pop() any {
	last := p.IntSlice[p.Len()-1]
	p.IntSlice = p.IntSlice[:p.Len()-1]
	return last
}
