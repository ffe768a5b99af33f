package remapped_test

import (
	"math"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func newDevice(t *testing.T) *kerneltest.Device {
	t.Helper()
	var ops []op.Op
	registry := graph.NewRegistry()
	for _, name := range registry.Names() {
		ops = append(ops, registry.Find(name).Op)
	}
	return kerneltest.New(t, ops)
}

func floats(shape []int, values ...float32) *tensor.Tensor { return tensor.Of(values, shape...) }

func TestActivationsFollowAFusedProduct(t *testing.T) {
	d := newDevice(t)
	for name, f := range map[string]func(float64) float64{
		"Relu":            func(x float64) float64 { return max(x, 0) },
		"GeluExact":       func(x float64) float64 { return x / 2 * (1 + math.Erf(x/math.Sqrt2)) },
		"GeluApproximate": func(x float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) },
		"_MklSwish":       func(x float64) float64 { return x / (1 + math.Exp(-x)) },
		"_MklFusedMish":   func(x float64) float64 { return x * math.Tanh(math.Log1p(math.Exp(x))) },
	} {
		d.Gives(floats([]int{1, 2}, float32(f(2.5)), float32(f(-1))), "_MklNativeFusedMatMul", op.With("fused_ops", []string{"BiasAdd", name}),
			floats([]int{1, 1}, 2), floats([]int{1, 2}, 1, -1), floats([]int{2}, 0.5, 1))
	}
}

func TestRecipes(t *testing.T) {
	d := newDevice(t)
	image, one, pair := floats([]int{1, 1, 2, 1}, 1, 3), floats([]int{1, 1, 1, 1}, 2), floats([]int{1, 2}, 1, 3)
	unit, two, ten := []int{1, 1, 1, 1}, floats([]int{1}, 2), floats([]int{1}, 10)
	d.Gives(floats([]int{2}, -2, -3), "_UnaryOpsComposition", op.With("op_names", []string{"Abs", "Sqrt", "Neg"}), floats([]int{2}, -4, 9))
	d.Gives(floats([]int{1, 1}, 10), "_MklMatMul", op.With("transpose_b", true), pair, pair)
	d.Gives(floats([]int{1, 1}, 30), "_MklFusedBatchMatMulV2", op.With("adj_y", true, "fused_ops", []string{"Mul", "Add"}), pair, pair, two, ten)
	d.Gives(floats([]int{1, 1, 3, 1}, 10, 12, 16), "_MklNativePadWithFusedConv2D", op.With("strides", unit, "padding", "VALID", "fused_ops", []string{"BiasAdd"}),
		image, one, ten, tensor.Of([]int32{0, 0, 0, 0, 1, 0, 0, 0}, 4, 2))
	d.Gives(floats([]int{1, 2}, 8, 13), "_MklLayerNorm", op.With("epsilon", 0.0), pair, floats([]int{2}, 2, 3), floats([]int{2}, 10, 10))
	d.Gives(floats([]int{1, 1, 2, 1}, 8, 12), "_MklFusedInstanceNorm", op.With("epsilon", 0.0, "reduction_axes", []int{1, 2}), image, two, ten)

	gradients := d.Run("_MklNativeConv2DBackpropFilterWithBias", op.With("strides", unit, "padding", "VALID"), image, tensor.Of([]int32{1, 1, 1, 1}), image)
	kerneltest.Near(t, gradients[0], floats(unit, 10), 0)
	kerneltest.Near(t, gradients[1], floats([]int{1}, 4), 0)

	window := op.With("ksize", []int{1, 1, 2, 1}, "strides", unit, "padding", "VALID")
	pooled := d.Run("_MklNativeMaxPool", window, image)
	d.Gives(floats([]int{1, 1, 2, 1}, 0, 2), "_MklNativeMaxPoolGrad", window, image, pooled[0], one, pooled[1])
}

func TestBadRecipes(t *testing.T) {
	d, x := newDevice(t), floats([]int{1, 1}, 1)
	d.Fails(codes.Unimplemented, `"Dance"`, "_UnaryOpsComposition", op.With("op_names", []string{"Dance"}), x)
	d.Fails(codes.InvalidArgument, "one tensor", "_UnaryOpsComposition", op.With("op_names", []string{"Unique"}), x)
	d.Fails(codes.InvalidArgument, "too few inputs", "_MklFusedBatchMatMulV2", op.With("fused_ops", []string{"Mul"}), x, x)
}
