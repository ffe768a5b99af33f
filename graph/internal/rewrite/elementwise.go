package rewrite

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/internal/kernels/fused"
)

const (
	maxFormulaSteps  = 256
	maxFormulaInputs = 12 // They are all in memory at once. Constants don't count, since they always are.
)

// formula is some nodes, of which only the last has users that are not among them.
type formula struct {
	nodes   []*graph.Node // last first
	inputs  []graph.Output
	work    int // how many of the nodes do more than give a view
	reduces bool
	product *graph.Node // whose epilogue the nodes are; may be nil
}

// fuseElementwise makes one node of each formula, under the name of its last node.
func fuseElementwise(g *Graph) {
	var formulas []*formula
	usedBy := make([]*formula, len(g.Nodes())) // by ID: the one formula that uses a node, or else others
	others, sideUsed, onlyUser := new(formula), g.sideUsed(), g.onlyUsers()
	for _, root := range g.Roots {
		usedBy[root.ID()] = others
	}
	for _, n := range slices.Backward(g.order) {
		f, readsInts := others, false
		if lowered := fused.Lower(&n.Node); lowered != nil && g.isOnCPU(n) && !sideUsed[n] && len(n.Inputs) <= maxFormulaInputs {
			if f = usedBy[n.ID()]; f == nil || f == others || !f.absorb(n) {
				f = new(formula)
				f.absorb(n)
				formulas = append(formulas, f)
			}
			if readsInts, f.reduces = lowered.ReadsInts, f.reduces || lowered.Reduces; !lowered.IsView {
				f.work++
			}
		}
		for i, input := range n.Inputs {
			if user := &usedBy[input.Node.ID()]; *user != nil && *user != f || i == 1 && readsInts {
				*user = others
			} else {
				*user = f
			}
		}
		for _, control := range n.Controls {
			usedBy[control.ID()] = others
		}
	}
	for _, f := range slices.Backward(formulas) { // One may take the product that a later one would.
		if f.work > 0 {
			f.findProduct(g, usedBy)
			if f.reduces && !f.findSecondProduct(g, usedBy, onlyUser) {
				f.product = nil // Its blocks are not whole rows.
			}
		}
	}
	for _, f := range formulas {
		if f.work > 1 || f.product != nil {
			g.replaceFormula(f)
		}
	}
}

func (g *Graph) isOnCPU(n *graph.Node) bool {
	return !readsReference(n) && g.deviceType(n) == device.CPU
}

// absorb puts n before the formula's nodes, if it can.
func (f *formula) absorb(n *graph.Node) bool {
	inputs, held := slices.DeleteFunc(slices.Clone(f.inputs), func(o graph.Output) bool { return o.Node == n }), 0
	for _, input := range n.Inputs {
		if !slices.Contains(inputs, input) {
			inputs = append(inputs, input)
		}
	}
	for _, input := range inputs {
		if input.Node.Op != "Const" {
			held++
		}
	}
	if len(f.nodes) > 0 && (len(f.nodes) == maxFormulaSteps || held > maxFormulaInputs || f.nodes[0].Device != n.Device) {
		return false
	}
	f.nodes, f.inputs = append(f.nodes, n), inputs
	return true
}

// findProduct takes in the last product that only this formula uses. That must not have to wait for another device.
func (f *formula) findProduct(g *Graph, usedBy []*formula) {
	if slices.ContainsFunc(f.inputs, func(o graph.Output) bool { return o.Node.Device != f.nodes[0].Device }) {
		return
	}
	for _, input := range f.inputs {
		if n := input.Node; usedBy[n.ID()] == f && g.isOnCPU(n) && fused.TakesEpilogue(&n.Node) && (f.product == nil || n.ID() > f.product.ID()) {
			f.product = n
		}
	}
}

// findSecondProduct makes attention of a softmax between two batches of products.
func (f *formula) findSecondProduct(g *Graph, usedBy []*formula, onlyUser []*graph.Node) bool {
	user := onlyUser[f.nodes[0].ID()]
	if f.product == nil || user == nil || !fused.Attends(&f.product.Node) || !fused.Attends(&user.Node) || !g.isOnCPU(user) || user.Device != f.product.Device {
		return false
	}
	values := user.Inputs[0]
	if values.Node == f.nodes[0] {
		values = user.Inputs[1]
	}
	hasSoftmax := slices.ContainsFunc(f.nodes, func(n *graph.Node) bool { return n.Op == "Softmax" })
	if !hasSoftmax || values.Node.Device != user.Device || !g.hasManyRows(f.product.Out(0)) {
		return false
	}
	usedBy[user.ID()], onlyUser[values.Node.ID()] = nil, nil // Neither the formula after the user nor that of the values may take it too.
	if f.nodes = slices.Insert(f.nodes, 0, user); !slices.Contains(f.inputs, values) {
		f.inputs = append(f.inputs, values)
	}
	return true
}

func (g *Graph) replaceFormula(f *formula) {
	var (
		list     fused.List
		factors  []graph.Output // come first, and are the product's alone
		controls []*graph.Node
	)
	others := slices.DeleteFunc(f.inputs, func(o graph.Output) bool { return o.Node == f.product })
	values := slices.Clone(others)
	if p := f.product; p != nil {
		factors, controls, values = p.Inputs, slices.Clone(p.Controls), append(values, p.Out(0))
		operands := make([]int, len(factors))
		for i := range operands {
			operands[i] = i
		}
		list.Add(&p.Node, operands...)
	}
	for _, n := range slices.Backward(f.nodes) {
		operands := make([]int, len(n.Inputs))
		for i, input := range n.Inputs {
			operands[i] = len(factors) + slices.Index(values, input)
		}
		list.Add(&n.Node, operands...)
		values, controls = append(values, n.Out(0)), append(controls, n.Controls...)
	}
	last := f.nodes[0]
	g.replace(last, fused.Name, list.Attrs(), slices.Concat(factors, others)...)
	last.Controls = graph.Distinct(controls)
}
