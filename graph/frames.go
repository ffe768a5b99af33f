package graph

import "fmt"

// Role is the part that a node plays in branches and loops.
type Role uint8

// The roles. Each but Ordinary is named after its op, and covers that op's variants.
const (
	Ordinary Role = iota
	Switch
	Merge
	Enter
	Exit
	NextIteration
)

// SwitchesAttr is the attribute of a _Retval node that lists the Switch nodes that can leave it dead.
const SwitchesAttr = "_switches"

// Role returns the part that the node plays in branches and loops.
func (n *Node) Role() Role {
	switch n.Op {
	case "Switch", "RefSwitch", "_SwitchN":
		return Switch
	case "Merge", "RefMerge":
		return Merge
	case "Enter", "RefEnter":
		return Enter
	case "Exit", "RefExit":
		return Exit
	case "NextIteration", "RefNextIteration":
		return NextIteration
	}
	return Ordinary
}

// IsInvariant reports whether the node is an Enter whose value every iteration sees.
func (n *Node) IsInvariant() bool { return n.Role() == Enter && n.Bool("is_constant") }

// IsLoopHead reports whether the node has a value in only some of its loop's iterations.
func (n *Node) IsLoopHead() bool {
	role := n.Role()
	return role == NextIteration || role == Enter && !n.IsInvariant()
}

// Frame is a loop. The frame of what is in no loop is nil.
type Frame struct {
	Name               string
	Parent             *Frame
	ParallelIterations int
}

// String describes the frame, for messages.
func (f *Frame) String() string {
	if f == nil {
		return "no loop"
	}
	return fmt.Sprintf("loop %q", f.Name)
}

// Scope is where a node stands among loops. Its two frames differ only for Enter and Exit nodes.
type Scope struct {
	Runs    *Frame // the frame of its inputs
	Outputs *Frame
}

// Scopes returns each node's scope, by ID. It is an error for a node's inputs to
// come from different frames, since that node could never run.
func (g *Graph) Scopes() ([]Scope, error) {
	order, err := g.Sorted()
	if err != nil {
		return nil, err
	}
	scopes, frames := make([]Scope, len(g.nodes)), map[string]*Frame{}
	for _, n := range order {
		var frame *Frame
		for source := range n.Sources {
			if !isBackEdge(source, n) {
				frame = scopes[source.id].Outputs
				break
			}
		}
		outputs, err := outputFrame(n, frame, frames)
		if err != nil {
			return nil, err
		}
		scopes[n.id] = Scope{Runs: frame, Outputs: outputs}
	}
	for _, n := range order {
		for source := range n.Sources {
			if from, to := scopes[source.id].Outputs, scopes[n.id].Runs; from != to {
				return nil, n.Errorf("the node is in %v, but its input %q is in %v", to, source.Name, from)
			}
		}
	}
	return scopes, nil
}

func outputFrame(n *Node, frame *Frame, frames map[string]*Frame) (*Frame, error) {
	switch role := n.Role(); {
	case role == Enter:
		name := n.Str("frame_name")
		if frames[name] == nil {
			frames[name] = &Frame{Name: name, Parent: frame, ParallelIterations: max(n.Int("parallel_iterations"), 1)}
		}
		if loop := frames[name]; loop.Parent != frame {
			return nil, n.Errorf("the node enters %v from %v, but another node enters that loop from %v", loop, frame, loop.Parent)
		}
		return frames[name], nil
	case frame == nil && (role == Exit || role == NextIteration):
		return nil, n.Errorf("the node must be in a loop")
	case role == Exit:
		return frame.Parent, nil
	}
	return frame, nil
}

// SortedByLoop sorts the nodes so that each loop's Exit nodes come after all its Enter nodes,
// which a plain order doesn't promise: an Exit needs the body's invariants only by a back edge.
// There is no such order if a loop's input comes from its own result.
func (g *Graph) SortedByLoop(scopes []Scope) ([]*Node, error) {
	tied := g.Clone()
	gates := map[*Frame]*Node{}
	for id, n := range tied.Nodes() {
		if frame := scopes[id].Outputs; n.Role() == Enter {
			if gates[frame] == nil {
				gates[frame] = tied.Copy(n.Name, &Node{Op: "NoOp"})
			}
			gates[frame].Controls = append(gates[frame].Controls, n)
		}
	}
	for id, n := range g.Nodes() {
		if n.Role() == Exit {
			tied.Nodes()[id].After(gates[scopes[id].Runs])
		}
	}
	sorted, err := tied.Sorted()
	var order []*Node
	for _, n := range sorted {
		if n.ID() < len(scopes) {
			order = append(order, g.Nodes()[n.ID()])
		}
	}
	return order, err
}
