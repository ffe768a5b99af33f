// Package fused holds the nodes that stand for several ops.
//
// Each is a [Subgraph], whether the optimizer made it or it is one of TensorFlow's. The ops at its end that have
// formulas run as one. If a product comes before them, they are its epilogue, and finish each block as it is made.
package fused

import (
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Ops returns the family. Its kernels are made of those that the registry has when they are prepared.
func Ops(registry *op.Registry) []op.Op {
	const (
		common  = "num_args: int >= 0, fused_ops: list(string) = [], epsilon: float = 0.0001, leakyrelu_alpha: float = 0.2}"
		sliding = "strides: list(int), dilations: list(int) = [1, 1, 1, 1], "
	)
	staged := func(product, signature string) op.Op {
		return Expansion(func(g *Subgraph) []Value {
			return []Value{g.addStages(product, g.Node, Span(0, len(g.InputTypes)))}
		}).Op(registry, "_Fused"+product+signature, kernelutil.Linear)
	}
	return []op.Op{
		staged("MatMul", "(a: T, b: T, args: num_args * T) -> (product: T) {transpose_a: bool = false, transpose_b: bool = false, "+common),
		staged("Conv2D", "(input: T, filter: T, args: TArgs..., host_args: num_host_args * float32) -> (output: T) "+
			"{TArgs: list(type) >= 1, num_host_args: int >= 0 = 0, padding: SAME|VALID|EXPLICIT, explicit_paddings: list(int) = [], "+
			"data_format: NHWC|NCHW|NCHW_VECT_C = NHWC, filter_format: HWIO|OIHW|OIHW_VECT_I = HWIO, use_cudnn_on_gpu: bool = true, "+sliding+common),
		staged("DepthwiseConv2dNative", "(input: T, filter: T, args: num_args * T) -> (output: T) "+
			// EXPLICIT is Troupe's addition. It reads explicit_paddings, which TensorFlow's signature lacks.
			"{padding: SAME|VALID|EXPLICIT, data_format: NHWC|NCHW = NHWC, "+sliding+common),
		listedOp(registry),
	}
}

// stagedProducts have a fused form in TensorFlow, whose attribute fused_ops lists what follows them.
var stagedProducts = []string{"MatMul", "Conv2D", "DepthwiseConv2dNative"}

// stageKinds are what fused_ops can list: the op that each means, and how many operands it takes.
var stageKinds = map[string]struct {
	op       string
	operands int
}{
	"BiasAdd": {"BiasAdd", 1}, "Add": {"AddV2", 1}, "Mul": {"Mul", 1}, "FusedBatchNorm": {"FusedBatchNorm", 4},
	"Relu": {"Relu", 0}, "Relu6": {"Relu6", 0}, "LeakyRelu": {"LeakyRelu", 0}, "Elu": {"Elu", 0},
	"Tanh": {"Tanh", 0}, "Sigmoid": {"Sigmoid", 0},
}

// addStages adds the steps of one of TensorFlow's fused products.
func (g *Subgraph) addStages(product string, n *op.Node, inputs []Value) Value {
	const factors = 2
	if format := n.Str("filter_format"); format != "" && format != "HWIO" {
		g.Fail(errs.New(codes.Unimplemented, "the filter's format must be HWIO, but is %s", format))
	}
	stages, operands, want := n.Strs("fused_ops"), inputs[factors:], 0
	for _, name := range stages {
		kind, ok := stageKinds[name]
		if want += kind.operands; !ok {
			g.Fail(errs.New(codes.Unimplemented, "%q can't be fused; the choices are %s", name, wording.Keys(stageKinds)))
		}
	}
	if types := g.TypesOf(operands); !slices.Equal(types, slices.Repeat([]tensor.DType{n.Type("T")}, want)) {
		g.Fail(errs.Invalid("%q need %d more inputs of %v, but there are %v", stages, want, n.Type("T"), types))
	}
	if g.err != nil {
		return 0
	}
	attrs := maps.Clone(n.Attrs)
	attrs["alpha"], attrs["is_training"] = n.Attrs["leakyrelu_alpha"], op.Attr(false)
	y := g.Add(product, attrs, inputs[:factors]...)
	for _, name := range stages {
		kind := stageKinds[name]
		y, operands = g.Add(kind.op, attrs, append([]Value{y}, operands[:kind.operands]...)...), operands[kind.operands:]
	}
	return y
}
