package executor

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// presetConstants runs, once and for all, the nodes that wait for nothing and always give the same
// tensor. Each step then starts as if they had just run. In a model they are a third of all nodes.
func (p *planner) presetConstants(g *graph.Graph, nodes []*node) {
	top, preset := p.layouts[0], map[*node]bool{}
	top.presets = make([]*tensor.Tensor, top.slots)
	arrive := func(to *node) {
		if top.counters[to.index].waiting--; top.counters[to.index].waiting == 0 {
			p.sources = append(p.sources, to)
		}
	}
	c := &op.Context{Env: &op.Env{Pool: new(tensor.Pool), Resources: new(op.Resources)}}
	for id, source := range g.Nodes() {
		n, value := nodes[id], make([]*tensor.Tensor, 1)
		if !givesOneTensor(source, g.Library) || slices.ContainsFunc(n.outputs[0].edges, func(e edge) bool { return e.to.kind == merge }) {
			continue
		}
		if n.call(c, nil, value) != nil || value[0].Exclusive() { // An anonymous variable has a new handle each time.
			continue
		}
		for _, e := range n.outputs[0].edges {
			top.presets[e.slot] = value[0]
			arrive(e.to)
		}
		for _, to := range n.controls {
			arrive(to)
		}
		preset[n] = true
	}
	p.sources = slices.DeleteFunc(p.sources, func(n *node) bool { return preset[n] })
}

func givesOneTensor(n *graph.Node, library *graph.Library) bool {
	return (n.Op == "Const" || n.Op == "VarHandleOp") && len(n.Controls) == 0 && n.Def == library.Find(n.Op)
}
