package compile

import (
	"fmt"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

type types []tensor.DType

// fit reports whether the types are the same, as far as they are known.
func (t types) fit(other types) bool {
	return slices.EqualFunc(t, other, func(a, b tensor.DType) bool { return a == b || a == tensor.Invalid })
}

// within returns the site of a branch or a loop's function, all of whose inputs come after pivot.
func (at site) within(pivot *graph.Node) site {
	at.pivot, at.inputsWait = pivot, true
	return at
}

func (e *expander) lowerIf(at site) (expansion, error) {
	n := at.caller
	predicate := at.guard(e.add(at, "predicate", "ToBool", nil, n.Inputs[0])).Out(0)
	return e.lowerBranches(at, predicate, "Switch", nil, []string{"else/", "then/"}, n.Func("else_branch"), n.Func("then_branch"))
}

func (e *expander) lowerCase(at site) (expansion, error) {
	branches := at.caller.Funcs("branches")
	scopes := make([]string, len(branches))
	for i := range scopes {
		scopes[i] = fmt.Sprintf("branch%d/", i)
	}
	index := at.guard(e.add(at, "index", "Identity", nil, at.caller.Inputs[0])).Out(0)
	return e.lowerBranches(at, index, "_SwitchN", op.With("num_outs", len(branches)), scopes, branches...)
}

// lowerBranches switches each input into the branch that choice picks, and merges the branches' results.
func (e *expander) lowerBranches(
	at site, choice graph.Output, switchOp string, switchAttrs op.Attrs, scopes []string, branches ...*tfpb.NameAttrList,
) (expansion, error) {
	n := at.caller
	pivots := e.add(at, "pivots", switchOp, switchAttrs, choice, choice)
	var switches []*graph.Node
	for _, input := range n.Inputs[1:] {
		switches = append(switches, e.add(at, "switch", switchOp, switchAttrs, input, choice))
	}
	alternatives := make([][]graph.Output, len(n.OutputTypes)+1) // The last tells that the branch has finished.
	for b, branch := range branches {
		f, err := e.instantiate(at, branch, n.InputTypes[1:], n.OutputTypes)
		if err != nil {
			return expansion{}, err
		}
		args := make([]graph.Output, len(switches))
		for i, s := range switches {
			args[i] = s.Out(b)
		}
		inside := at.within(e.add(at, scopes[b]+"pivot", "Identity", nil, pivots.Out(b)))
		results, effects := e.inline(inside, scopes[b], f, args)
		done := e.add(at, scopes[b]+"done", "Identity", nil, inside.pivot.Out(0)).After(effects)
		for i, result := range append(results, done.Out(0)) {
			alternatives[i] = append(alternatives[i], result)
		}
	}
	merged := make([]graph.Output, len(alternatives))
	for i, inputs := range alternatives {
		merged[i] = e.add(at, "merge", "Merge", nil, inputs...).Out(0)
	}
	last := len(merged) - 1
	return e.conclude(at, merged[:last], merged[last].Node), nil
}

// lowerWhile makes a loop of Enter, Merge, Switch, NextIteration and Exit nodes.
// A value that the body returns unchanged just enters, as an invariant.
func (e *expander) lowerWhile(at site) (expansion, error) {
	n := at.caller
	test, err := e.instantiate(at, n.Func("cond"), n.InputTypes, nil)
	if err != nil {
		return expansion{}, err
	}
	step, err := e.instantiate(at, n.Func("body"), n.InputTypes, n.OutputTypes)
	if err != nil {
		return expansion{}, err
	}
	if len(test.Results) != 1 || len(n.Inputs) == 0 {
		return expansion{}, errs.Invalid("a loop needs at least one loop variable, and a cond function with one result")
	}
	carried := carriedValues(step)
	driver := drivingValue(test, carried)
	values := make([]graph.Output, len(n.Inputs))
	for i, input := range n.Inputs {
		_, isCarried := slices.BinarySearch(carried, i)
		attrs := op.With("frame_name", n.Name, "is_constant", !isCarried, "parallel_iterations", n.Int("parallel_iterations"))
		values[i] = at.guard(e.add(at, "enter", "Enter", attrs, input)).Out(0)
	}
	merges := make([]*graph.Node, len(values))
	for _, i := range carried {
		merges[i] = e.add(at, "merge", "Merge", nil, values[i], values[i]) // The second input becomes the back edge.
		values[i] = merges[i].Out(0)
	}

	condition, _ := e.inline(at.within(merges[driver]), "test/", test, values)
	goOn := e.add(at, "go_on", "LoopCond", nil, e.add(at, "predicate", "ToBool", nil, condition[0]).Out(0)).Out(0)
	results := make([]graph.Output, len(values))
	for _, i := range carried {
		s := e.add(at, "switch", "Switch", nil, values[i], goOn)
		results[i], values[i] = e.add(at, "exit", "Exit", nil, s.Out(0)).Out(0), s.Out(1)
	}

	next, _ := e.inline(at.within(e.add(at, "pivot", "Identity", nil, values[driver])), "body/", step, values)
	for i, input := range n.Inputs {
		if merges[i] != nil {
			merges[i].Inputs[1] = e.add(at, "next", "NextIteration", nil, next[i]).Out(0)
		} else {
			results[i] = e.follow(at, "unchanged", input).After(results[driver].Node).Out(0)
		}
	}
	var awaited []graph.Output
	for i, result := range results {
		if i == driver || !isCounter(step, i) {
			awaited = append(awaited, result)
		}
	}
	return expansion{results, e.conclude(at, awaited, nil).finished}, nil
}

// drivingValue returns the carried value whose Merge and Switch stand for an iteration.
// One that the test reads must be computed anyway, and comes before the condition.
func drivingValue(test *function, carried []int) int {
	uses := test.Uses()
	return carried[max(slices.IndexFunc(carried, func(i int) bool { return uses[test.Args[i].ID()] > 0 }), 0)]
}

// isCounter reports whether a body just adds a scalar to an int32 value. That can't fail,
// so it need not run unless it is used. TensorFlow gives every loop such a count of its iterations.
func isCounter(step *function, i int) bool {
	sum := step.origin(i)
	if sum.Op != "AddV2" || len(sum.Controls) > 0 || sum.Inputs[0].Node != step.Args[i] || sum.Type("T") != tensor.Int32 {
		return false
	}
	one := sum.Inputs[1].Node
	return one.Op == "Const" && len(one.Controls) == 0 && len(one.Attrs["value"].GetTensor().GetTensorShape().GetDim()) == 0
}

// carriedValues returns which values a loop's body changes. The first is always
// carried, since some Merge and Switch must drive the loop.
func carriedValues(step *function) []int {
	carried := []int{0}
	for i := 1; i < len(step.Results); i++ {
		if step.origin(i) != step.Args[i] {
			carried = append(carried, i)
		}
	}
	return carried
}

// origin returns the node that a result comes from, by way of any Identity nodes.
func (f *function) origin(result int) *graph.Node {
	n := f.Results[result].Node
	// An Identity with control inputs may be all that keeps them, unless the function lists its effects.
	for n.Op == "Identity" && (len(n.Controls) == 0 || len(f.Effects) > 0) {
		n = n.Inputs[0].Node
	}
	return n
}
