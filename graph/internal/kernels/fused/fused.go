// Package fused holds products and convolutions that go on to add a bias,
// normalize and activate, while their output is in the registers.
package fused

import (
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernels/conv"
	"github.com/tensortroupe/troupe/graph/internal/kernels/linalg"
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
	return []op.Op{
		family{registry, "MatMul", linalg.MatMul}.op("_FusedMatMul(a: T, b: T, args: num_args * T) -> (product: T) " +
			"{transpose_a: bool = false, transpose_b: bool = false, " + common),
		family{registry, "Conv2D", conv.Convolution}.op("_FusedConv2D(input: T, filter: T, args: TArgs..., host_args: num_host_args * float32) -> (output: T) " +
			"{TArgs: list(type) >= 1, num_host_args: int >= 0 = 0, padding: SAME|VALID|EXPLICIT, explicit_paddings: list(int) = [], " +
			"data_format: NHWC|NCHW|NCHW_VECT_C = NHWC, filter_format: HWIO|OIHW|OIHW_VECT_I = HWIO, use_cudnn_on_gpu: bool = true, " + sliding + common),
		family{registry, "DepthwiseConv2dNative", conv.Depthwise}.op("_FusedDepthwiseConv2dNative(input: T, filter: T, args: num_args * T) -> (output: T) " +
			// EXPLICIT is Troupe's addition. It reads explicit_paddings, which TensorFlow's signature lacks.
			"{padding: SAME|VALID|EXPLICIT, data_format: NHWC|NCHW = NHWC, " + sliding + common),
	}
}

// family is the fused form of one product.
type family struct {
	registry *op.Registry
	product  string
	// finishing makes the product's kernel for float32 with the channels last.
	finishing func(*op.Node) (gemm.Kernel, error)
}

// factors is how many inputs a product has. The rest are its stages' operands.
const factors = 2

func (f family) op(signature string) op.Op {
	return op.Op{Signature: signature, Shape: f.infer, Kernel: f.kernel, Cost: kernelutil.Linear, NodeCost: f.cost}
}

// cost is the product's.
func (f family) cost(n *op.Node) kernelutil.CostFunc {
	stages, err := f.stagesOf(n)
	if err != nil {
		return nil
	}
	product := stages[0].CostFunc()
	return func(inputs []*tensor.Tensor) int { return product(inputs[:factors]) }
}

// stageKinds are what fused_ops can list: the op that each means, and how many operands it takes.
var stageKinds = map[string]struct {
	op       string
	operands int
}{
	"BiasAdd": {"BiasAdd", 1}, "Add": {"AddV2", 1}, "Mul": {"Mul", 1}, "FusedBatchNorm": {"FusedBatchNorm", 4},
	"Relu": {"Relu", 0}, "Relu6": {"Relu6", 0}, "LeakyRelu": {"LeakyRelu", 0}, "Elu": {"Elu", 0},
	"Tanh": {"Tanh", 0}, "Sigmoid": {"Sigmoid", 0},
}

// stage is one of the ops that a node stands for.
type stage struct {
	op.Node
	op         string
	first, end int // its operands among the fused node's inputs
	kernel     op.Kernel
}

// stagesOf returns the product, and then each op that follows it.
func (f family) stagesOf(n *op.Node) ([]stage, error) {
	if format := n.Str("filter_format"); format != "" && format != "HWIO" {
		return nil, errs.New(codes.Unimplemented, "the filter's format must be HWIO, but is %s", format)
	}
	stages := []stage{{op: f.product, end: factors}}
	for _, name := range n.Strs("fused_ops") {
		kind, ok := stageKinds[name]
		if !ok {
			return nil, errs.New(codes.Unimplemented, "%q can't be fused; the choices are %s", name, wording.Keys(stageKinds))
		}
		first := stages[len(stages)-1].end
		stages = append(stages, stage{op: kind.op, first: first, end: first + kind.operands})
	}
	operands := n.InputTypes[factors:]
	if want := stages[len(stages)-1].end - factors; len(operands) != want || slices.ContainsFunc(operands, func(t tensor.DType) bool { return t != n.Type("T") }) {
		return nil, errs.Invalid("%q need %d more inputs of %v, but there are %v", n.Strs("fused_ops"), want, n.Type("T"), operands)
	}
	attrs := maps.Clone(n.Attrs)
	attrs["alpha"], attrs["is_training"] = n.Attrs["leakyrelu_alpha"], op.Attr(false)
	for i := range stages {
		s, def := &stages[i], f.registry.Find(stages[i].op)
		if def == nil {
			return nil, errs.New(codes.Unimplemented, "op %q is not registered", s.op)
		}
		var err error
		if s.Node, err = def.Bind(n.Name, attrs); err != nil {
			return nil, err
		}
	}
	return stages, nil
}

func (f family) infer(in *op.Inference) error {
	stages, err := f.stagesOf(in.Node)
	if err != nil {
		return err
	}
	var result []op.Fact
	for _, s := range stages {
		step := op.Inference{Node: &s.Node, Inputs: append(result, in.Inputs[s.first:s.end]...), Outputs: make([]op.Fact, len(s.OutputTypes))}
		if err := s.Def.Shape(&step); err != nil {
			return err
		}
		result = []op.Fact{{Shape: step.Outputs[0].Shape}}
	}
	in.Outputs[0] = result[0]
	return nil
}

func (f family) kernel(n *op.Node) (op.Kernel, error) {
	stages, err := f.stagesOf(n)
	if err != nil {
		return nil, err
	}
	for i := range stages {
		if stages[i].kernel, err = stages[i].Def.Kernel(&stages[i].Node); err != nil {
			return nil, err
		}
	}
	if n.Type("T") == tensor.Float32 && n.Str("data_format") != "NCHW" {
		product, err := f.finishing(&stages[0].Node)
		return withEpilogue(product, stages[1:], n.Float("epsilon")), err
	}
	return func(c *op.Context) error {
		if _, err := c.Begin(stages[0].kernel, factors); err != nil {
			return err
		}
		return runStages(c, stages[1:])
	}, nil
}

// runStages passes the output through each stage's own kernel.
func runStages(c *op.Context, stages []stage) error {
	for i := range stages {
		s := &stages[i]
		if err := c.Then(s.kernel, len(s.OutputTypes), c.Inputs[s.first:s.end]...); err != nil {
			return err
		}
	}
	return nil
}
