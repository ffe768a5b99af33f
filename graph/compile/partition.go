package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// PartitionOptions steer [Partition]. Each may be nil.
type PartitionOptions struct {
	// Location returns the partition of a node. The default is its device.
	Location func(*graph.Node) string
	// NewName returns a fresh name for a node that serves the one called prefix.
	// The default is prefix/_0, prefix/_1 and so on, counting across the graph.
	NewName func(prefix string) string
	// Incarnation returns a device's incarnation. The default is 1.
	Incarnation func(device string) uint64
}

// Partition splits a placed graph into one graph for each location. An edge between
// two becomes a _Send and a _Recv, and a loop that spans several gets a control
// loop in each, which keeps its iterations in step. The graph is not changed.
func Partition(g *graph.Graph, options PartitionOptions) (map[string]*tfpb.GraphDef, error) {
	g = g.Clone()
	parts, err := split(g, options)
	if err != nil {
		return nil, err
	}
	defs := make(map[string]*tfpb.GraphDef, len(parts))
	for location, nodes := range parts {
		defs[location] = g.DefOf(nodes)
	}
	return defs, nil
}

func (u *unit) partition() error {
	parts, err := split(u.graph, PartitionOptions{Incarnation: func(name string) uint64 { return u.devices[name].Incarnation }})
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		part := Part{Device: u.devices[name].Name}
		for _, n := range parts[name] {
			switch n.Op {
			case "_Arg":
				part.Feeds = renumber(n, part.Feeds)
			case "_Retval":
				part.Fetches = renumber(n, part.Fetches)
			}
		}
		part.Graph = u.graph.DefOf(parts[name])
		u.program.Parts = append(u.program.Parts, part)
	}
	return nil
}

// renumber gives a node the next index of its partition, and appends its old one.
func renumber(n *graph.Node, indices []int) []int {
	indices = append(indices, n.Int("index"))
	n.Attrs["index"] = op.Attr(len(indices) - 1)
	return indices
}

type partitioner struct {
	PartitionOptions
	graph     *graph.Graph
	locations []string                       // by node ID
	scopes    []graph.Scope                  // by node ID, for the nodes that there were before any edge was cut
	loops     map[controlLoopKey]*graph.Node // the node of each control loop that runs once in each iteration
	received  map[transfer]*graph.Node
	pairs     int
	err       error // the first from add
}

// transfer is a tensor, or the fact that a node has run, and where it is needed.
type transfer struct {
	source graph.Output
	to     string
}

const controlIndex = -1

// split rewrites the graph so that no edge joins two locations, and returns the nodes of each.
func split(g *graph.Graph, options PartitionOptions) (parts map[string][]*graph.Node, err error) {
	if options.Location == nil {
		options.Location = func(n *graph.Node) string { return n.Device }
	}
	if options.Incarnation == nil {
		options.Incarnation = func(string) uint64 { return 1 }
	}
	if options.NewName == nil {
		count := -1
		options.NewName = func(prefix string) string {
			count++
			return fmt.Sprintf("%s/_%d", prefix, count)
		}
	}
	p := &partitioner{PartitionOptions: options, graph: g, loops: map[controlLoopKey]*graph.Node{}, received: map[transfer]*graph.Node{}}
	for _, n := range p.graph.Nodes() {
		p.locations = append(p.locations, p.Location(n))
	}
	gatherLoopHeads(g, p.move)
	p.copyInvariants()
	p.readReferencesLocally()
	if p.scopes, err = p.graph.Scopes(); err != nil {
		return nil, err
	}
	if err = p.addControlLoops(); err != nil {
		return nil, err
	}
	for _, n := range p.graph.Nodes() {
		for i, input := range n.Inputs {
			if p.isCut(input.Node, n) {
				n.Inputs[i] = p.receive(input, n).Out(0)
			}
		}
		for i, control := range n.Controls {
			if p.isCut(control, n) {
				n.Controls[i] = p.receive(control.Out(controlIndex), n)
			}
		}
	}
	parts = map[string][]*graph.Node{}
	for id, n := range p.graph.Nodes() {
		parts[p.locations[id]] = append(parts[p.locations[id]], n)
	}
	return parts, p.err
}

func (p *partitioner) location(n *graph.Node) string { return p.locations[n.ID()] }

func (p *partitioner) isCut(source, consumer *graph.Node) bool {
	return p.location(source) != p.location(consumer)
}

// add adds a node beside another. After an error it returns that other.
func (p *partitioner) add(beside *graph.Node, name, opName string, attrs op.Attrs, inputs ...graph.Output) *graph.Node {
	n, err := p.graph.Add(name, opName, attrs, inputs...)
	if err != nil {
		p.err = cmp.Or(p.err, err)
		return beside
	}
	return p.placeBeside(n, beside)
}

// placeBeside puts the newest node beside another.
func (p *partitioner) placeBeside(n, beside *graph.Node) *graph.Node {
	n.Device, p.locations = beside.Device, append(p.locations, p.location(beside))
	return n
}

func (p *partitioner) emptyConstant(beside *graph.Node, name string) *graph.Node {
	return p.add(beside, name, "Const", op.With("dtype", tensor.Float32, "value", tensor.Of([]float32{})))
}

// receive returns the node that stands for source where consumer is.
func (p *partitioner) receive(source graph.Output, consumer *graph.Node) *graph.Node {
	key := transfer{source, p.location(consumer)}
	if n := p.received[key]; n != nil {
		return n
	}
	from, value := source.Node, source
	if source.Index == controlIndex {
		value = p.emptyConstant(from, p.NewName(from.Name+"/ctrl")).After(from).Out(0)
	}
	p.pairs++
	route := op.With(
		"tensor_name", fmt.Sprintf("edge_%d_%s", p.pairs, from.Name),
		"send_device", from.Device, "send_device_incarnation", int64(p.Incarnation(from.Device)),
		"recv_device", consumer.Device,
	)
	p.add(from, p.NewName(from.Name), "_Send", route, value)
	route["tensor_type"] = op.Attr(value.DType().Base())
	n := p.add(consumer, p.NewName(from.Name), "_Recv", route).After(p.loops[controlLoopKey{p.scopes[from.ID()].Outputs, key.to}])
	if source.Index == controlIndex {
		n = p.add(consumer, p.NewName(from.Name), "Identity", nil, n.Out(0))
	}
	p.received[key] = n
	return n
}

// readReferencesLocally reads a reference variable on its own device for a consumer
// elsewhere, at the time when that consumer would have: once its other inputs are there.
func (p *partitioner) readReferencesLocally() {
	for _, n := range p.graph.Nodes() {
		var others []*graph.Node
		for i, input := range n.Inputs {
			if !input.DType().IsRef() || !p.isCut(input.Node, n) || n.Role() == graph.Merge {
				continue
			}
			read := p.add(input.Node, p.NewName(input.Node.Name), "Identity", nil, input)
			if others == nil {
				others = otherSources(n)
			}
			read.Controls, n.Inputs[i] = slices.Clone(others), read.Out(0)
		}
	}
}

// otherSources returns what a node waits for, apart from references.
func otherSources(n *graph.Node) []*graph.Node {
	sources := append([]*graph.Node{}, n.Controls...)
	for _, input := range n.Inputs {
		if !input.DType().IsRef() {
			sources = append(sources, input.Node)
		}
	}
	return graph.Distinct(sources)
}
