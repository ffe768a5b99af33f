package rewrite

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	maxFormulaSteps  = 64 // A node's cost is estimated from its inputs alone, so its work must be bounded.
	maxFormulaInputs = 12 // They are all in memory at once.
)

// formula is some element-wise nodes, of which only the last has users that are not among them.
type formula struct {
	nodes  []*graph.Node // last first
	inputs []graph.Output
}

// fuseElementwise makes one node of each formula, under the name of its last node.
func fuseElementwise(g *Graph) {
	var formulas []*formula
	usedBy := make([]*formula, len(g.Nodes())) // by ID: the one formula that uses a node, or else others
	others := new(formula)
	for _, root := range g.Roots {
		usedBy[root.ID()] = others
	}
	for _, n := range slices.Backward(g.order) {
		f := others
		if g.isElementwise(n) {
			if f = usedBy[n.ID()]; f == nil || f == others || !f.absorb(n) {
				f = new(formula)
				f.absorb(n)
				formulas = append(formulas, f)
			}
		}
		for _, input := range n.Inputs {
			if user := &usedBy[input.Node.ID()]; *user == nil {
				*user = f
			} else if *user != f {
				*user = others
			}
		}
		for _, control := range n.Controls {
			usedBy[control.ID()] = others
		}
	}
	for _, f := range formulas {
		if len(f.nodes) > 1 {
			g.replaceFormula(f)
		}
	}
}

func (g *Graph) isElementwise(n *graph.Node) bool {
	return n.Def != nil && n.Def.Elementwise != nil && n.Type("T") == tensor.Float32 && !readsReference(n) && g.deviceType(n) == device.CPU
}

// absorb puts n before the formula's nodes, if it can.
func (f *formula) absorb(n *graph.Node) bool {
	inputs := slices.DeleteFunc(slices.Clone(f.inputs), func(o graph.Output) bool { return o.Node == n })
	for _, input := range n.Inputs {
		if !slices.Contains(inputs, input) {
			inputs = append(inputs, input)
		}
	}
	if len(f.nodes) == maxFormulaSteps || len(inputs) > maxFormulaInputs || len(f.nodes) > 0 && f.nodes[0].Device != n.Device {
		return false
	}
	f.nodes, f.inputs = append(f.nodes, n), inputs
	return true
}

func (g *Graph) replaceFormula(f *formula) {
	var (
		ops, names []string
		operands   []int
		controls   []*graph.Node
	)
	values := slices.Clone(f.inputs)
	for _, n := range slices.Backward(f.nodes) {
		for _, input := range n.Inputs {
			operands = append(operands, slices.Index(values, input))
		}
		ops, names, values = append(ops, n.Op), append(names, n.Name), append(values, n.Out(0))
		controls = append(controls, n.Controls...)
	}
	last := f.nodes[0]
	g.replace(last, "_FusedElementwise", op.With("N", len(f.inputs), "ops", ops, "nodes", names, "operands", operands), f.inputs...)
	last.Controls = graph.Distinct(controls)
}
