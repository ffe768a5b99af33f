package compile

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/infer"
)

// layer is some weights, the nodes that read and use them, and the weightless
// nodes nearest to those. Automatic placement never parts one.
type layer struct {
	nodes         []string
	weights, work float64 // in bytes and nanoseconds
	widening      float64 // how many more bytes flow past its end than past its start
}

// layering merges the colocation groups of a whole graph until each is a layer.
type layering struct {
	colocation
	*estimates
	order     []*graph.Node
	consumers [][]*graph.Node    // by ID, those that wait for it included
	weights   map[*group]float64 // has just the groups that are layers
}

// layersOf returns a whole graph's layers, in the order that data flows through them.
func layersOf(source *graph.Graph, devices int) ([]*layer, error) {
	g, groups := groupWhole(source)
	properties, err := infer.Graph(g, infer.Options{AssumeValidFeeds: true, KeepGoing: true})
	if err != nil {
		return nil, err
	}
	l := &layering{
		colocation: colocation{g, groups}, estimates: newEstimates(properties),
		consumers: make([][]*graph.Node, len(groups)), weights: map[*group]float64{},
	}
	if l.order, err = g.Sorted(); err != nil {
		return nil, err
	}
	work := make([]float64, len(groups))
	for _, n := range l.order {
		work[n.ID()] = l.work(n)
		for source := range n.Sources {
			l.consumers[source.ID()] = append(l.consumers[source.ID()], n)
		}
	}
	l.startFromWeights(devices)
	if len(l.weights) < devices {
		l.startFromWork(work, devices)
	}
	line := l.lineUp()
	for range 2 { // A node with no neighbour in a layer may have one after a sweep.
		for _, n := range l.order {
			l.joinNearest(n)
		}
		for _, n := range slices.Backward(l.order) {
			l.joinNearest(n)
		}
	}
	return l.describe(line, work), nil
}

func (l *layering) isLayer(g *group) bool {
	_, ok := l.weights[g]
	return ok
}

// add makes a group part of a layer.
func (l *layering) add(layer, other *group) {
	if layer != other {
		l.weights[layer] += l.weights[other]
		delete(l.weights, other)
		layer.absorb(other, layer.want)
	}
}

// startFromWeights makes a layer of each variable and large constant, with the nodes
// that take its value. A node that takes several joins them, unless together they
// are too heavy to place well; it then goes with the heaviest.
func (l *layering) startFromWeights(devices int) {
	isWeight, total := make([]bool, len(l.order)), 0.0
	for _, n := range l.order {
		if bytes := l.held(n); bytes > 0 && (n.Op != "Const" || !slices.ContainsFunc(l.consumers[n.ID()], takesState)) {
			isWeight[n.ID()], total = true, total+bytes
			l.weights[l.of(n)] += bytes
		}
	}
	for _, n := range l.order {
		var taken []*graph.Node
		for _, input := range n.Inputs {
			if isWeight[input.Node.ID()] {
				taken = append(taken, input.Node)
			}
		}
		if len(taken) == 0 || isCheckpointOp(n) {
			continue
		}
		isWeight[n.ID()] = n.Op == "ReadVariableOp" || n.Op == "Identity" || n.Role() == graph.Enter || n.Role() == graph.Switch && taken[0] == n.Inputs[0].Node
		slices.SortStableFunc(taken, func(a, b *graph.Node) int { return cmp.Compare(l.weights[l.of(b)], l.weights[l.of(a)]) })
		for _, weight := range taken {
			if own := l.weights[l.of(n)]; own == 0 || own+l.weights[l.of(weight)] <= total/float64(2*devices) {
				l.add(l.of(weight), l.of(n))
			}
		}
	}
}

// takesState tells a constant that is a variable's first value from one that is a weight itself.
func takesState(n *graph.Node) bool { return slices.ContainsFunc(n.InputTypes, isState) }

// isCheckpointOp reports whether a node touches every weight, but too seldom to matter.
func isCheckpointOp(n *graph.Node) bool { return n.Op == "SaveV2" || n.Op == "RestoreV2" }

// startFromWork makes a layer of each costly node, for a graph with too few weights to go round.
func (l *layering) startFromWork(work []float64, devices int) {
	total := 0.0
	for _, w := range work {
		total += w
	}
	for _, n := range l.order {
		if work[n.ID()] > total/float64(resolution*devices) && !l.isLayer(l.of(n)) {
			l.weights[l.of(n)] = 0
		}
	}
}

// lineUp numbers the layers, depth first from the deepest node, and deepest input
// first. So a branch stays together, and a weight comes where it is first used.
func (l *layering) lineUp() map[*group]int {
	depth := make([]int, len(l.order))
	for _, n := range l.order {
		for source := range n.Sources {
			if source.Role() != graph.NextIteration {
				depth[n.ID()] = max(depth[n.ID()], depth[source.ID()]+1)
			}
		}
		if n.Role() == graph.NextIteration {
			depth[n.ID()] = -1 // A loop's body comes after what enters it.
		}
	}
	byDepth := func(a, b *graph.Node) int { return depth[a.ID()] - depth[b.ID()] }
	line, opened := map[*group]int{}, make([]bool, len(l.order))
	for stack := slices.SortedStableFunc(slices.Values(l.order), byDepth); len(stack) > 0; {
		n := stack[len(stack)-1]
		if !opened[n.ID()] {
			opened[n.ID()] = true
			sources := slices.SortedStableFunc(n.Sources, byDepth)
			stack = append(stack, slices.DeleteFunc(sources, func(source *graph.Node) bool { return opened[source.ID()] })...)
			continue
		}
		stack = stack[:len(stack)-1]
		if _, numbered := line[l.of(n)]; !numbered && l.isLayer(l.of(n)) {
			line[l.of(n)] = len(line)
		}
	}
	return line
}

// joinNearest adds a node that is in no layer to the one with which it trades the most bytes.
func (l *layering) joinNearest(n *graph.Node) {
	if l.isLayer(l.of(n)) || isCheckpointOp(n) {
		return
	}
	var nearest *group
	traded := map[*group]float64{}
	trade := func(neighbour *graph.Node, bytes float64) {
		if g := l.of(neighbour); l.isLayer(g) {
			if traded[g] += bytes; nearest == nil || traded[g] > traded[nearest] {
				nearest = g
			}
		}
	}
	for _, input := range n.Inputs {
		trade(input.Node, l.bytes(input))
	}
	for _, consumer := range l.consumers[n.ID()] {
		if !isExpandable(l.graph, consumer) {
			trade(consumer, max(l.bytes(n.Out(0))-traded[l.of(consumer)], 0))
		}
	}
	for _, control := range n.Controls {
		trade(control, 0)
	}
	if nearest != nil {
		l.add(nearest, l.of(n))
	}
}

// describe returns the layers in line. What is in none goes with the first.
func (l *layering) describe(line map[*group]int, work []float64) []*layer {
	layers := make([]*layer, max(len(line), 1))
	for i := range layers {
		layers[i] = &layer{}
	}
	spans := map[graph.Output][2]int{} // the first and last layers that have each tensor
	var tensors []graph.Output
	for _, n := range l.order {
		place := line[l.of(n)]
		own := layers[place]
		own.nodes, own.work, own.weights = append(own.nodes, n.Name), own.work+work[n.ID()], max(own.weights, l.weights[l.of(n)])
		for _, input := range n.Inputs {
			if !l.isLayer(l.of(n)) || !l.isLayer(l.of(input.Node)) {
				continue
			}
			span, seen := spans[input]
			if from := line[l.of(input.Node)]; !seen {
				span, tensors = [2]int{from, from}, append(tensors, input)
			}
			spans[input] = [2]int{min(span[0], place), max(span[1], place)}
		}
	}
	for _, o := range tensors {
		layers[spans[o][0]].widening += l.bytes(o)
		layers[spans[o][1]].widening -= l.bytes(o)
	}
	return layers
}
