package compile

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Component returns the part that runs a function which has been placed, optimized and
// split already. Every node of it runs, and its loops keep their names, which the other
// components share. Only the calls that it still has are inlined.
func Component(ctx context.Context, library *graph.Library, callee *tfpb.NameAttrList, on device.Name) (Part, error) {
	body, err := library.Instantiate(callee)
	if err != nil {
		return Part{}, err
	}
	part := Part{Device: on}
	for i := range body.Args {
		part.Feeds = append(part.Feeds, i)
	}
	for i, result := range body.Results {
		if _, err := body.Add(result.Node.Name+"/_fetch", "_Retval", op.With("index", i), result); err != nil {
			return Part{}, err
		}
		part.Fetches = append(part.Fetches, i)
	}
	u := &unit{Compiler: &Compiler{}, ctx: ctx, graph: body.Graph, roots: slices.Clone(body.Nodes())}
	if err := u.run([]pass{{"inline and lower", (*unit).expand}, {"prune", (*unit).prune}, {"check", (*unit).check}}); err != nil {
		return Part{}, err
	}
	for _, n := range u.graph.Nodes() {
		n.Device = on.String()
	}
	part.Graph = u.graph.Def()
	return part, nil
}

// unfitForName matches what TensorFlow refuses in a node's name.
var unfitForName = regexp.MustCompile(`^[^A-Za-z0-9]|[^\w./-]`)

// Function returns the part as a function that TensorFlow can run: the inverse of [Component].
func (p Part) Function(name string, ops *op.Registry) (*tfpb.FunctionDef, error) {
	g, err := graph.Import(p.Graph, ops)
	if err != nil {
		return nil, err
	}
	taken := map[string]bool{}
	for _, n := range g.Nodes() {
		if n.Name = unfitForName.ReplaceAllString(n.Name, "x"); n.Op == "_Arg" {
			n.Name = fmt.Sprintf("input_%d", n.Int("index"))
		}
		for taken[n.Name] {
			n.Name += "_"
		}
		taken[n.Name] = true
		delete(n.Attrs, colocationAttr)
	}
	var results []graph.Output
	for _, n := range ports(g, "_Retval") {
		result := n.Inputs[0]
		if len(n.Controls) > 0 { // A function's result can't wait for anything.
			if err := g.Replace(n, "Identity", nil, result); err != nil {
				return nil, err
			}
			result = n.Out(0)
		}
		results = append(results, result)
	}
	g.Prune(withoutResults(g.Nodes()))
	return g.FunctionDef(name, ports(g, "_Arg"), results), nil
}
