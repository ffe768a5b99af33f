package troupe

import (
	"context"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/draw"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/budget"
	"github.com/tensortroupe/troupe/internal/model"
)

// objectGraphKey is where a checkpoint keeps the layout of its Python objects, which is no variable.
const objectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH"

// Summary describes a model.
type Summary struct {
	// Signatures are a SavedModel's. A plain graph has one, named "", from its
	// placeholders to the tensors that nothing uses.
	Signatures map[string]savedmodel.Signature
	Variables  map[string]tensor.Spec
	// Tensors are those that the signatures compute, with functions inlined, each after
	// its inputs. Their shapes are inferred from those that inputs and variables declare.
	Tensors []savedmodel.Endpoint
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
	s, err := model.ReadPath(path, settings.model.tags, &tensor.Pool{Limit: budget.New("this process", settings.node.Memory).Allocate})
	if err != nil {
		return nil, err
	}
	g, err := graph.Import(s.Def, settings.node.Ops)
	if err != nil {
		return nil, err
	}
	summary := &Summary{Ops: map[string]int{}}
	if s.Saved == nil {
		if err := summary.describeGraph(g); err != nil {
			return nil, err
		}
	} else {
		summary.Signatures = s.Saved.Signatures
		if summary.Variables, err = s.Saved.Variables(); err != nil {
			return nil, model.ReadError(path, err)
		}
		delete(summary.Variables, objectGraphKey)
	}
	flats, err := model.Flatten(ctx, g, s)
	if err != nil {
		return nil, err
	}
	for _, flat := range flats {
		if s.Saved != nil && !slices.ContainsFunc(flat.Nodes(), func(n *graph.Node) bool { return n.Op == "_Retval" }) {
			continue // It is part of the startup.
		}
		if err := summary.addTensors(flat); err != nil {
			return nil, err
		}
	}
	needed := model.NeededNodes(flats)
	for _, n := range needed.Nodes() {
		if n.Op != "_Arg" && n.Op != "_Retval" {
			summary.Ops[n.Op]++
		}
	}
	summary.Missing = compile.MissingOps(needed)
	return summary, nil
}

func declaredShapes(g *graph.Graph) (*infer.Properties, error) {
	return infer.Graph(g, infer.Options{AssumeValidFeeds: true, Aggressive: true, KeepGoing: true})
}

func endpointOf(output graph.Output, properties *infer.Properties) savedmodel.Endpoint {
	return savedmodel.Endpoint{Name: output.String(), Spec: tensor.Spec{DType: output.DType().Base(), Shape: properties.Fact(output).Shape}}
}

func (s *Summary) addTensors(g *graph.Graph) error {
	order, err := g.Sorted()
	if err != nil {
		return err
	}
	properties, err := declaredShapes(g)
	if err != nil {
		return err
	}
	listed := make(map[string]bool, len(s.Tensors))
	for _, t := range s.Tensors {
		listed[t.Name] = true
	}
	for _, n := range order {
		for i := range n.OutputTypes {
			if t := endpointOf(n.Out(i), properties); !listed[t.Name] {
				s.Tensors = append(s.Tensors, t)
			}
		}
	}
	return nil
}

func (s *Summary) describeGraph(g *graph.Graph) error {
	properties, err := declaredShapes(g)
	if err != nil {
		return err
	}
	whole := savedmodel.Signature{Inputs: map[string]savedmodel.Endpoint{}, Outputs: map[string]savedmodel.Endpoint{}}
	s.Signatures, s.Variables = map[string]savedmodel.Signature{"": whole}, map[string]tensor.Spec{}
	for _, n := range g.Nodes() {
		name, spec := n.Out(0).String(), tensor.Spec{DType: n.Type("dtype"), Shape: n.Shape("shape")}
		switch n.Op {
		case "Placeholder", "PlaceholderV2":
			whole.Inputs[name] = savedmodel.Endpoint{Name: name, Spec: spec}
		case "VarHandleOp", "VariableV2", "Variable":
			s.Variables[n.Name] = spec
		}
	}
	for _, n := range g.Sinks() {
		if output := n.Out(0); len(n.OutputTypes) > 0 && !output.DType().IsRef() {
			whole.Outputs[output.String()] = endpointOf(output, properties)
		}
	}
	return nil
}

// Survey returns what each device holds in a program that [Model.Compile] made, and
// what crosses between them. The result can also draw itself.
func (m *Model) Survey(program *compile.Program) (*draw.Layout, error) {
	return draw.Survey(program, m.runtime.ops)
}
