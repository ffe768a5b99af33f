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

// objectGraphKey is where a checkpoint keeps the layout of its Python objects, which is no variable.
const objectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH"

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
		delete(summary.Variables, objectGraphKey)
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

// neededNodes returns the nodes that any of a model's requests would run. It is only for counting: its edges are unusable.
func neededNodes(ctx context.Context, g *graph.Graph, s *source) (*graph.Graph, error) {
	needed := graph.New(g.Library)
	for _, request := range requestsOf(g, s) {
		if len(request.Fetches)+len(request.Targets) == 0 {
			continue
		}
		flat, err := compile.Flatten(ctx, g, request)
		if err != nil {
			return nil, err
		}
		for _, n := range flat.Nodes() {
			if needed.Node(n.Name) == nil {
				needed.Copy(n.Name, n)
			}
		}
	}
	return needed, nil
}

// requestsOf returns a SavedModel's startup and signatures, or one request for all of a plain graph.
// Their feeds matter, since what comes before a fed tensor never runs.
func requestsOf(g *graph.Graph, s *source) (requests []compile.Request) {
	if s.saved == nil {
		var whole compile.Request
		for _, n := range g.Nodes() {
			whole.Targets = append(whole.Targets, n.Name)
		}
		return append(requests, whole)
	}
	for _, step := range s.saved.Startup(s.dir) {
		requests = append(requests, compile.Request{Feeds: slices.Sorted(maps.Keys(step.Feeds)), Targets: step.Targets})
	}
	for _, name := range slices.Sorted(maps.Keys(s.saved.Signatures)) {
		signature := s.saved.Signatures[name]
		requests = append(requests, compile.Request{Feeds: tensorNames(signature.Inputs), Fetches: tensorNames(signature.Outputs)})
	}
	return requests
}

func tensorNames(endpoints map[string]savedmodel.Endpoint) (names []string) {
	for _, endpoint := range endpoints {
		names = append(names, endpoint.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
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
