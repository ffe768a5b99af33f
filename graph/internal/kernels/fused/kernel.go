package fused

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/array"
	"github.com/tensortroupe/troupe/graph/internal/kernels/conv"
	"github.com/tensortroupe/troupe/graph/internal/kernels/linalg"
	"github.com/tensortroupe/troupe/graph/internal/kernels/nn"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Lower returns a node's formula, or nil if it can't be fused.
func Lower(n *op.Node) *formula.Lowered {
	if n.Def == nil || len(n.OutputTypes) == 0 || slices.ContainsFunc(n.InputTypes, func(dtype tensor.DType) bool { return !dtype.IsPlain() }) {
		return nil
	}
	if loop := n.Def.Elementwise; loop != nil && n.Type("T") == tensor.Float32 {
		f := vector.FromUnary(vector.OperationsPerNanosecond, loop.Unary)
		if loop.Binary != nil {
			f = vector.FromBinary(vector.OperationsPerNanosecond, loop.Binary, nil)
		}
		return &formula.Lowered{Body: func(x []formula.Value) []formula.Value { return []formula.Value{x[0].Call(f, x[1:]...)} }}
	}
	return cmp.Or(arith.Lower(n), nn.Lower(n), array.Lower(n))
}

// products are the ops whose float32 kernels can take an epilogue, if their channels are last.
var products = map[string]func(*op.Node) (gemm.Kernel, error){
	"MatMul": linalg.Product, "BatchMatMul": linalg.Product, "BatchMatMulV2": linalg.Product, "BatchMatMulV3": linalg.Product, "Einsum": linalg.Product,
	"Conv2D": conv.Convolution, "Conv3D": conv.Convolution, "DepthwiseConv2dNative": conv.Depthwise,
}

// TakesEpilogue reports whether a formula can work on a node's output as that is made.
func TakesEpilogue(n *op.Node) bool {
	if n.Def == nil {
		return false
	}
	name := n.Def.Proto.GetName()
	if product, ok := strings.CutPrefix(name, "_Fused"); ok && slices.Contains(stagedProducts, product) {
		name = product
	}
	if products[name] == nil || len(n.InputTypes) < 2 || n.InputTypes[0] != tensor.Float32 || n.OutputTypes[0] != tensor.Float32 {
		return false
	}
	weights := n.InputTypes[1]
	return (weights == tensor.Float32 || n.Bool(linalg.Widens) && linalg.CanWiden(weights)) && !strings.HasPrefix(n.Str("data_format"), "NC")
}

// lower returns the first of the steps at the end that are all formulas, and their bodies. That of a Const is nil.
func (g *Subgraph) lower() (split int, bodies []formula.Body) {
	for split = len(g.steps); split > 0; split-- {
		var body formula.Body
		if n := g.steps[split-1].Node; n.Def.Proto.GetName() != "Const" {
			lowered := Lower(n)
			if lowered == nil {
				break
			}
			body = lowered.Body
		}
		bodies = append(bodies, body)
	}
	slices.Reverse(bodies)
	return split, bodies
}

// body joins those of the steps from split on. Its inputs are some of the values before them.
func (g *Subgraph) body(split int, bodies []formula.Body, inputs []Value) formula.Body {
	first := len(g.types)
	for _, s := range g.steps[split:] {
		first -= len(s.OutputTypes)
	}
	return func(x []formula.Value) []formula.Value {
		values := make([]formula.Value, first, len(g.types))
		for i, v := range inputs {
			values[v] = x[i]
		}
		for i, body := range bodies {
			s := &g.steps[split+i]
			if body == nil {
				constant, err := s.Tensor("value")
				formula.Check(err)
				values = append(values, x[0].Constant(constant))
				continue
			}
			formula.Blaming(s.blame, func() { values = append(values, body(pick(values, s.inputs))...) })
		}
		return pick(values, g.results)
	}
}

func (g *Subgraph) kernel() (op.Kernel, error) {
	if g.err != nil {
		return nil, g.err
	}
	all := Span(0, len(g.InputTypes))
	if only := g.steps; len(only) == 1 && slices.Equal(only[0].inputs, all) {
		return only[0].Def.Kernel(only[0].Node)
	}
	split, bodies := g.lower()
	switch {
	case split == len(g.steps) && split > 2 && Attends(g.steps[0].Node) && Attends(g.steps[split-1].Node):
		return g.attention()
	case split == 0:
		return formula.New(g.body(0, bodies, all)).Run, nil
	case split == 1 && g.startsWithProduct():
		return g.withEpilogue(bodies)
	}
	return g.stepByStep(split, bodies)
}

// startsWithProduct reports whether the first step can take an epilogue, and it alone has the first inputs.
func (g *Subgraph) startsWithProduct() bool {
	factors := g.steps[0].inputs
	usesFactor := func(s step) bool { return len(s.inputs) > 0 && int(slices.Min(s.inputs)) < len(factors) }
	return TakesEpilogue(g.steps[0].Node) && slices.Equal(factors, Span(0, len(factors))) && !slices.ContainsFunc(g.steps[1:], usesFactor) &&
		len(g.results) == 1 && int(g.results[0]) >= len(g.InputTypes)
}

func (g *Subgraph) withEpilogue(bodies []formula.Body) (op.Kernel, error) {
	head := &g.steps[0]
	factors := len(head.inputs)
	product, err := products[head.Def.Proto.GetName()](head.Node)
	blamed := func(c *op.Context, plan gemm.Planner) error { return head.blame(product(c, plan)) }
	epilogue := formula.NewEpilogue(g.epilogueBody(bodies))
	return func(c *op.Context) error { return epilogue.Run(c, blamed, c.Inputs[factors:]) }, head.blame(err)
}

// Attends reports whether a node can be one of the two products of [linalg.Attention].
func Attends(n *op.Node) bool {
	return TakesEpilogue(n) && (n.Def.Proto.GetName() == "BatchMatMulV2" || n.Def.Proto.GetName() == "Einsum")
}

// attention is for a subgraph whose first and last steps are such products.
func (g *Subgraph) attention() (op.Kernel, error) {
	oneByOne, err := g.stepByStep(len(g.steps), nil)
	if err != nil {
		return nil, err
	}
	last, inputs := g.steps[len(g.steps)-1], len(g.InputTypes)
	scores := *g
	scores.steps, scores.types, scores.results = g.steps[:len(g.steps)-1], g.types[:len(g.types)-1], []Value{slices.Max(last.inputs)}
	scoresAt := slices.Index(last.inputs, scores.results[0])
	values := last.inputs[1-scoresAt]
	split, bodies := scores.lower()
	if split != 1 || !scores.startsWithProduct() || int(values) >= inputs {
		return oneByOne, nil
	}
	attention, err := linalg.NewAttention(g.steps[0].Node, scores.epilogueBody(bodies), last.Node, scoresAt)
	return func(c *op.Context) error {
		if isDone, err := attention.Run(c, c.Inputs[2:], c.Inputs[values]); isDone {
			return err
		}
		return oneByOne(c)
	}, err
}

// epilogueBody takes the product, and then the inputs that are not its factors.
func (g *Subgraph) epilogueBody(bodies []formula.Body) formula.Body {
	inputs, factors := len(g.InputTypes), len(g.steps[0].inputs)
	return g.body(1, bodies, append([]Value{Value(inputs)}, Span(Value(factors), inputs-factors)...))
}

// stepByStep runs the steps before split with their own kernels.
func (g *Subgraph) stepByStep(split int, bodies []formula.Body) (op.Kernel, error) {
	kernels, count := make([]op.Kernel, split), len(g.InputTypes)
	for i, s := range g.steps[:split] {
		if s.Def.Kernel == nil {
			return nil, errs.New(codes.Unimplemented, "op %q has no kernel", s.Def.Proto.GetName())
		}
		var err error
		if kernels[i], err = s.Def.Kernel(s.Node); err != nil {
			return nil, s.blame(err)
		}
		count += len(s.OutputTypes)
	}
	// A value has an owner for each use to come, so that none is overwritten early or kept for long.
	uses, kept := make([]int, len(g.types)), slices.Clone(g.results)
	for i, s := range g.steps {
		for _, v := range s.inputs {
			if i < split {
				uses[v]++
			} else {
				kept = append(kept, v)
			}
		}
	}
	kept = slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(kept, func(v Value) bool { return int(v) >= count }))))
	for _, v := range kept {
		uses[v]++
	}
	rest := formula.New(g.body(split, bodies, kept))
	return func(c *op.Context) error {
		values, inner := append(make([]*tensor.Tensor, 0, count), c.Inputs...), &op.Context{Env: c.Env}
		for i, input := range values {
			input.Retain(uses[i])
		}
		for i, s := range g.steps[:split] {
			inputs, made := pick(values, s.inputs), len(values)
			values = values[:made+len(s.OutputTypes)]
			if err := inner.Call(kernels[i], inputs, values[made:]); err != nil {
				return s.blame(err)
			}
			for v := made; v < len(values); v++ {
				values[v].Retain(uses[v])
			}
			release(inputs)
			release(values[made:])
		}
		defer release(pick(values, kept))
		return rest.RunOn(c, pick(values, kept))
	}, nil
}

func release(tensors []*tensor.Tensor) {
	for _, t := range tensors {
		t.Release()
	}
}
