package compile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// layer is some weights, the nodes that read and use them, and the weightless
// nodes nearest to those. Automatic placement never splits one.
type layer struct {
	nodes         []string
	weights, work float64 // in bytes and nanoseconds
	widening      float64 // how many more bytes flow past its end than past its start
	linked        bool    // it trades more than scalars with another layer
}

// layering merges the colocation groups of a whole graph until each is a layer.
type layering struct {
	colocation
	*estimates
	order     []*graph.Node
	consumers [][]*graph.Node    // by ID, those that wait for it included
	weights   map[*group]float64 // has just the groups that are layers
	line      map[*group]int     // each layer's place
}

// layersOf returns a whole graph's layers, in the order that data flows through them.
func layersOf(source *graph.Graph, devices int) ([]*layer, error) {
	g, groups := groupWhole(source)
	properties, err := infer.Graph(g, infer.Options{AssumeValidFeeds: true, KeepGoing: true})
	if err != nil {
		return nil, err
	}
	l := &layering{
		colocation: colocation{g, groups}, estimates: &estimates{properties, map[tensor.DType]*tensor.Tensor{}},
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
	l.line = l.numberLayers()
	for range 2 { // A node with no neighbour in a layer may have one after a sweep.
		for _, n := range l.order {
			l.joinNearest(n)
		}
		for _, n := range slices.Backward(l.order) {
			l.joinNearest(n)
		}
	}
	l.bringSlotsForward()
	return l.describe(work), nil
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

// startFromWeights makes a layer of each variable and large constant, with the nodes that take its value.
func (l *layering) startFromWeights(devices int) {
	isWeight, total := make([]bool, len(l.order)), 0.0
	for _, n := range l.order {
		if bytes := l.held(n); bytes > 0 && (n.Op != "Const" || !slices.ContainsFunc(l.consumers[n.ID()], takesState)) {
			isWeight[n.ID()], total = true, total+bytes
			l.weights[l.of(n)] += bytes
		}
	}
	for _, n := range l.order {
		taken := slices.DeleteFunc(slices.Clone(n.Inputs), func(input graph.Output) bool { return !isWeight[input.Node.ID()] })
		if len(taken) > 0 && !isCheckpointOp(n) {
			isWeight[n.ID()] = passesOn(n) && taken[0] == n.Inputs[0]
			l.joinWeights(n, taken, total/float64(2*devices))
		}
	}
}

func passesOn(n *graph.Node) bool {
	return n.Op == "ReadVariableOp" || n.Op == "Identity" || n.Role() == graph.Enter || n.Role() == graph.Switch
}

// joinWeights puts a node with the heaviest weight that it takes, and brings the others along
// while the layer stays light enough to place well. A bias then joins the product that it is added to.
func (l *layering) joinWeights(n *graph.Node, taken []graph.Output, heaviest float64) {
	const biasRatio = 8
	weigh := func(n *graph.Node) float64 { return l.weights[l.of(n)] }
	slices.SortStableFunc(taken, func(a, b graph.Output) int { return cmp.Compare(weigh(b.Node), weigh(a.Node)) })
	for _, weight := range taken {
		if weigh(n) == 0 || weigh(n)+weigh(weight.Node) <= heaviest {
			l.add(l.of(weight.Node), l.of(n))
		}
	}
	if product := n.Inputs[0].Node; len(l.Fact(taken[0]).Shape.Dims) == 1 && weigh(product) >= biasRatio*weigh(n) {
		l.add(l.of(product), l.of(n))
	}
}

// takesState tells a constant that is a variable's first value from one that is a weight itself.
func takesState(n *graph.Node) bool { return slices.ContainsFunc(n.InputTypes, isState) }

// isCheckpointOp reports whether a node touches every weight, but too seldom to matter.
func isCheckpointOp(n *graph.Node) bool { return n.Op == "SaveV2" || n.Op == "RestoreV2" }

// startFromWork makes a layer of each costly node, for a graph with too few weights for all the devices.
func (l *layering) startFromWork(work []float64, devices int) {
	total := 0.0
	for _, w := range work {
		total += w
	}
	for _, n := range l.order {
		if work[n.ID()] > max(total/float64(resolution*devices), op.ChunkCost) && !l.isLayer(l.of(n)) {
			l.weights[l.of(n)] = 0
		}
	}
}

// numberLayers numbers the layers, depth first from the deepest node, and deepest input
// first. So a branch stays together, and a weight comes where it is first used.
func (l *layering) numberLayers() map[*group]int {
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

// joinNearest adds a node that is in no layer to the one with which it trades the most
// bytes. Among equals that is the latest that it waits for, so data never turns back.
func (l *layering) joinNearest(n *graph.Node) {
	if l.isLayer(l.of(n)) || isCheckpointOp(n) {
		return
	}
	traded := map[*group]float64{}
	for _, input := range n.Inputs {
		traded[l.of(input.Node)] += l.bytes(input)
	}
	var nearest *group
	for source := range n.Sources {
		g := l.of(source)
		if l.isLayer(g) && (nearest == nil || cmp.Or(cmp.Compare(traded[g], traded[nearest]), l.line[g]-l.line[nearest]) > 0) {
			nearest = g
		}
	}
	for _, consumer := range l.consumers[n.ID()] {
		if g := l.of(consumer); l.isLayer(g) && (nearest == nil || traded[g]+l.bytes(n.Out(0)) > traded[nearest]) {
			nearest = g
			break
		}
	}
	if nearest != nil {
		l.add(nearest, l.of(n))
	}
}

// bringSlotsForward moves an optimizer's moments, which are first used at the end of a step, to just
// after their weights. Such layers trade tensors of the very shape that both of them hold.
func (l *layering) bringSlotsForward() {
	type layerShape struct {
		layer *group
		shape string
	}
	holds, related := map[layerShape]bool{}, map[*group]*group{}
	for _, n := range l.order {
		if spec, _ := l.Weights(n); l.held(n) > 0 && l.isLayer(l.of(n)) {
			holds[layerShape{l.of(n), spec.Shape.String()}] = true
		}
	}
	for g := range l.line {
		related[g] = &group{}
	}
	for _, n := range l.order {
		for _, input := range n.Inputs {
			from, to := l.of(input.Node), l.of(n)
			if from == to {
				continue
			}
			if shape := l.Fact(input).Shape.String(); holds[layerShape{from, shape}] && holds[layerShape{to, shape}] && related[from].root() != related[to].root() {
				related[from].root().absorb(related[to].root(), from.want)
			}
		}
	}
	line := slices.SortedFunc(maps.Keys(l.line), func(a, b *group) int { return l.line[a] - l.line[b] })
	first := map[*group]int{} // the earliest place among each set of related layers
	for place, g := range slices.Backward(line) {
		first[related[g].root()] = place
	}
	slices.SortStableFunc(line, func(a, b *group) int { return first[related[a].root()] - first[related[b].root()] })
	for place, g := range line {
		l.line[g] = place
	}
}

// describe returns the layers in line. What is in none goes with the first.
func (l *layering) describe(work []float64) []*layer {
	layers := make([]*layer, max(len(l.line), 1))
	for i := range layers {
		layers[i] = &layer{}
	}
	for g, place := range l.line {
		layers[place].weights = l.weights[g]
	}
	// A collective's rank comes from its device, so its colocation group is left to its request.
	fixed := map[*group]bool{}
	for _, n := range l.order {
		if n.Def != nil && n.Def.Proto.GetIsDistributedCommunication() && !isExpandable(l.graph, n) {
			fixed[l.groups[n.ID()]] = true
		}
	}
	spans := map[graph.Output][2]int{} // the first and last layers that have each tensor
	for _, n := range l.order {
		to := l.line[l.of(n)]
		if layers[to].work += work[n.ID()]; !fixed[l.groups[n.ID()]] {
			layers[to].nodes = append(layers[to].nodes, n.Name)
		}
		for _, input := range n.Inputs {
			from, shape := l.line[l.of(input.Node)], l.Fact(input).Shape
			if from == to || !l.isLayer(l.of(n)) || !l.isLayer(l.of(input.Node)) || shape.HasRank && len(shape.Dims) == 0 {
				continue
			}
			layers[from].linked, layers[to].linked = true, true
			span, seen := spans[input]
			if !seen {
				span = [2]int{from, from}
			}
			spans[input] = [2]int{min(span[0], to), max(span[1], to)}
		}
	}
	for o, span := range spans { // Whole numbers add up alike in any order.
		layers[span[0]].widening += l.bytes(o)
		layers[span[1]].widening -= l.bytes(o)
	}
	return layers
}
