package compile

import (
	"iter"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// gatherLoopHeads moves a loop's Enter and NextIteration nodes to their Merge.
// Those edges each carry a value in only some iterations, and a _Recv would wait in the others.
func (p *partitioner) gatherLoopHeads() {
	for head, merge := range loopHeads(p.graph) {
		p.move(head, merge)
	}
}

// loopHeads yields each such node with its Merge.
func loopHeads(g *graph.Graph) iter.Seq2[*graph.Node, *graph.Node] {
	return func(yield func(head, merge *graph.Node) bool) {
		for _, n := range g.Nodes() {
			if n.Role() != graph.Merge {
				continue
			}
			for _, input := range n.Inputs {
				if input.Node.IsLoopHead() && !yield(input.Node, n) {
					return
				}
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
				copies[key] = p.settle(p.graph.Copy(p.NewName(source.Name), source), n)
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

// controlLoops holds the Merge of each control loop, which runs once in each
// iteration of its frame at its location.
type controlLoops map[controlLoopKey]*graph.Node

type controlLoopKey struct {
	frame    *graph.Frame
	location string
}

// tick returns nil outside loops.
func (l controlLoops) tick(frame *graph.Frame, location string) *graph.Node {
	return l[controlLoopKey{frame, location}]
}

// addControlLoops adds one at both ends of each edge that is cut inside a loop.
func (p *partitioner) addControlLoops() error {
	p.loops = controlLoops{}
	tests := map[*graph.Frame]*graph.Node{}
	for id, n := range p.graph.Nodes() {
		if n.Op == "LoopCond" {
			tests[p.scopes[id].Runs] = n
		}
	}
	for id, n := range p.graph.Nodes() {
		for source := range n.Sources {
			if !p.isCut(source, n) {
				continue
			}
			for _, end := range []*graph.Node{source, n} {
				if err := p.addControlLoop(p.scopes[id].Runs, end, tests); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// addControlLoop makes the location of a node go round a frame for as long as the frame's LoopCond says.
func (p *partitioner) addControlLoop(frame *graph.Frame, beside *graph.Node, tests map[*graph.Frame]*graph.Node) error {
	key := controlLoopKey{frame, p.location(beside)}
	if frame == nil || p.loops[key] != nil {
		return nil
	}
	test := tests[frame]
	if test == nil {
		return errs.Invalid("%v spans devices, so it needs a LoopCond node", frame)
	}
	if err := p.addControlLoop(frame.Parent, beside, tests); err != nil {
		return err
	}
	const name = "_cloop"
	start := p.loops.tick(frame.Parent, key.location)
	if start == nil {
		start = p.emptyConstant(beside, p.NewName(name))
	}
	attrs := op.With("frame_name", frame.Name, "parallel_iterations", frame.ParallelIterations)
	enter := p.add(beside, p.NewName(name), "Enter", attrs, start.Out(0))
	merge := p.add(beside, p.NewName(name), "Merge", nil, enter.Out(0), enter.Out(0))
	goOn := p.add(beside, p.NewName(name), "Switch", nil, merge.Out(0), test.Out(0))
	next := p.add(beside, p.NewName(name), "NextIteration", nil, goOn.Out(1))
	if p.err != nil {
		return p.err
	}
	merge.Inputs[1], p.loops[key] = next.Out(0), merge
	return p.addControlLoop(frame, test, tests) // The test now crosses too.
}
