package infer

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// A function is solved afresh for each call, so a few that each call the next twice
// are any amount of work. Past these limits, a call's results are unknown.
const (
	baseVisits    = 1 << 16 // nodes to visit in functions
	visitsPerNode = 32      // added to that for each node of each function
	maxCallDepth  = 100
)

type function struct {
	*body
	results []graph.Output
}

// follower infers the outputs of a node that runs functions.
type follower func(inputs []op.Fact) ([]op.Fact, error)

func (e *engine) followerOf(n *graph.Node) follower {
	switch n.Op {
	case "PartitionedCall", "StatefulPartitionedCall":
		return e.caller(n, n.Func("f"))
	case "If", "StatelessIf":
		return e.brancher(n.Func("then_branch"), n.Func("else_branch"))
	case "Case", "StatelessCase":
		return e.brancher(n.Funcs("branches")...)
	case "While", "StatelessWhile":
		return e.looper(n.Func("body"))
	}
	if e.library.Function(n.Op) != nil {
		return e.caller(n, &tfpb.NameAttrList{Name: n.Op, Attr: n.Attrs})
	}
	return nil
}

func (e *engine) caller(n *graph.Node, callee *tfpb.NameAttrList) follower {
	return func(inputs []op.Fact) ([]op.Fact, error) {
		results, s := e.call(callee, inputs)
		if s == nil {
			return nil, nil
		}
		if err := s.certainError(); err != nil {
			return nil, errs.New(errs.Code(err), "in function %q, which %q calls: %w", callee.GetName(), n.Name, err)
		}
		return results, nil
	}
}

func (e *engine) brancher(branches ...*tfpb.NameAttrList) follower {
	return func(inputs []op.Fact) (outputs []op.Fact, _ error) {
		for i, branch := range branches {
			results, _ := e.call(branch, inputs[1:])
			if i > 0 {
				results = eitherOfEach(outputs, results)
			}
			outputs = results
		}
		return outputs, nil
	}
}

// looper forgets whatever the body may change, until it changes nothing that is known.
func (e *engine) looper(step *tfpb.NameAttrList) follower {
	return func(values []op.Fact) ([]op.Fact, error) {
		for {
			results, _ := e.call(step, values)
			next := eitherOfEach(values, results)
			if slices.EqualFunc(values, next, same) {
				return next, nil
			}
			values = next
		}
	}
}

// call returns what is known of a function's results, or nils if it can't be followed.
func (e *engine) call(callee *tfpb.NameAttrList, args []op.Fact) ([]op.Fact, *solution) {
	f := e.instantiate(callee)
	if f == nil || e.budget < len(f.order) || len(e.calls) >= maxCallDepth || slices.Contains(e.calls, callee.GetName()) {
		return nil, nil
	}
	e.budget, e.calls = e.budget-len(f.order), append(e.calls, callee.GetName())
	s := e.solve(f.body, append([]op.Fact{}, args...))
	e.calls = e.calls[:len(e.calls)-1]
	results := make([]op.Fact, len(f.results))
	for i, result := range f.results {
		results[i] = s.fact(result)
	}
	return results, s
}

// instantiate returns nil for a function that is missing or malformed. The compiler reports those.
func (e *engine) instantiate(callee *tfpb.NameAttrList) *function {
	key, err := proto.MarshalOptions{Deterministic: true}.Marshal(callee)
	if f, tried := e.functions[string(key)]; tried || err != nil {
		return f
	}
	e.functions[string(key)] = nil
	instance, err := e.library.Instantiate(callee)
	if err != nil {
		return nil
	}
	if b, err := newBody(instance.Graph); err == nil {
		e.functions[string(key)], e.budget = &function{b, instance.Results}, e.budget+visitsPerNode*len(b.order)
	}
	return e.functions[string(key)]
}
