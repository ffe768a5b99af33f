package compile

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// gatherLoopHeads moves a loop's Enter and NextIteration nodes to their Merge.
// Those edges are each dead in some iterations, which is not worth a transfer.
func gatherLoopHeads(g *graph.Graph, move func(head, merge *graph.Node)) {
	for _, n := range g.Nodes() {
		for _, input := range n.Inputs {
			if n.Role() == graph.Merge && input.Node.IsLoopHead() {
				move(input.Node, n)
			}
		}
	}
}

// copyInvariants gives each location its own Enter for a loop invariant, which
// then crosses once rather than once an iteration.
func (p *partitioner) copyInvariants() {
	p.moveInvariantsToUse()
	copies := map[transfer]*graph.Node{}
	for id := 0; id < len(p.graph.Nodes()); id++ { //nolint:intrange // It grows: a copy's own input may be an outer loop's invariant.
		n := p.graph.Nodes()[id]
		n.Rewire(func(source *graph.Node) *graph.Node {
			if !isPortableInvariant(source) || !p.isCut(source, n) {
				return source
			}
			key := transfer{source.Out(0), p.location(n)}
			if copies[key] == nil {
				copies[key] = p.placeBeside(p.graph.Copy(p.NewName(source.Name), source), n)
			}
			return copies[key]
		})
	}
}

// moveInvariantsToUse puts each invariant beside one of its consumers, so that it is not sent where nothing uses it.
func (p *partitioner) moveInvariantsToUse() {
	for _, n := range slices.Backward(p.graph.Nodes()) { // Inner loops first.
		for source := range n.Sources {
			if isPortableInvariant(source) {
				p.move(source, n)
			}
		}
	}
}

func isPortableInvariant(n *graph.Node) bool { return n.IsInvariant() && !n.Out(0).DType().IsRef() }

func (p *partitioner) move(n, beside *graph.Node) {
	n.Device, p.locations[n.ID()] = beside.Device, p.location(beside)
}

// controlLoopKey is a frame at one location.
type controlLoopKey struct {
	frame    *graph.Frame
	location string
}

// addControlLoops adds one at both ends of each edge that is cut inside a loop.
func (p *partitioner) addControlLoops() error {
	if err := p.checkLoopOrder(); err != nil {
		return err
	}
	tests := p.loopTests()
	for id, n := range p.graph.Nodes() {
		for source := range n.Sources {
			if p.isCut(source, n) {
				p.addControlLoop(p.scopes[id].Runs, source, tests)
				p.addControlLoop(p.scopes[id].Runs, n, tests)
			}
		}
	}
	return p.err
}

// checkLoopOrder refuses a loop whose input comes from its own result. One device
// can tell when such a loop is stuck, but several would wait for each other for ever.
func (p *partitioner) checkLoopOrder() error {
	if !slices.ContainsFunc(p.locations, func(location string) bool { return location != p.locations[0] }) ||
		!slices.ContainsFunc(p.scopes, func(s graph.Scope) bool { return s.Runs != nil }) {
		return nil
	}
	if _, err := p.graph.SortedByLoop(p.scopes); err != nil {
		return errs.Invalid("a loop's input depends on the loop's own result, so the graph must run on one device: %w", err)
	}
	return nil
}

// addControlLoop makes the location of a node go round a frame for as long as the frame's test is true.
func (p *partitioner) addControlLoop(frame *graph.Frame, beside *graph.Node, tests map[*graph.Frame]*graph.Node) {
	key := controlLoopKey{frame, p.location(beside)}
	if frame == nil || p.loops[key] != nil || p.err != nil {
		return
	}
	p.addControlLoop(frame.Parent, beside, tests)
	const name = "_cloop"
	start := p.loops[controlLoopKey{frame.Parent, key.location}]
	if start == nil {
		start = p.emptyConstant(beside, p.NewName(name))
	}
	attrs := op.With("frame_name", frame.Name, "parallel_iterations", frame.ParallelIterations)
	enter := p.add(beside, p.NewName(name), "Enter", attrs, start.Out(0))
	test := tests[frame]
	if test == nil {
		p.loops[key] = enter
		return
	}
	merge := p.add(beside, p.NewName(name), "Merge", nil, enter.Out(0), enter.Out(0))
	goOn := p.add(beside, p.NewName(name), "Switch", nil, merge.Out(0), test.Out(0))
	next := p.add(beside, p.NewName(name), "NextIteration", nil, goOn.Out(1))
	if p.err != nil {
		return
	}
	merge.Inputs[1], p.loops[key] = next.Out(0), merge
	p.addControlLoop(frame, test, tests) // The test now crosses too.
}
