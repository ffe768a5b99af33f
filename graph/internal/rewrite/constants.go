package rewrite

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// maxCopiedBytes is the size of the largest constant that is held on more devices than were chosen for it.
const maxCopiedBytes = 64 << 10

// copyConstantsToDevices gives each node outside loops a constant on its own device,
// which waits for nothing that the node doesn't wait for anyway.
func copyConstantsToDevices(g *Graph) { moveConstants(g, false) }

// hoistConstants does so for the nodes in loops. Their constants become invariants,
// which don't run, or cross between devices, in each iteration.
func hoistConstants(g *Graph) { moveConstants(g, true) }

type mover struct {
	*Graph
	*ancestry
	copies map[constantAt]*graph.Node
}

type constantAt struct {
	value  *tfpb.AttrValue
	frame  *graph.Frame
	device string
}

func moveConstants(g *Graph, inLoops bool) {
	scopes := make([]graph.Scope, len(g.Nodes()))
	if slices.ContainsFunc(g.order, func(n *graph.Node) bool { return n.Role() == graph.Enter }) {
		if scopes, g.err = g.Scopes(); g.err != nil {
			return
		}
	} else if inLoops {
		return
	}
	m := &mover{Graph: g, ancestry: newAncestry(g), copies: map[constantAt]*graph.Node{}}
	for _, n := range g.order {
		if frame := scopes[n.ID()].Runs; (frame != nil) == inLoops && !n.IsInvariant() {
			m.copyInputs(n, frame)
		}
		m.visit(n)
	}
}

func (m *mover) copyInputs(n *graph.Node, frame *graph.Frame) {
	var others []graph.Output // what n will still wait for
	for i, input := range n.Inputs {
		constant := m.behindInvariants(input.Node)
		if constant == nil || len(constant.Controls) == 0 && constant.Device == n.Device {
			continue
		}
		if constant.Device != n.Device && !isSmall(constant) {
			continue
		}
		if len(constant.Controls) > 0 {
			if others == nil {
				others = slices.DeleteFunc(slices.Clone(n.Inputs), func(o graph.Output) bool { return o.Node.Op == "Const" })
			}
			if !m.isImplied(constant, n, others) {
				continue
			}
		}
		n.Inputs[i], m.changed = m.copyAt(constant, frame, n.Device).Out(0), true
	}
}

// behindInvariants returns a Const, or the free one that an invariant brings into its loop, or nil.
func (m *mover) behindInvariants(n *graph.Node) *graph.Node {
	source := n
	for source.IsInvariant() && len(source.Controls) == 0 && !m.Preserved[source] {
		source = source.Inputs[0].Node
	}
	if source.Op != "Const" || m.Preserved[source] || source != n && len(source.Controls) > 0 {
		return nil
	}
	return source
}

func isSmall(constant *graph.Node) bool {
	bytes, _ := constantBytes(constant) // For strings, the encoding tells.
	return max(bytes, proto.Size(constant.Attrs["value"])) <= maxCopiedBytes
}

func (m *mover) isImplied(constant, user *graph.Node, others []graph.Output) bool {
	return waitsForAll(user) && m.spend(len(constant.Controls)+len(others)) && len(m.unimplied(slices.Clone(constant.Controls), others)) == 0
}

// copyAt recurses only on how deeply loops nest.
func (m *mover) copyAt(constant *graph.Node, frame *graph.Frame, device string) *graph.Node {
	key := constantAt{constant.Attrs["value"], frame, device}
	n := m.copies[key]
	switch {
	case n != nil:
		return n
	case frame == nil:
		n = m.Copy(constant.Name+"/_copy", constant)
		n.Controls, n.Device = nil, device
	default:
		outer := m.copyAt(constant, frame.Parent, device)
		attrs := op.With("frame_name", frame.Name, "is_constant", true, "parallel_iterations", frame.ParallelIterations)
		n = m.add(outer, "enter", "Enter", attrs, outer.Out(0))
	}
	m.copies[key] = n
	return n
}
