// Package remapped holds the ops that TensorFlow's optimizer puts in a function before it
// sends that to a worker. Most are oneDNN's names for ordinary ops, and the rest are short sequences of those.
package remapped

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernels/conv"
	"github.com/tensortroupe/troupe/graph/internal/kernels/fused"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// renamed lists the ops that oneDNN only gives a prefix.
var renamed = map[string][]string{
	"_Mkl": {"MatMul", "BatchMatMul", "BatchMatMulV2", "Einsum", "Transpose", "ConjugateTranspose"},
	"_MklNative": {
		"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", "Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2",
		"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter",
		"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3",
		"AvgPool", "AvgPoolGrad", "AvgPool3D", "AvgPool3DGrad",
	},
}

// family makes ops of those that a registry has already.
type family struct {
	registry *op.Registry
	ops      []op.Op
}

// Attributes that only steer TensorFlow's own kernels.
const (
	constantFilter = "is_filter_const: bool = false, "
	cudnn          = "use_cudnn_on_gpu: bool = true, "
)

// differences are the replacements that turn an original's signature into its renamed one's.
var differences = map[string][]string{
	"_MklNativeConv2D":                {"{", "{" + constantFilter},
	"_MklNativeConv3D":                {"{", "{" + constantFilter},
	"_MklNativeDepthwiseConv2dNative": {"{", "{" + constantFilter},
	"_MklNativeAvgPool3D":             {"input: T", "value: T"},
}

// Ops returns the family, as far as the registry has the ops that it is made of.
func Ops(registry *op.Registry) []op.Op {
	f := &family{registry: registry}
	for _, prefix := range []string{"_Mkl", "_MklNative"} {
		for _, name := range renamed[prefix] {
			f.rename(prefix+name, name, same(name), differences[prefix+name]...)
		}
	}
	f.add("_MklSoftmax(logits: T) -> (softmax: T) {T: type = float32}", "Softmax", 1, same("Softmax"))
	f.rename("_EagerConst", "Identity", same("Identity"))
	f.addPools()
	f.addProducts()
	f.addNormalizations()
	f.addCheap("_UnaryOpsComposition(x: T) -> (y: T) {op_names: list(string)}", func(e *expansion) []value {
		var y value
		for _, name := range e.Strs("op_names") {
			if def := e.Registry.Find(name); def != nil && (def.Kernel == nil || def.Proto.GetIsStateful() || len(def.Proto.GetOutputArg()) != 1) {
				e.Fail(errs.Invalid("%q is not a function of one tensor", name))
			}
			y = e.apply(name, y)
		}
		return []value{y}
	})
	activation := func(e *expansion) []value { return []value{e.activate(e.Def.Proto.GetName(), 0)} }
	f.addCheap("_MklSwish(features: T) -> (activations: T) {T: type = float32}", activation)
	f.addCheap("_MklFusedMish(features: T) -> (activations: T)", activation)
	return f.ops
}

func same(name string) expandFunc {
	return func(e *expansion) []value {
		return fused.Span(e.like(name, nil, fused.Span(0, len(e.InputTypes))...), len(e.OutputTypes))
	}
}

// rename adds an op that has another's signature, apart from any replacements, and its cost.
func (f *family) rename(name, original string, expand expandFunc, replacements ...string) {
	if def := f.registry.Find(original); def != nil {
		_, rest, _ := strings.Cut(def.Signature, "(")
		f.ops = append(f.ops, expand.op(f.registry, name+"("+strings.NewReplacer(replacements...).Replace(rest), def.Cost))
	}
}

// add adds an op that costs what another does on its first so many inputs.
func (f *family) add(signature, costliest string, inputs int, expand expandFunc) {
	if def := f.registry.Find(costliest); def != nil {
		f.ops = append(f.ops, expand.op(f.registry, signature, func(all []*tensor.Tensor) int { return def.Cost(all[:inputs]) }))
	}
}

func (f *family) addCheap(signature string, expand expandFunc) {
	const nanoseconds = 4
	f.ops = append(f.ops, expand.op(f.registry, signature, kernelutil.PerElement(nanoseconds)))
}

// addPools adds those whose gradient takes a workspace, in which oneDNN notes the maxima. Ours finds them again.
func (f *family) addPools() {
	const workspace = "{workspace_enabled: bool = false, "
	for _, name := range []string{"MaxPool", "MaxPool3D"} {
		f.rename("_MklNative"+name, name, func(e *expansion) []value {
			return []value{e.like(name, nil, 0), e.constant(tensor.Of([]uint8{}))}
		}, "(output: T)", "(output: T, workspace: uint8)", "{", workspace)
		f.rename("_MklNative"+name+"Grad", name+"Grad", func(e *expansion) []value {
			return []value{e.like(name+"Grad", op.With(conv.FirstMaximum, true), 0, 1, 2)}
		}, "grad: T)", "grad: T, workspace: uint8)", "{", workspace)
	}
}

func (f *family) addProducts() {
	const (
		stages  = "num_args: int >= 0, fused_ops: list(string) = [], epsilon: float = 0.0001, leakyrelu_alpha: float = 0.2}"
		sliding = "strides: list(int), padding: string, data_format: string = NHWC, dilations: list(int) = [1, 1, 1, 1]"
		padded  = constantFilter + sliding + ", Tpaddings: int32|int64 = int32"
	)
	for _, product := range []string{"MatMul", "Conv2D", "DepthwiseConv2dNative"} {
		f.rename("_MklNativeFused"+product, "_Fused"+product, func(e *expansion) []value {
			return []value{e.fuse(product, 0, e.Strs("fused_ops"), fused.Span(2, len(e.InputTypes)-2))}
		}, "{", "{"+constantFilter)
	}
	f.add("_MklFusedBatchMatMulV2(x: T, y: T, args: num_args * T) -> (output: T) {adj_x: bool = false, adj_y: bool = false, "+stages,
		"BatchMatMulV2", 2, staged("BatchMatMulV2"))
	f.add("_MklNativeFusedConv3D(input: T, filter: T, args: num_args * T) -> (output: T) {strides: list(int), padding: string, "+
		"data_format: string = NDHWC, dilations: list(int) = [1, 1, 1, 1, 1], padding_list: list(int) = [], "+constantFilter+stages, "Conv3D", 2, staged("Conv3D"))
	f.add("_MklNativeConv2DWithBias(input: T, filter: T, bias: T) -> (output: T) {explicit_paddings: list(int) = [], "+constantFilter+cudnn+sliding+"}", "Conv2D", 2,
		func(e *expansion) []value { return []value{e.fuse("Conv2D", 0, []string{"BiasAdd"}, []value{2})} })
	f.add("_MklNativePadWithConv2D(input: T, filter: T, paddings: Tpaddings) -> (output: T) {"+cudnn+padded+"}", "Conv2D", 2,
		func(e *expansion) []value { return []value{e.like("Conv2D", nil, e.apply("Pad", 0, 2), 1)} })
	f.add("_MklNativePadWithFusedConv2D(input: T, filter: T, args: num_args * T, paddings: Tpaddings) -> (output: T) {"+padded+", "+stages, "Conv2D", 2,
		func(e *expansion) []value {
			count := e.Int("num_args")
			return []value{e.fuse("Conv2D", e.apply("Pad", 0, value(2+count)), e.Strs("fused_ops"), fused.Span(2, count))}
		})
	f.add("_MklNativeConv2DBackpropFilterWithBias(input: T, filter_sizes: int32, out_backprop: T) -> (output: T, bias_grad: T) {"+cudnn+sliding+"}",
		"Conv2DBackpropFilter", 3, func(e *expansion) []value {
			return []value{e.like("Conv2DBackpropFilter", nil, 0, 1, 2), e.like("BiasAddGrad", nil, 2)}
		})
}

func (f *family) addNormalizations() {
	for _, name := range []string{"_FusedBatchNormEx", "_MklNativeFusedBatchNormEx"} {
		f.addCheap(name+`(x: T, scale: U, offset: U, mean: U, variance: U, side_input: num_side_inputs * T) ->
			(y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U, reserve_space_3: U)
			{epsilon: float = 0.0001, exponential_avg_factor: float = 1, data_format: string = NHWC, num_side_inputs: int >= 0 = 0,
			activation_mode: Identity|Relu = Identity, is_training: bool = true}`, func(e *expansion) []value {
			outputs := fused.Span(e.like("FusedBatchNormV3", nil, fused.Span(0, 5)...), 6)
			for _, side := range fused.Span(5, e.Int("num_side_inputs")) {
				outputs[0] = e.apply("AddV2", outputs[0], side)
			}
			outputs[0] = e.apply(e.Str("activation_mode"), outputs[0])
			return outputs
		})
	}
	f.addCheap("_MklLayerNorm(x: T, scale: T, offset: T) -> (y: T) {epsilon: float = 0.001}", func(e *expansion) []value {
		return []value{e.normalize([]int{-1}, 1, 2)}
	})
	f.addCheap(`_MklFusedInstanceNorm(x: T, gamma: T, beta: T) -> (y: T)
		{fused_ops: list(string) = [], epsilon: float = 0.0001, leakyrelu_alpha: float = 0.2, reduction_axes: list(int)}`, func(e *expansion) []value {
		axes, perChannel := e.Ints("reduction_axes"), []int32{-1}
		if !slices.Contains(axes, 1) { // The channels come first.
			perChannel = append(perChannel, slices.Repeat([]int32{1}, len(axes))...)
		}
		shape := e.constant(tensor.Of(perChannel))
		return []value{e.follow(e.normalize(axes, e.apply("Reshape", 1, shape), e.apply("Reshape", 2, shape)), e.Strs("fused_ops"), nil)}
	})
}
