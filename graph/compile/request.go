package compile

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// feeds maps each fed tensor to the _Arg node that replaces it.
type feeds map[graph.Output]*graph.Node

func (f feeds) output(o graph.Output) graph.Output {
	if arg := f[o]; arg != nil {
		return arg.Out(0)
	}
	return o
}

// node returns what waiting for n means. A fed placeholder has nothing else to do.
func (f feeds) node(n *graph.Node) *graph.Node {
	if arg := f[n.Out(0)]; arg != nil && n.IsPlaceholder() {
		return arg
	}
	return n
}

// feedAndFetch cuts the graph at the feeds, and finds the roots.
func (u *unit) feedAndFetch() error {
	if len(u.request.Fetches)+len(u.request.Targets) == 0 {
		return errs.Invalid("a step needs a fetch or a target; the graph ends in %s", wording.Choices(namesOf(u.graph.Sinks())))
	}
	for _, n := range u.graph.Nodes() {
		if n.Op == "_Arg" || n.Op == "_Retval" {
			return n.Errorf("only the compiler may add _Arg and _Retval nodes; use a Placeholder for an input, and a fetch for an output")
		}
	}
	fed, err := u.feed()
	if err != nil {
		return err
	}
	for i, name := range u.request.Fetches {
		output, err := u.graph.Output(name)
		if err != nil {
			return fmt.Errorf("fetch %q: %w", name, err)
		}
		retval, err := u.graph.Add(output.Node.Name+"/_fetch", "_Retval", op.With("index", i), fed.output(output))
		if err != nil {
			return err
		}
		u.roots = append(u.roots, retval)
	}
	for _, name := range u.request.Targets {
		nodeName, _, _ := strings.Cut(name, ":")
		target, err := u.graph.Lookup(nodeName)
		if err != nil {
			return fmt.Errorf("target %q: %w", name, err)
		}
		u.roots, u.targets = append(u.roots, fed.node(target)), append(u.targets, fed.node(target).Name)
	}
	return nil
}

func (u *unit) feed() (feeds, error) {
	fed := feeds{}
	for i, name := range u.request.Feeds {
		output, spec, err := findFeed(u.graph, name)
		if err != nil {
			return nil, err
		}
		if fed[output] != nil {
			return nil, errs.Invalid("%q is fed twice", output.String())
		}
		attrs := op.With("T", spec.DType, "index", i, infer.FeedShapeAttr, spec.Shape)
		if fed[output], err = u.graph.Add(output.Node.Name+"/_feed", "_Arg", attrs); err != nil {
			return nil, err
		}
		fed[output].Device = output.Node.Device
		u.program.Feeds = append(u.program.Feeds, spec)
	}
	for _, n := range u.graph.Nodes() {
		for i, input := range n.Inputs {
			n.Inputs[i] = fed.output(input)
		}
		for i, control := range n.Controls {
			n.Controls[i] = fed.node(control)
		}
	}
	return fed, nil
}

// FeedSpec returns what a tensor of the graph may be fed, without compiling. Its type is invalid if nothing tells it.
func (c *Compiler) FeedSpec(name string) (tensor.Spec, error) {
	_, spec, err := findFeed(c.source, name)
	return spec, err
}

// findFeed returns a tensor, and what it may be fed. If its op is unknown, a consumer tells its type.
func findFeed(g *graph.Graph, name string) (graph.Output, tensor.Spec, error) {
	output, err := g.Output(name)
	if err != nil {
		var placeholders []string
		for _, n := range g.Nodes() {
			if n.IsPlaceholder() {
				placeholders = append(placeholders, n.Out(0).String())
			}
		}
		return output, tensor.Spec{}, errs.New(codes.NotFound, "feed %q: %w; its placeholders are %s", name, err, wording.Choices(placeholders))
	}
	spec := tensor.Spec{DType: output.DType().Base()}
	if output.Node.IsPlaceholder() {
		spec.Shape = output.Node.Shape("shape")
	}
	if output.Node.Def == nil {
		for _, n := range g.Nodes() {
			if i := slices.Index(n.Inputs, output); i >= 0 && i < len(n.InputTypes) {
				spec.DType = n.InputTypes[i].Base()
			}
		}
	}
	return output, spec, nil
}

// prune removes what the roots don't need. An effect that is needed now stays
// needed, even if a later pass finds that nothing uses its result.
func (u *unit) prune() error {
	u.graph.Prune(u.roots)
	for _, n := range u.graph.Nodes() {
		if hasEffect(n) && !isExpandable(u.graph, n) {
			u.roots = append(u.roots, n)
		}
	}
	return nil
}

func hasEffect(n *graph.Node) bool {
	return n.IsStateful() && n.Op != "_Arg" && n.Op != "VarHandleOp" && n.Op != "ReadVariableOp"
}

// check refuses a graph that could not run.
func (u *unit) check() error {
	if err := CheckOps(u.graph); err != nil {
		return err
	}
	if err := u.graph.Validate(); err != nil {
		return err
	}
	scopes, err := u.graph.Scopes()
	if err != nil {
		return err
	}
	for _, n := range u.graph.Nodes() {
		if frame := scopes[n.ID()].Runs; n.Op == "_Retval" && frame != nil {
			return errs.Invalid("%q can't be fetched, since it is in %v", n.Inputs[0].String(), frame)
		}
	}
	u.checked = true
	return nil
}

// MissingOps returns the ops of a graph's nodes that are not registered, in order.
func MissingOps(g *graph.Graph) []string {
	var missing []string
	for _, n := range g.Nodes() {
		if n.Def == nil {
			missing = append(missing, n.Op)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(missing)))
}

// CheckOps returns an UNIMPLEMENTED error that lists a graph's [MissingOps], if it has any.
func CheckOps(g *graph.Graph) error {
	missing := MissingOps(g)
	if len(missing) == 0 {
		return nil
	}
	return errs.New(codes.Unimplemented, "the model needs ops that Troupe lacks: %q; %s", missing, adviceFor(missing))
}
