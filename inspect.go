package troupe

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Summary describes a model.
type Summary struct {
	// Signatures are a SavedModel's. A plain graph has one, named "", from its
	// placeholders to the tensors that nothing uses.
	Signatures map[string]savedmodel.Signature
	Variables  map[string]tensor.Spec
	// Ops counts the nodes that loading and calling the model would run, by op.
	Ops map[string]int
	// Missing are those of the ops that are not registered, in order.
	Missing []string
}

// Inspect describes the model that [Load] would load, without running any of it.
func Inspect(ctx context.Context, path string, options ...Option) (*Summary, error) {
	settings, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	s, err := readPath(path, settings.model.tags)
	if err != nil {
		return nil, err
	}
	g, err := graph.Import(s.def, settings.node.Ops)
	if err != nil {
		return nil, err
	}
	summary := &Summary{Ops: map[string]int{}}
	if s.saved == nil {
		summary.describeGraph(g)
	} else {
		summary.Signatures = s.saved.Signatures
		if summary.Variables, err = s.saved.Variables(); err != nil {
			return nil, loadError(path, err)
		}
	}
	needed, err := neededNodes(ctx, g, s)
	if err != nil {
		return nil, err
	}
	for _, n := range needed.Nodes() {
		if n.Op != "_Arg" && n.Op != "_Retval" {
			summary.Ops[n.Op]++
		}
	}
	summary.Missing = compile.MissingOps(needed)
	return summary, nil
}

func (s *Summary) describeGraph(g *graph.Graph) {
	whole := savedmodel.Signature{Inputs: map[string]savedmodel.Endpoint{}, Outputs: map[string]savedmodel.Endpoint{}}
	s.Signatures, s.Variables = map[string]savedmodel.Signature{"": whole}, map[string]tensor.Spec{}
	for _, n := range g.Nodes() {
		name, spec := n.Out(0).String(), tensor.Spec{DType: n.Type("dtype"), Shape: n.Shape("shape")}
		switch n.Op {
		case "Placeholder":
			whole.Inputs[name] = savedmodel.Endpoint{Name: name, Spec: spec}
		case "VarHandleOp", "VariableV2", "Variable":
			s.Variables[n.Name] = spec
		}
	}
	for _, n := range g.Sinks() {
		if output := n.Out(0); len(n.OutputTypes) > 0 && !output.DType().IsRef() {
			whole.Outputs[output.String()] = savedmodel.Endpoint{Name: output.String(), Spec: tensor.Spec{DType: output.DType()}}
		}
	}
}

// neededNodes returns what a SavedModel's startup and signatures run, or all of a plain graph.
func neededNodes(ctx context.Context, g *graph.Graph, s *source) (*graph.Graph, error) {
	var request compile.Request
	if s.saved == nil {
		for _, n := range g.Nodes() {
			request.Targets = append(request.Targets, n.Name)
		}
		return compile.Flatten(ctx, g, request)
	}
	for _, step := range s.saved.Startup(s.dir) {
		request.Targets = append(request.Targets, step.Targets...)
	}
	for _, signature := range s.saved.Signatures {
		for output := range maps.Values(signature.Outputs) {
			request.Fetches = append(request.Fetches, output.Name)
		}
	}
	if slices.Sort(request.Fetches); len(request.Fetches)+len(request.Targets) == 0 {
		return graph.New(g.Library), nil
	}
	return compile.Flatten(ctx, g, request)
}

// withAllMissingOps widens a failure to start a model, if it was for want of ops, to
// those that its signatures lack too. Its user then learns of them all at once.
func withAllMissingOps(ctx context.Context, g *graph.Graph, s *source, err error) error {
	if errs.Code(err) != codes.Unimplemented {
		return err
	}
	if needed, flattenErr := neededNodes(ctx, g, s); flattenErr == nil {
		if missing := compile.CheckOps(needed); missing != nil {
			return missing
		}
	}
	return err
}
