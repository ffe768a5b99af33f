package rewrite

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

const (
	maxComparedBytes = 4 << 10 // of a constant; larger ones are weights, and all but never equal
	maxCandidates    = 8       // nodes with one op and the same edges that a new one is compared with
)

// mergeDuplicates leaves one of each set of nodes that must give the same outputs on the same device.
func mergeDuplicates(g *Graph) {
	replacements := make([]*graph.Node, len(g.Nodes())) // by ID
	seen := make(map[uint64][]*graph.Node, len(g.order))
	seed, key := maphash.MakeSeed(), []byte(nil)
	resolve := func(n *graph.Node) *graph.Node {
		if replacement := replacements[n.ID()]; replacement != nil {
			return replacement
		}
		return n
	}
	for _, n := range g.order {
		n.Rewire(resolve)
		if n.Controls = graph.Distinct(n.Controls); !isMergeable(n) || g.Preserved[n] {
			continue
		}
		key = appendKey(key[:0], n)
		hash := maphash.Bytes(seed, key)
		candidates := seen[hash]
		if i := slices.IndexFunc(candidates, func(other *graph.Node) bool { return isDuplicate(n, other) }); i >= 0 {
			replacements[n.ID()], g.changed = candidates[i], true
		} else if len(candidates) < maxCandidates {
			seen[hash] = append(candidates, n)
		}
	}
	for i, root := range g.Roots {
		g.Roots[i] = resolve(root)
	}
}

func isMergeable(n *graph.Node) bool {
	switch role := n.Role(); {
	case n.IsStateful() || readsReference(n) || n.Op == "Placeholder" || n.Op == "PlaceholderV2" || n.Op == "LoopCond":
		return false
	case n.Op == "Const":
		return proto.Size(n.Attrs["value"]) <= maxComparedBytes
	case role != graph.Ordinary:
		return role == graph.Switch || n.IsInvariant()
	}
	return len(n.OutputTypes) > 0 && !slices.Contains(n.InputTypes, tensor.Resource) || n.Op == "NoOp"
}

// appendKey appends what duplicates share. Of the attributes, that is only a constant's value: they seldom differ alone.
func appendKey(key []byte, n *graph.Node) []byte {
	key = append(append(key, n.Op...), n.Device...)
	for _, input := range canonicalInputs(n) {
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(input.Node.ID())), uint64(input.Index))
	}
	for _, control := range n.Controls {
		key = binary.AppendUvarint(key, uint64(control.ID()))
	}
	if n.Op == "Const" {
		key = appendEncoding(key, n.Attrs["value"])
	}
	return key
}

// appendEncoding tells 0 from -0, which proto.Equal doesn't.
func appendEncoding(to []byte, value *tfpb.AttrValue) []byte {
	to, _ = proto.MarshalOptions{Deterministic: true}.MarshalAppend(to, value) // It was decoded, or made from a valid value.
	return to
}

// canonicalInputs orders the inputs of the ops that give the same bits either way round.
func canonicalInputs(n *graph.Node) []graph.Output {
	if (n.Op == "AddV2" || n.Op == "Mul") && n.Inputs[0].Node.ID() > n.Inputs[1].Node.ID() {
		return []graph.Output{n.Inputs[1], n.Inputs[0]}
	}
	return n.Inputs
}

func isDuplicate(a, b *graph.Node) bool {
	if a.Op != b.Op || a.Device != b.Device || !slices.Equal(canonicalInputs(a), canonicalInputs(b)) || !slices.Equal(a.Controls, b.Controls) {
		return false
	}
	for name, value := range a.Attrs {
		if !isAnnotation(name) && !isSameAttr(value, b.Attrs[name]) {
			return false
		}
	}
	for name := range b.Attrs {
		if !isAnnotation(name) && a.Attrs[name] == nil {
			return false
		}
	}
	return true
}

// isAnnotation reports whether an attribute has no bearing on a placed node's outputs.
func isAnnotation(name string) bool { return name == "_class" || name == "_output_shapes" }

func isSameAttr(a, b *tfpb.AttrValue) bool {
	return a == b || b != nil && slices.Equal(appendEncoding(nil, a), appendEncoding(nil, b))
}
