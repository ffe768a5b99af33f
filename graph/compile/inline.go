package compile

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Limits on inlining. A few small functions that each call the next twice make a graph of any size.
const (
	maxCallDepth     = 100
	maxExpandedNodes = 2_000_000
)

// expander replaces calls, branches and loops by their functions' bodies.
type expander struct {
	graph     *graph.Graph
	functions map[string]*function
	sizes     map[string]int       // of functions, once inlined
	sites     map[*graph.Node]site // where each call that came out of a body stands
	replaced  map[*graph.Node]expansion
	effects   []*graph.Node // must run, whatever becomes of their calls' results
	err       error         // the first from add
}

// expansion stands in for a node that has been expanded.
type expansion struct {
	results  []graph.Output
	finished *graph.Node // runs when the results are there and the effects have happened
}

// site is where a body is inlined.
type site struct {
	caller *graph.Node
	stack  []string // the functions that it is inside
	// A body must not run before its call would, nor in a branch or an iteration where
	// its call wouldn't. So its nodes wait for pivot, unless an input does that for them.
	pivot *graph.Node
	// inputsWait is set if all the call's inputs, loop invariants aside, come after pivot.
	inputsWait bool
	// rawFlow is set if the call is among hand-made Switch or Enter nodes.
	rawFlow bool
}

type function struct {
	*graph.Function
	takes, returns types
	rawFlow        bool
	unlisted       []*graph.Node // effects that nothing waits for: old functions list no control outputs
}

func newFunction(body *graph.Function) *function {
	listed := make([]bool, len(body.Nodes()))
	for _, effect := range body.Effects {
		listed[effect.ID()] = true
	}
	unlisted := slices.DeleteFunc(body.Sinks(), func(n *graph.Node) bool { return !hasEffect(n) || listed[n.ID()] })
	f := &function{Function: body, rawFlow: hasRawFlow(body.Graph), unlisted: unlisted}
	for _, arg := range body.Args {
		f.takes = append(f.takes, arg.Out(0).DType().Base())
	}
	for _, result := range body.Results {
		f.returns = append(f.returns, result.DType().Base())
	}
	return f
}

func isExpandable(g *graph.Graph, n *graph.Node) bool { return expansionFor(g, n) != nil }

func expansionFor(g *graph.Graph, n *graph.Node) func(*expander, site) (expansion, error) {
	switch n.Op {
	case "PartitionedCall", "StatefulPartitionedCall":
		return func(e *expander, at site) (expansion, error) { return e.call(at, n.Func("f")) }
	case "If", "StatelessIf":
		return (*expander).lowerIf
	case "Case", "StatelessCase":
		return (*expander).lowerCase
	case "While", "StatelessWhile":
		return (*expander).lowerWhile
	}
	if g.Library.Function(n.Op) != nil {
		return func(e *expander, at site) (expansion, error) {
			return e.call(at, &tfpb.NameAttrList{Name: n.Op, Attr: n.Attrs})
		}
	}
	return nil
}

func (u *unit) expand() error {
	e := newExpander(u.graph)
	if err := e.expandAll(false); err != nil {
		return err
	}
	for i, name := range u.targets {
		u.targets[i] = e.control(u.graph.Node(name)).Name
	}
	for i, root := range u.roots {
		u.roots[i] = e.control(root)
	}
	for _, effect := range e.effects {
		u.roots = append(u.roots, e.control(effect))
	}
	return nil
}

func newExpander(g *graph.Graph) *expander {
	return &expander{
		graph: g, sizes: map[string]int{},
		functions: map[string]*function{}, sites: map[*graph.Node]site{}, replaced: map[*graph.Node]expansion{},
	}
}

// expandAll leaves the expanded nodes in the graph, unused. A node that can't be
// expanded is an error or, with keepGoing, stays as it is.
func (e *expander) expandAll(keepGoing bool) error {
	top := site{rawFlow: hasRawFlow(e.graph)}
	for i := 0; i < len(e.graph.Nodes()); i++ { //nolint:intrange // Expanding adds nodes.
		n := e.graph.Nodes()[i]
		expand := expansionFor(e.graph, n)
		if expand == nil {
			continue
		}
		at, nested := e.sites[n]
		if !nested {
			at = top
		}
		if err := e.replace(n, at, expand); err != nil && !keepGoing {
			return errs.AtNode(err, n.Name, n.Op)
		}
	}
	for _, n := range e.graph.Nodes() {
		for i, input := range n.Inputs {
			if x, ok := e.replaced[input.Node]; ok {
				n.Inputs[i] = x.results[input.Index]
			}
		}
		for i, control := range n.Controls {
			n.Controls[i] = e.control(control)
		}
	}
	return nil
}

func (e *expander) replace(n *graph.Node, at site, expand func(*expander, site) (expansion, error)) error {
	if len(e.graph.Nodes())+e.inlinedSize(n.Op, n.Attrs) > maxExpandedNodes {
		return errs.New(codes.ResourceExhausted, "with its functions inlined, the graph is over the limit of %d nodes", maxExpandedNodes)
	}
	if len(n.Inputs) != len(n.InputTypes) { // An unknown op upstream hid some.
		return cmp.Or(CheckOps(e.graph), errs.Invalid("the node has %d inputs, but needs %d", len(n.Inputs), len(n.InputTypes)))
	}
	e.err = nil
	x, err := expand(e, e.enter(n, at))
	if err != nil {
		return err
	}
	e.replaced[n] = x
	return e.err
}

func (e *expander) control(n *graph.Node) *graph.Node {
	if x, ok := e.replaced[n]; ok {
		return x.finished
	}
	return n
}

func hasRawFlow(g *graph.Graph) bool {
	return slices.ContainsFunc(g.Nodes(), func(n *graph.Node) bool { return n.Role() == graph.Switch || n.Role() == graph.Enter })
}

// enter returns the site of a call, with a pivot of its own if that of its surroundings won't do.
func (e *expander) enter(call *graph.Node, around site) site {
	at := around
	at.caller = call
	waitFor := slices.Clone(call.Controls)
	if around.rawFlow { // Any input may be dead, or be what puts the call in a loop.
		for _, input := range call.Inputs {
			waitFor = append(waitFor, e.follow(at, "input", input))
		}
	}
	if len(waitFor) > 0 {
		at.pivot, at.inputsWait = e.join(at, "start", append(waitFor, around.pivot)...), false
	}
	return at
}

// add adds a node on the caller's behalf. After an error it returns one that is in no graph.
func (e *expander) add(at site, name, opName string, attrs op.Attrs, inputs ...graph.Output) *graph.Node {
	n, err := e.graph.Add(at.caller.Name+"/_"+name, opName, attrs, inputs...)
	if err != nil {
		e.err = cmp.Or(e.err, err)
		return at.caller
	}
	n.Device = at.caller.Device
	return n
}

// follow adds an Identity, which placement will put beside its input.
func (e *expander) follow(at site, name string, input graph.Output) *graph.Node {
	n := e.add(at, name, "Identity", nil, input)
	n.Device = ""
	return n
}

// join adds a node that waits for others.
func (e *expander) join(at site, name string, nodes ...*graph.Node) *graph.Node {
	n := e.add(at, name, "NoOp", nil)
	n.Controls = slices.DeleteFunc(nodes, func(n *graph.Node) bool { return n == nil })
	return n
}

// waits reports whether one of the call's inputs is sure to come after the pivot.
func (at site) waits(input graph.Output) bool { return at.inputsWait && !input.Node.IsInvariant() }

// guard makes a node that takes only the call's inputs wait for the pivot.
func (at site) guard(n *graph.Node) *graph.Node {
	if !slices.ContainsFunc(n.Inputs, at.waits) {
		n.After(at.pivot)
	}
	return n
}

func (e *expander) call(at site, callee *tfpb.NameAttrList) (expansion, error) {
	f, err := e.instantiate(at, callee, at.caller.InputTypes, at.caller.OutputTypes)
	if err != nil {
		return expansion{}, err
	}
	results, effects := e.inline(at, "", f, at.caller.Inputs)
	return e.conclude(at, results, effects), nil
}

func (e *expander) conclude(at site, results []graph.Output, effects *graph.Node) expansion {
	waitFor := []*graph.Node{at.pivot, effects}
	for _, result := range results {
		waitFor = append(waitFor, result.Node)
	}
	return expansion{results, e.join(at, "finished", waitFor...)}
}

// instantiate returns a function that takes and returns these types. Nil results may be any.
func (e *expander) instantiate(at site, callee *tfpb.NameAttrList, args, results types) (*function, error) {
	if slices.Contains(at.stack, callee.GetName()) {
		return nil, errs.New(codes.Unimplemented, "function %q calls itself, and recursion is not supported", callee.GetName())
	}
	if len(at.stack) >= maxCallDepth {
		return nil, errs.New(codes.ResourceExhausted, "calls nest deeper than the limit of %d", maxCallDepth)
	}
	key, err := proto.MarshalOptions{Deterministic: true}.Marshal(callee)
	if err != nil {
		return nil, err
	}
	f := e.functions[string(key)]
	if f == nil {
		body, err := e.graph.Library.Instantiate(callee)
		if err != nil {
			return nil, err
		}
		f = newFunction(body)
		e.functions[string(key)] = f
	}
	if !f.takes.fit(args) {
		return nil, errs.Invalid("function %q takes %v, but is given %v", f.Name, f.takes, args)
	}
	if results != nil && !f.returns.fit(results) {
		return nil, errs.Invalid("function %q returns %v, but %v are needed", f.Name, f.returns, results)
	}
	return f, nil
}

// inline copies a function's body into the graph. Its results come after its
// effects, for which it also returns a node if there are any.
func (e *expander) inline(at site, scope string, f *function, args []graph.Output) (results []graph.Output, effects *graph.Node) {
	body := e.copyBody(at, scope, f, args)
	if len(body.effects) > 0 {
		effects = e.join(at, scope+"effects", body.effects...)
		e.effects = append(e.effects, effects)
	}
	for _, result := range f.Results {
		n := e.follow(at, scope+"result", body.output(result)).After(effects)
		if result.Node.Op == "_Arg" {
			at.guard(n)
		}
		results = append(results, n.Out(0))
	}
	return results, effects
}

// body is a copy of a function's nodes.
type body struct {
	nodes   []*graph.Node // by the original's ID; nil for an argument
	args    []graph.Output
	effects []*graph.Node
}

func (b *body) output(o graph.Output) graph.Output {
	if o.Node.Op == "_Arg" {
		return b.args[o.Node.Int("index")]
	}
	return b.nodes[o.Node.ID()].Out(o.Index)
}

func (e *expander) copyBody(at site, scope string, f *function, args []graph.Output) *body {
	prefix := at.caller.Name + "/" + scope
	b := &body{nodes: make([]*graph.Node, len(f.Nodes())), args: args}
	for id, original := range f.Nodes() {
		if original.Op != "_Arg" {
			b.nodes[id] = e.graph.Copy(prefix+original.Name, original)
			relocate(b.nodes[id], prefix, at.caller)
		}
	}
	inside := site{stack: append(slices.Clip(at.stack), f.Name), pivot: at.pivot, inputsWait: at.inputsWait, rawFlow: f.rawFlow}
	for id, original := range f.Nodes() {
		n := b.nodes[id]
		if n == nil {
			continue
		}
		e.connect(at, b, n, original)
		switch isFirst := takesOnlyArgs(original); {
		case !isExpandable(e.graph, n):
			if isFirst {
				at.guard(n)
			}
		case f.rawFlow && !isFirst: // It may be in a loop that the pivot is not in, and will wait for all its inputs.
			e.sites[n] = site{stack: inside.stack, rawFlow: true}
		default:
			e.sites[n] = inside
		}
	}
	for _, effect := range f.unlisted {
		if f.rawFlow { // It may be dead or in a loop, so nothing can wait for it.
			e.effects = append(e.effects, b.nodes[effect.ID()])
		} else {
			b.effects = append(b.effects, b.nodes[effect.ID()])
		}
	}
	for _, effect := range f.Effects {
		b.effects = append(b.effects, b.nodes[effect.ID()])
	}
	return b
}

func takesOnlyArgs(n *graph.Node) bool {
	for source := range n.Sources {
		if source.Op != "_Arg" {
			return false
		}
	}
	return true
}

func (e *expander) connect(at site, b *body, n, original *graph.Node) {
	for i, input := range original.Inputs {
		n.Inputs[i] = b.output(input)
	}
	for i, control := range original.Controls {
		if n.Controls[i] = b.nodes[control.ID()]; control.Op == "_Arg" {
			n.Controls[i] = at.guard(e.follow(at, "input", b.output(control.Out(0))))
		}
	}
}

// relocate renames what a body's node refers to, and fills in its device from its caller's.
func relocate(n *graph.Node, prefix string, caller *graph.Node) {
	if n.Role() == graph.Enter {
		n.Attrs["frame_name"] = op.Attr(prefix + n.Str("frame_name"))
	}
	if peers := n.Strs(colocationAttr); len(peers) > 0 {
		for i, peer := range peers {
			peers[i] = colocationPrefix + prefix + strings.TrimPrefix(peer, colocationPrefix)
		}
		n.Attrs[colocationAttr] = op.Attr(peers)
	}
	if n.Device == "" || caller.Device == "" {
		n.Device += caller.Device
		return
	}
	own, ownErr := device.Parse(n.Device) // Placement reports a bad name.
	outer, outerErr := device.Parse(caller.Device)
	if ownErr == nil && outerErr == nil && own.Task().Matches(outer) {
		merged, _ := own.Merge(outer.Task())
		n.Device = merged.String()
	}
}
