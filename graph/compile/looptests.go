package compile

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// cutLoop is a loop with an edge between locations, in it or in a loop inside it.
type cutLoop struct {
	frame          *graph.Frame
	nodes          []*graph.Node // with those of the loops inside it
	enters         []*graph.Node
	nextIterations []*graph.Node
	loopCond       *graph.Node // may be nil
}

// loopTests returns, for each cut loop, the node that tells its control loops whether another iteration follows.
// A loop with no NextIteration has none.
//
// On one device, another follows if any NextIteration is live. In a well-formed loop the LoopCond
// says that too, and sooner. Any other loop gets nodes that watch its NextIteration nodes.
func (p *partitioner) loopTests() map[*graph.Frame]*graph.Node {
	tests := map[*graph.Frame]*graph.Node{}
	for _, l := range p.cutLoops() {
		switch {
		case len(l.nextIterations) == 0:
		case l.obeysLoopCond(p.scopes):
			tests[l.frame] = l.loopCond
		default:
			tests[l.frame] = p.addAnyLive(l.nextIterations)
		}
		for len(p.scopes) < len(p.graph.Nodes()) {
			p.scopes = append(p.scopes, graph.Scope{Runs: l.frame, Outputs: l.frame})
		}
	}
	return tests
}

func (p *partitioner) cutLoops() (loops []*cutLoop) {
	byFrame := map[*graph.Frame]*cutLoop{}
	for id, n := range p.graph.Nodes() {
		for source := range n.Sources {
			for frame := p.scopes[id].Runs; frame != nil && byFrame[frame] == nil && p.isCut(source, n); frame = frame.Parent {
				byFrame[frame] = &cutLoop{frame: frame}
				loops = append(loops, byFrame[frame])
			}
		}
	}
	for id, n := range p.graph.Nodes() {
		scope := p.scopes[id]
		for frame := scope.Runs; frame != nil; frame = frame.Parent {
			if l := byFrame[frame]; l != nil {
				l.nodes = append(l.nodes, n)
			}
		}
		switch l := byFrame[scope.Outputs]; {
		case l == nil:
		case n.Role() == graph.Enter:
			l.enters = append(l.enters, n)
		case n.Role() == graph.NextIteration:
			l.nextIterations = append(l.nextIterations, n)
		case n.Op == "LoopCond":
			l.loopCond = n
		}
	}
	return loops
}

// obeysLoopCond reports whether control loops that follow the LoopCond give the results of one device.
func (l *cutLoop) obeysLoopCond(scopes []graph.Scope) bool {
	if l.loopCond == nil {
		return false
	}
	// Unless the LoopCond is true, no value may go on.
	live := l.mayBeLive(slices.Concat(l.enters, l.nextIterations), func(o graph.Output) bool {
		return o.Index == 1 && o.Node.Role() == graph.Switch && o.Node.Inputs[1].Node == l.loopCond
	})
	if slices.ContainsFunc(l.nextIterations, func(n *graph.Node) bool { return live[n] }) {
		return false
	}
	// If it is true and yet no value goes on, the control loops run one more iteration, which must do nothing.
	invariants := slices.DeleteFunc(slices.Clone(l.enters), (*graph.Node).IsLoopHead)
	live = l.mayBeLive(invariants, func(graph.Output) bool { return false })
	return !slices.ContainsFunc(l.nodes, func(n *graph.Node) bool {
		leaves := scopes[n.ID()].Outputs == l.frame.Parent
		return live[n] && (n == l.loopCond || leaves || n.Role() == graph.Merge || n.Def == nil || n.Def.Proto.GetIsStateful())
	})
}

// mayBeLive returns the nodes that can be live in an iteration that starts with the given values.
func (l *cutLoop) mayBeLive(start []*graph.Node, isDead func(graph.Output) bool) map[*graph.Node]bool {
	live, waiting, consumers := map[*graph.Node]bool{}, map[*graph.Node]int{}, map[*graph.Node][]*graph.Node{}
	for _, n := range l.nodes {
		controls := n.Controls
		switch waiting[n] = len(n.Inputs) + len(controls); {
		case n.Op == "ControlTrigger":
			live[n], start = true, append(start, n)
			continue
		case n.Role() == graph.Merge:
			waiting[n], controls = 1, nil
		}
		for _, input := range n.Inputs {
			if !isDead(input) {
				consumers[input.Node] = append(consumers[input.Node], n)
			}
		}
		for _, control := range controls {
			consumers[control] = append(consumers[control], n)
		}
	}
	for i := 0; i < len(start); i++ { // It grows.
		for _, n := range consumers[start[i]] {
			if waiting[n]--; waiting[n] == 0 {
				live[n], start = true, append(start, n)
			}
		}
		delete(consumers, start[i]) // A NextIteration may come round again.
	}
	return live
}

// addAnyLive adds a node that is true if any of some NextIteration nodes is live, and is otherwise dead.
func (p *partitioner) addAnyLive(nextIterations []*graph.Node) *graph.Node {
	const name = "_cloop"
	var flags []graph.Output
	for _, next := range nextIterations {
		identity := "Identity"
		if next.Inputs[0].DType().IsRef() {
			identity = "RefIdentity"
		}
		value := p.add(next, p.NewName(name), identity, nil, next.Inputs[0]).After(next.Controls...)
		flag := p.add(next, p.NewName(name), "Const", op.With("dtype", tensor.Bool, "value", tensor.Scalar(true)))
		flags = append(flags, flag.After(value).Out(0))
	}
	return p.add(nextIterations[0], p.NewName(name), "Merge", nil, flags...)
}
