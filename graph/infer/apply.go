package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Limits on a node that aggressive inference runs.
const (
	maxElements = 1024    // in each output
	maxCost     = 100_000 // in operations
)

// apply calls a node's shape function, and then its kernel if that is wanted and cheap.
func (e *engine) apply(n *graph.Node, inputs []op.Fact) (outputs []op.Fact, err error) {
	if n.Def.Shape == nil {
		return nil, nil
	}
	defer func() {
		if value := recover(); value != nil {
			err = errs.AtNode(errs.New(codes.Internal, "the shape function panicked: %v", value), n.Name, n.Op)
			e.panicked = cmp.Or(e.panicked, err)
		}
	}()
	in := &op.Inference{Node: &n.Node, Inputs: inputs, Outputs: make([]op.Fact, len(n.OutputTypes))}
	if err := n.Def.Shape(in); err != nil {
		return nil, errs.AtNode(withShapes(err, inputs), n.Name, n.Op)
	}
	if e.Aggressive && isWorthRunning(n, in) {
		e.run(n, in)
	}
	return in.Outputs, nil
}

func withShapes(err error, inputs []op.Fact) error {
	const maxShown = 8
	if len(inputs) == 0 || len(inputs) > maxShown {
		return err
	}
	shapes := make([]string, len(inputs))
	for i, input := range inputs {
		shapes[i] = input.Shape.String()
	}
	return fmt.Errorf("%w (input shapes: %s)", errs.From(err), strings.Join(shapes, ", "))
}

func isWorthRunning(n *graph.Node, in *op.Inference) bool {
	isUnknown := func(fact op.Fact) bool { return fact.Value == nil }
	mayBeLarge := func(fact op.Fact) bool {
		shape, full := fact.Shape.Full()
		return !full || shape.Check() != nil || shape.Size() > maxElements
	}
	isOpaque := func(dtype tensor.DType) bool { return dtype.IsRef() || !dtype.IsPlain() }
	return n.Def.Kernel != nil && n.Def.Cost != nil && !n.IsStateful() && !n.IsPlaceholder() && n.Role() == graph.Ordinary &&
		!slices.ContainsFunc(in.Inputs, isUnknown) && slices.ContainsFunc(in.Outputs, isUnknown) &&
		!slices.ContainsFunc(in.Outputs, mayBeLarge) && !slices.ContainsFunc(n.OutputTypes, isOpaque)
}

// run replaces the outputs' facts by their values. If the kernel fails, that is left for the step to report.
func (e *engine) run(n *graph.Node, in *op.Inference) {
	inputs, outputs := make([]*tensor.Tensor, len(in.Inputs)), make([]*tensor.Tensor, len(in.Outputs))
	for i, input := range in.Inputs {
		inputs[i] = input.Value
	}
	if n.CostFunc()(inputs) > maxCost {
		return
	}
	if e.env == nil {
		e.env = kernelutil.CompileTimeEnv()
	}
	kernel, err := n.Def.Kernel(&n.Node)
	if graph.IsBuiltIn(n.Def) { // As in a step.
		defer subnormal.Flush().Restore()
	}
	if err != nil || (&op.Context{Env: e.env}).Call(kernel, inputs, outputs) != nil || slices.Contains(outputs, nil) {
		return
	}
	for i, output := range outputs {
		in.Outputs[i] = op.FactOf(output.Clone().Freeze())
	}
}
