package fused_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/array"
	"github.com/tensortroupe/troupe/graph/internal/kernels/conv"
	"github.com/tensortroupe/troupe/graph/internal/kernels/fused"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernels/linalg"
	"github.com/tensortroupe/troupe/graph/internal/kernels/nn"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func newDevice(t *testing.T) *kerneltest.Device {
	return kerneltest.New(t, fused.Ops(graph.NewRegistry()), arith.Ops(), conv.Ops(), linalg.Ops(), nn.Ops(), array.Ops())
}

func noise(random *rand.Rand, least float32, dims ...int) *tensor.Tensor {
	data := make([]float32, tensor.Shape(dims).Size())
	for i := range data {
		data[i] = least + 4*random.Float32()
	}
	t, _ := tensor.Shaped(data, dims)
	return t
}

func TestADenseLayer(t *testing.T) {
	a, b, bias := tensor.Of([]float32{1, 2}, 1, 2), tensor.Of([]float32{1, 2, 3, -4, 5, 6}, 3, 2), tensor.Of([]float32{0.5, 1, -2})
	attrs := op.With("transpose_b", true, "fused_ops", []string{"BiasAdd", "Relu6"})
	newDevice(t).Gives(tensor.Of([]float32{5.5, 0, 6}, 1, 3), "_FusedMatMul", attrs, a, b, bias)
}

func TestFusedOpsAgreeWithTheirPartsRunInTurn(t *testing.T) {
	d, random := newDevice(t), rand.New(rand.NewPCG(1, 2))
	for trial := range 150 {
		rows, channels := []int{1, 3, 40}[random.IntN(3)], 1+random.IntN(30)
		product, attrs := "MatMul", op.With("epsilon", 0.01, "leakyrelu_alpha", 0.3, "alpha", 0.3, "is_training", false)
		inputs := []*tensor.Tensor{noise(random, -2, rows*rows, 3), noise(random, -2, 3, channels)}
		names := []string{"BiasAdd", "Add", "Mul", "Relu", "Relu6", "LeakyRelu", "Elu", "Tanh", "Sigmoid"}
		if trial%3 > 0 {
			product, names = []string{"Conv2D", "DepthwiseConv2dNative"}[trial%3-1], append(names, "FusedBatchNorm")
			inputs = []*tensor.Tensor{noise(random, -2, 1, rows, rows, 2), noise(random, -2, 2, 2, 2, channels)}
			maps.Copy(attrs, op.With("strides", []int{1, 1, 1, 1}, "padding", "SAME"))
		}
		want := d.Run(product, attrs, inputs...)[0]
		stages := []string{names[random.IntN(3)], names[random.IntN(len(names))], names[random.IntN(len(names))]}
		if product != "MatMul" && trial%4 == 0 {
			stages[0] = "FusedBatchNorm"
		}
		for _, stage := range stages {
			operands := operandsFor(random, stage, want.Shape())
			want, inputs = d.Run(stage, attrs, append([]*tensor.Tensor{want}, operands...)...)[0], append(inputs, operands...)
		}
		maps.Copy(attrs, op.With("fused_ops", stages, "num_args", len(inputs)-2, "num_host_args", 0))
		got := d.Run("_Fused"+product, attrs, inputs...)[0]
		t.Run(fmt.Sprint(product, stages), func(t *testing.T) { kerneltest.Near(t, got, want, 1e-5) })
	}
}

func operandsFor(random *rand.Rand, stage string, shape tensor.Shape) []*tensor.Tensor {
	channels := shape[len(shape)-1]
	switch stage {
	case "BiasAdd":
		return []*tensor.Tensor{noise(random, -2, channels)}
	case "FusedBatchNorm":
		return []*tensor.Tensor{noise(random, -2, channels), noise(random, -2, channels), noise(random, -2, channels), noise(random, 1, channels)}
	case "Add", "Mul":
		column := append(slices.Clone(shape[:len(shape)-1]), 1)
		return []*tensor.Tensor{noise(random, -2, [][]int{{channels}, {1, channels}, shape, column, {}}[random.IntN(5)]...)}
	}
	return nil
}

func TestAnOperandCanWidenTheProduct(t *testing.T) {
	one, row := tensor.Of([]float32{2}, 1, 1), tensor.Of([]float32{1, -5})
	newDevice(t).Gives(tensor.Of([]float32{5, 0}, 1, 2), "_FusedMatMul", op.With("fused_ops", []string{"Add", "Relu"}), one, one, row)
}

func TestChannelsCanComeFirst(t *testing.T) {
	image, filter := tensor.Of([]float64{1, 2}, 1, 1, 1, 2), tensor.Of([]float64{1, 10}, 1, 1, 1, 2)
	attrs := op.With("strides", []int{1, 1, 1, 1}, "padding", "VALID", "data_format", "NCHW", "fused_ops", []string{"BiasAdd"}, "num_args", 1, "num_host_args", 0)
	newDevice(t).Gives(tensor.Of([]float64{101, 102, 210, 220}, 1, 2, 1, 2), "_FusedConv2D", attrs, image, filter, tensor.Of([]float64{100, 200}))
}

func TestBadFusionsAreRefused(t *testing.T) {
	d, one := newDevice(t), tensor.Of([]float32{2}, 1, 1)
	d.Fails(codes.Unimplemented, "the choices are", "_FusedMatMul", op.With("fused_ops", []string{"Cos"}), one, one)
	d.Fails(codes.InvalidArgument, "need 1 more", "_FusedMatMul", op.With("fused_ops", []string{"BiasAdd"}, "num_args", 0), one, one)
	d.Fails(codes.InvalidArgument, "the bias must be", "_FusedMatMul", op.With("fused_ops", []string{"BiasAdd"}), one, one, one)
}
