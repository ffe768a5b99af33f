package rewrite

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/internal/kernels/linalg"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// foldTransposes lets a batch of products read and write its matrices where they lie, as an Einsum.
// Attention is mostly written with a Transpose of each operand, and of the result.
func foldTransposes(g *Graph) {
	if !slices.ContainsFunc(g.order, func(n *graph.Node) bool { return n.Op == "BatchMatMulV2" }) {
		return
	}
	onlyUser := g.onlyUsers()
	for _, n := range g.order {
		if n.Op == "BatchMatMulV2" && isFloat(n) && g.isOnCPU(n) && !g.Preserved[n] {
			g.foldTransposesInto(n, onlyUser)
		}
	}
}

func (g *Graph) foldTransposesInto(n *graph.Node, onlyUser []*graph.Node) {
	const batch = "abcdef"
	transposes := []*graph.Node{g.producer(n, 0, "Transpose"), g.producer(n, 1, "Transpose"), onlyUser[n.ID()]}
	if !slices.ContainsFunc(transposes, func(t *graph.Node) bool { return t != nil && t.Op == "Transpose" }) {
		return
	}
	rank := len(g.fact(n.Inputs[0]).Shape.Dims)
	if rank < 3 || rank > len(batch)+2 || len(g.fact(n.Inputs[1]).Shape.Dims) != rank || !g.hasManyRows(n.Out(0)) {
		return
	}
	terms := []string{map[bool]string{false: "ik", true: "ki"}[n.Bool("adj_x")], map[bool]string{false: "kj", true: "jk"}[n.Bool("adj_y")], "ij"}
	last, inputs, dropped := n, slices.Clone(n.Inputs), []graph.Output(nil)
	for i, t := range transposes {
		terms[i] = batch[:rank-2] + terms[i]
		if t == nil || t.Op != "Transpose" || i < 2 && onlyUser[t.ID()] != n || t.Device != n.Device {
			continue
		}
		axes := constantInts(t.Inputs[1])
		// The products need a matrix's rows, or an input's columns, to have no gaps.
		if len(axes) != rank || !isIdentityPermutation(slices.Sorted(slices.Values(axes))) || axes[rank-1] != rank-1 && (i == 2 || axes[rank-2] != rank-1) {
			continue
		}
		letters := []byte(terms[i])
		for to, from := range axes {
			if i < 2 {
				letters[from] = terms[i][to]
			} else {
				letters[to] = terms[i][from]
			}
		}
		if terms[i], dropped = string(letters), append(dropped, t.Inputs[1]); i < 2 {
			inputs[i] = t.Inputs[0]
		} else {
			last, t.Controls = t, append(t.Controls, n.Controls...)
		}
	}
	if len(dropped) > 0 {
		g.waitFor(last, dropped...)
		g.replace(last, "Einsum", op.With("equation", terms[0]+","+terms[1]+"->"+terms[2], linalg.Broadcast, batch), inputs...)
	}
}

// hasManyRows reports whether a product may be large enough to repay an Einsum's planning. A decoder's has one row, and new shapes at each step.
func (g *Graph) hasManyRows(product graph.Output) bool {
	const few = 4
	rows := g.fact(product).Shape.Dim(-2)
	return rows == tensor.Unknown || rows > few
}

// onlyUsers returns, by ID, the node that has the only edge from each, or nil.
func (g *Graph) onlyUsers() []*graph.Node {
	users, uses := make([]*graph.Node, len(g.Nodes())), g.Uses()
	for _, n := range g.order {
		for _, input := range n.Inputs {
			if uses[input.Node.ID()] == 1 {
				users[input.Node.ID()] = n
			}
		}
	}
	for _, root := range g.Roots {
		users[root.ID()] = nil
	}
	return users
}
