// Package executor runs one partition of a graph with TensorFlow's dataflow rules:
// a node runs when its inputs are there, once in each iteration of each frame, and
// a dead input makes its outputs dead. A nil tensor is a dead one.
//
// A [Plan] is a partition, prepared. A [Run] is the state of a step of it.
package executor

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Plan is a partition with its kernels made and its edges resolved. It never changes.
type Plan struct {
	Sends, Recvs  []Route
	Args, Results int

	layouts    []*layout // the first is for what is in no loop
	sources    []*node
	maxOutputs int
}

// Route is the way that a _Send or _Recv node's tensors take.
type Route struct {
	Key      string // distinct within a program
	From, To string // devices
	DType    tensor.DType

	Incarnation uint64 // of the sender
}

type kind uint8

const (
	compute    kind = iota
	trigger         // runs even if a control input is dead
	forward         // its output is its input
	loopKernel      // runs even if inputs are dead, and leaves some outputs dead
	branch          // leaves some outputs dead
	merge
	enter
	invariant
	exit
	nextIteration
	arg
	retval
	send
	recv
)

type node struct {
	kind     kind
	kernel   op.Kernel
	cost     func([]*tensor.Tensor) int
	index    int // of its counter in an iteration
	first    int // its inputs are an iteration's slots from first to end-1
	end      int
	outputs  []output
	controls []*node // the nodes that wait for it
	derefs   []int   // the inputs that come as references but are wanted as values

	port     int      // its place among the plan's arguments, results, sends or receives, or its frame's exits
	enters   *layout  // for an Enter
	switches []string // for a result: the Switch nodes that can leave it dead

	name, op string
}

type output struct {
	dtype tensor.DType // Invalid if it can't be checked
	edges []edge
}

type edge struct {
	to   *node
	slot int
}

// layout is the part of a plan that is in one frame.
type layout struct {
	index    int
	nameHash uint64
	parallel int
	counters []counter        // as each iteration starts
	presets  []*tensor.Tensor // its slots then, if any is filled
	slots    int
	enters   int
	exits    []*node

	initialEnters  []*node // dead in every iteration but the first
	nextIterations []*node // dead in the first
}

// Prepare makes the plan of a partition.
//
// A fault experiment wraps kernels by giving their nodes other Defs. So a short cut that goes
// round a node's kernel must be chosen by its Def being the registry's own, and not by its op's name.
func Prepare(g *graph.Graph) (*Plan, error) {
	scopes, err := g.Scopes()
	if err != nil {
		return nil, err
	}
	p := &planner{Plan: &Plan{maxOutputs: 1}, byFrame: map[*graph.Frame]*layout{}}
	if p.loops, err = findLoops(g, scopes); err != nil {
		return nil, err
	}
	p.layoutOf(nil)
	nodes := make([]*node, len(g.Nodes()))
	for id, source := range g.Nodes() {
		if nodes[id], err = p.prepare(source, scopes[id]); err != nil {
			return nil, errs.AtNode(err, source.Name, source.Op)
		}
	}
	for id, source := range g.Nodes() {
		if scope := scopes[id]; p.loops[scope.Runs] == nil {
			p.wire(nodes, source, scope)
		}
	}
	p.presetConstants(g, nodes)
	return p.Plan, p.checkPorts(nodes)
}

// wire connects a node to its sources. The last Enter of a compiled loop connects that too.
func (p *planner) wire(nodes []*node, source *graph.Node, scope graph.Scope) {
	n := nodes[source.ID()]
	for i, input := range source.Inputs {
		connect(nodes[input.Node.ID()], input.Index, n, i)
		if input.DType().IsRef() && !source.InputTypes[i].IsRef() {
			n.derefs = append(n.derefs, i)
		}
	}
	for _, control := range source.Controls {
		nodes[control.ID()].controls = append(nodes[control.ID()].controls, n)
	}
	if l := p.loops[scope.Outputs]; l != nil && source == l.enters[len(l.enters)-1] {
		p.add(l.node, scope.Runs, len(l.enters), len(l.enters))
		for i, enter := range l.enters {
			connect(nodes[enter.ID()], 0, l.node, i)
		}
		for i, exit := range l.exits {
			connect(l.node, i, nodes[exit.ID()], 0)
		}
	}
}

func connect(from *node, output int, to *node, input int) {
	from.outputs[output].edges = append(from.outputs[output].edges, edge{to, to.first + input})
}

type planner struct {
	*Plan
	byFrame map[*graph.Frame]*layout
	loops   map[*graph.Frame]*compiledLoop
}

func (p *planner) layoutOf(frame *graph.Frame) *layout {
	if p.byFrame[frame] == nil {
		l := &layout{index: len(p.layouts), parallel: 1}
		if frame != nil {
			l.nameHash, l.parallel = hashFrameName(frame.Name), frame.ParallelIterations
		}
		p.byFrame[frame], p.layouts = l, append(p.layouts, l)
	}
	return p.byFrame[frame]
}

// add gives a node its slots and its counter in a frame.
func (p *planner) add(n *node, frame *graph.Frame, inputs, waitsFor int) *node {
	l := p.layoutOf(frame)
	n.index, n.first, n.end = len(l.counters), l.slots, l.slots+inputs
	l.slots, l.counters = n.end, append(l.counters, counter{waiting: int32(waitsFor)})
	p.maxOutputs = max(p.maxOutputs, len(n.outputs))
	if waitsFor == 0 {
		p.sources = append(p.sources, n)
	}
	return n
}

// prepare returns nil for a node inside a compiled loop. That loop's Enter and Exit nodes just forward, outside it.
func (p *planner) prepare(source *graph.Node, scope graph.Scope) (*node, error) {
	isInside, leadsInside := p.loops[scope.Runs] != nil, p.loops[scope.Outputs] != nil
	if isInside && leadsInside {
		return nil, nil
	}
	n, err := newNode(source)
	if err != nil {
		return nil, err
	}
	frame, waitsFor := scope.Runs, len(source.Inputs)+len(source.Controls)
	switch {
	case isInside:
		n.kind, frame = forward, scope.Outputs
	case leadsInside:
		n.kind = forward
	default:
		p.classify(n, source, scope)
	}
	if n.kind == merge {
		waitsFor = 1 + len(source.Controls)
	}
	return p.add(n, frame, len(source.Inputs), waitsFor), nil
}

// newNode returns a node with its kernel, and its kind if that doesn't depend on its frame.
func newNode(source *graph.Node) (n *node, err error) {
	if source.Def == nil {
		return nil, errs.New(codes.Unimplemented, "op %q is not registered on this task", source.Op)
	}
	n = &node{name: source.Name, op: source.Op, cost: source.CostFunc(), kind: kindsByOp[source.Op]}
	for _, dtype := range source.OutputTypes {
		if dtype.IsRef() {
			dtype = tensor.Invalid
		}
		n.outputs = append(n.outputs, output{dtype: dtype})
	}
	switch source.Role() {
	case graph.Switch:
		n.kind = branch
	case graph.Merge:
		n.kind = merge
	}
	if n.kind < arg {
		n.kernel, err = NewKernel(&source.Node)
	}
	return n, err
}

var kindsByOp = map[string]kind{
	"Identity": forward, "LoopCond": forward, "ControlTrigger": trigger, "_Arg": arg, "_Retval": retval, "_Send": send, "_Recv": recv,
}

// deadFetch is the error for a result that has no value.
func (n *node) deadFetch() error {
	const message = "the fetched value is on a branch that was not taken"
	if len(n.switches) == 0 {
		return errs.Invalid(message)
	}
	quoted := make([]string, len(n.switches))
	for i, name := range n.switches {
		quoted[i] = strconv.Quote(name)
	}
	return errs.Invalid(message+", of Switch %s", strings.Join(quoted, " or "))
}

// NewKernel prepares a node's kernel. Workers flush subnormals, as TensorFlow's do, but not in a user's op.
func NewKernel(n *op.Node) (kernel op.Kernel, err error) {
	if n.Def.Kernel == nil {
		return nil, errs.New(codes.Unimplemented, "op %q has no kernel", n.Def.Proto.GetName())
	}
	defer func() {
		if value := recover(); value != nil {
			err = errs.New(codes.Internal, "preparing the kernel panicked: %v", value)
		}
	}()
	kernel, err = n.Def.Kernel(n)
	if !graph.IsBuiltIn(n.Def) {
		kernel = subnormal.Exempt(kernel)
	}
	return kernel, err
}

func (p *planner) classify(n *node, source *graph.Node, scope graph.Scope) {
	route := Route{Key: source.Str("tensor_name"), From: source.Str("send_device"), To: source.Str("recv_device")}
	route.Incarnation = uint64(source.Attrs["send_device_incarnation"].GetI())
	switch role := source.Role(); {
	case role == graph.Enter:
		n.kind, n.enters = enter, p.layoutOf(scope.Outputs)
		if n.enters.enters++; source.IsInvariant() {
			n.kind = invariant
		} else {
			n.enters.initialEnters = append(n.enters.initialEnters, n)
		}
	case role == graph.Exit:
		l := p.layoutOf(scope.Runs)
		n.kind, n.port, l.exits = exit, len(l.exits), append(l.exits, n)
	case role == graph.NextIteration:
		l := p.layoutOf(scope.Runs)
		n.kind, l.nextIterations = nextIteration, append(l.nextIterations, n)
	case n.kind == arg:
		n.port = source.Int("index")
		p.Args++
	case n.kind == retval:
		n.port, n.name, n.op = source.Int("index"), source.Inputs[0].Node.Name, source.Inputs[0].Node.Op
		n.switches = source.Strs(graph.SwitchesAttr)
		p.Results++
	case n.kind == send:
		route.DType = source.InputTypes[0]
		n.port, p.Sends = len(p.Sends), append(p.Sends, route)
	case n.kind == recv:
		route.DType = source.OutputTypes[0]
		n.port, p.Recvs = len(p.Recvs), append(p.Recvs, route)
	}
}

func (p *planner) checkPorts(nodes []*node) error {
	for _, n := range nodes {
		if n != nil && (n.kind == arg && n.port >= p.Args || n.kind == retval && n.port >= p.Results) {
			return errs.AtNode(errs.Invalid("attribute \"index\" is %d, which is out of range for the program's arguments or results", n.port), n.name, n.op)
		}
	}
	return nil
}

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
