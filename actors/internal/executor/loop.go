package executor

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// loop is a frame that never waits for anything outside itself. It needs no counters or
// queues, so it runs as the kernel of one node: its own nodes in a fixed order, over and over.
// That node takes what the frame's Enter nodes forward, and its outputs go to the Exit nodes.
type loop struct {
	*layout
	node    *node
	entries []*node // the inner half of each Enter
	order   []*node
	pinned  []bool // by slot: whether it holds an invariant, which stays from one iteration to the next
	widest  int
}

// findLoops gives a node to each frame that can run as a whole.
func (p *planner) findLoops(g *graph.Graph, scopes []graph.Scope) {
	waits, enters, exits := map[*graph.Frame]bool{}, map[*graph.Frame]int{}, map[*graph.Frame]int{}
	var frames []*graph.Frame
	for id, n := range g.Nodes() {
		scope := scopes[id]
		for _, frame := range []*graph.Frame{scope.Runs, scope.Outputs} {
			for ; frame != nil && !waits[frame] && !isSelfContained(n); frame = frame.Parent {
				waits[frame] = true
			}
		}
		switch n.Role() {
		case graph.Enter:
			if enters[scope.Outputs]++; enters[scope.Outputs] == 1 {
				frames = append(frames, scope.Outputs)
			}
		case graph.Exit:
			exits[scope.Runs]++
		}
	}
	for _, frame := range frames {
		if !waits[frame] {
			l := &loop{layout: p.layoutOf(frame)}
			l.node = &node{kind: wholeLoop, kernel: l.run, cost: costly, outputs: make([]output, exits[frame]), name: frame.Name, op: "While"}
			p.add(l.node, frame.Parent, enters[frame], enters[frame])
			p.loops[frame], p.inOrder = l, append(p.inOrder, l)
		}
	}
}

func costly([]*tensor.Tensor) int { return op.ChunkCost }

func isSelfContained(n *graph.Node) bool {
	switch {
	case n.Def == nil || n.Def.Kernel == nil || n.Def.Cost == nil || n.Op == "ControlTrigger":
		return false
	case slices.ContainsFunc(n.Inputs, func(input graph.Output) bool { return input.DType().IsRef() }):
		return false
	}
	return !n.IsStateful() || !isUnbounded(n)
}

// isUnbounded asks for the cost of a call on scalars. An op that might block says so whatever its inputs.
func isUnbounded(n *graph.Node) (unbounded bool) {
	defer func() { unbounded = unbounded || recover() != nil }()
	inputs := make([]*tensor.Tensor, len(n.InputTypes))
	for i, dtype := range n.InputTypes {
		inputs[i], _ = tensor.New(dtype, nil)
	}
	return n.Def.Cost(inputs) == op.Unbounded
}

// farHalf returns the node whose outputs stand for n's: n itself, unless it is at the edge of a whole loop.
func (p *planner) farHalf(n *node, source *graph.Node, scope graph.Scope) *node {
	half := &node{kind: forward, outputs: slices.Clone(n.outputs), name: n.name, op: n.op}
	if l := p.loops[scope.Outputs]; l != nil && source.Role() == graph.Enter {
		if half.kind = enter; source.IsInvariant() {
			half.kind = invariant
		}
		connect(n, 0, l.node, len(l.entries))
		l.entries = append(l.entries, p.add(half, scope.Outputs, 0, 0))
		return half
	}
	if l := p.loops[scope.Runs]; l != nil && source.Role() == graph.Exit {
		connect(l.node, n.port, p.add(half, scope.Outputs, 1, 1), 0)
		return half
	}
	return n
}

// schedule orders the nodes, with NextIteration last, so that it fills its Merge's slot only after that has been read.
func (l *loop) schedule() {
	consumers := func(n *node, visit func(*node)) {
		if n.kind == nextIteration {
			return
		}
		for _, out := range n.outputs {
			for _, e := range out.edges {
				visit(e.to)
			}
		}
		for _, to := range n.controls {
			visit(to)
		}
	}
	waiting := make([]int, len(l.nodes))
	for _, n := range l.nodes {
		consumers(n, func(to *node) { waiting[to.index]++ })
		l.widest = max(l.widest, len(n.outputs))
	}
	sorted := slices.Clone(l.entries)
	for next := 0; next < len(sorted); next++ {
		consumers(sorted[next], func(to *node) {
			if waiting[to.index]--; waiting[to.index] == 0 {
				sorted = append(sorted, to)
			}
		})
	}
	isLast := func(n *node) bool { return n.kind == nextIteration }
	body := sorted[len(l.entries):]
	l.order = slices.Concat(slices.DeleteFunc(slices.Clone(body), isLast), slices.DeleteFunc(body, func(n *node) bool { return !isLast(n) }))
	l.pinned = make([]bool, l.slots)
	for _, entry := range l.entries {
		for _, e := range entry.outputs[0].edges {
			l.pinned[e.slot] = entry.kind == invariant
		}
	}
}

// pass is the state of one run of a loop.
type pass struct {
	*loop
	outer   *op.Context
	inner   op.Context
	slots   []*tensor.Tensor
	outputs []*tensor.Tensor
	dead    []bool // by node, in this iteration
	exited  []bool
}

func (l *loop) run(c *op.Context) error {
	tensors, flags := make([]*tensor.Tensor, l.slots+l.widest), make([]bool, len(l.nodes)+len(l.exits))
	p := &pass{l, c, op.Context{Env: c.Env}, tensors[:l.slots], tensors[l.slots:], flags[:len(l.nodes)], flags[len(l.nodes):]}
	for i, entry := range l.entries {
		value := c.Inputs[i]
		if p.dead[entry.index] = value == nil; value != nil {
			value.Retain(len(entry.outputs[0].edges))
			for _, e := range entry.outputs[0].edges {
				p.slots[e.slot] = value
			}
		}
	}
	for again, first := true, true; again; first = false {
		var err error
		if again, err = p.iterate(); err != nil {
			return err
		}
		for i := 0; first && i < len(l.entries); i++ {
			entry := l.entries[i]
			p.dead[entry.index] = p.dead[entry.index] || entry.kind == enter
		}
	}
	releaseAll(p.slots)
	return nil
}

// iterate reports whether a value went on to the next iteration.
func (p *pass) iterate() (again bool, err error) {
	for _, n := range p.order {
		if p.inner.Aborted.Load() {
			return false, op.ErrAborted
		}
		inputs := p.slots[n.first:n.end:n.end]
		dead := p.isDead(n, inputs)
		p.dead[n.index] = dead
		switch {
		case dead:
		case n.kind == forward || n.kind == nextIteration:
			again = again || n.kind == nextIteration
			p.hand(p.take(n.first), n.outputs[0].edges)
		case n.kind == merge && len(n.outputs[1].edges) == 0:
			live := n.first
			for p.slots[live] == nil {
				live++
			}
			p.hand(p.take(live), n.outputs[0].edges)
		case n.kind == branch && inputs[1].DType() == tensor.Bool && inputs[1].Rank() == 0:
			port := 0
			if tensor.MustData[bool](inputs[1])[0] {
				port = 1
			}
			p.hand(p.take(n.first), n.outputs[port].edges)
		case n.kind == exit:
			if !p.exited[n.port] {
				p.exited[n.port] = true
				p.outer.SetOutput(n.port, inputs[0])
			}
		default:
			if err := p.compute(n, inputs); err != nil {
				return false, errs.AtNode(err, n.name, n.op)
			}
		}
		for i, value := range inputs {
			if value != nil && !p.pinned[n.first+i] {
				value.Release()
				inputs[i] = nil
			}
		}
	}
	return again, nil
}

func (p *pass) isDead(n *node, inputs []*tensor.Tensor) bool {
	live := 0
	for _, value := range inputs {
		if value != nil {
			live++
		}
	}
	if n.kind == merge || n.kind == wholeLoop {
		return live == 0
	}
	for _, control := range n.waitsFor {
		if p.dead[control] {
			return true
		}
	}
	return live < len(inputs)
}

func (p *pass) compute(n *node, inputs []*tensor.Tensor) error {
	outputs := p.outputs[:len(n.outputs)]
	if err := n.call(&p.inner, inputs, outputs); err != nil {
		return err
	}
	for i, value := range outputs {
		if value != nil {
			p.hand(value, n.outputs[i].edges)
			outputs[i] = nil
		}
	}
	return nil
}

// take returns a holding of a slot's value.
func (p *pass) take(slot int) *tensor.Tensor {
	value := p.slots[slot]
	if p.pinned[slot] {
		value.Retain(1)
	} else {
		p.slots[slot] = nil
	}
	return value
}

// hand shares out a holding.
func (p *pass) hand(value *tensor.Tensor, edges []edge) {
	switch len(edges) {
	case 0:
		value.Release()
	case 1:
	default:
		value.Retain(len(edges) - 1)
	}
	for _, e := range edges {
		p.slots[e.slot] = value
	}
}
