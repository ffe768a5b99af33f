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

// infer returns the outputs of a node, by way of its functions if it runs any.
func (e *engine) infer(n *graph.Node, inputs []op.Fact) ([]op.Fact, error) {
	switch n.Op {
	case "PartitionedCall", "StatefulPartitionedCall":
		return e.inferCall(n, n.Func("f"), inputs)
	case "If", "StatelessIf":
		return e.inferBranches(inputs[1:], n.Func("then_branch"), n.Func("else_branch")), nil
	case "Case", "StatelessCase":
		return e.inferBranches(inputs[1:], n.Funcs("branches")...), nil
	case "While", "StatelessWhile":
		return e.inferLoop(n.Func("body"), inputs), nil
	}
	if e.library.Function(n.Op) != nil {
		return e.inferCall(n, &tfpb.NameAttrList{Name: n.Op, Attr: n.Attrs}, inputs)
	}
	return e.apply(n, inputs)
}

func (e *engine) inferCall(n *graph.Node, callee *tfpb.NameAttrList, args []op.Fact) ([]op.Fact, error) {
	results, s := e.call(callee, args)
	if s == nil {
		return nil, nil
	}
	if err := s.certainError(); err != nil {
		return nil, errs.New(errs.Code(err), "in function %q, which %q calls: %w", callee.GetName(), n.Name, err)
	}
	return results, nil
}

func (e *engine) inferBranches(args []op.Fact, branches ...*tfpb.NameAttrList) (outputs []op.Fact) {
	for i, branch := range branches {
		results, _ := e.call(branch, args)
		if i > 0 {
			results = eitherOfEach(outputs, results)
		}
		outputs = results
	}
	return outputs
}

// inferLoop forgets whatever the body may change, until it changes nothing that is known.
func (e *engine) inferLoop(step *tfpb.NameAttrList, values []op.Fact) []op.Fact {
	for {
		results, _ := e.call(step, values)
		next := eitherOfEach(values, results)
		if slices.EqualFunc(values, next, same) {
			return next
		}
		values = next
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
