package tensorarray

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

var (
	ofFloats = op.With("dtype", tensor.Float32)
	flow     = tensor.Scalar[float32](0)
)

func scalar(value int32) *tensor.Tensor       { return tensor.Scalar(value) }
func ints(values ...int32) *tensor.Tensor     { return tensor.Of(values) }
func floats(values ...float32) *tensor.Tensor { return tensor.Of(values) }
func pairs(values ...float32) *tensor.Tensor  { return tensor.Of(values, len(values)/2, 2) }

func arrayOf(d *kerneltest.Device, size int32, attrs ...any) *tensor.Tensor {
	return d.Run("TensorArrayV3", op.With(append(attrs, "dtype", tensor.Float32)...), scalar(size))[0]
}

func TestAnElementIsWrittenOnceAndReadOnce(t *testing.T) {
	d := kerneltest.New(t, Ops())
	a := arrayOf(d, 2)
	d.Run("TensorArrayWriteV3", nil, a, scalar(0), floats(1, 2), flow)
	d.Fails(codes.InvalidArgument, "written twice", "TensorArrayWriteV3", nil, a, scalar(0), floats(1, 2), flow)
	d.Fails(codes.InvalidArgument, "index 2", "TensorArrayWriteV3", nil, a, scalar(2), floats(1, 2), flow)
	d.Fails(codes.InvalidArgument, "not int32", "TensorArrayWriteV3", nil, a, scalar(1), ints(1), flow)
	d.Gives(floats(1, 2), "TensorArrayReadV3", ofFloats, a, scalar(0), flow)
	d.Fails(codes.InvalidArgument, "read twice", "TensorArrayReadV3", ofFloats, a, scalar(0), flow)
	d.Fails(codes.InvalidArgument, "never written", "TensorArrayReadV3", ofFloats, a, scalar(1), flow)
	d.Run("TensorArrayCloseV3", nil, a)
	d.Fails(codes.InvalidArgument, "closed", "TensorArraySizeV3", nil, a, flow)
	d.StepResources.Clear()
	d.Fails(codes.NotFound, "does not exist", "TensorArraySizeV3", nil, a, flow)
}

func TestScatterAndGather(t *testing.T) {
	d := kerneltest.New(t, Ops())
	a := arrayOf(d, 0, "dynamic_size", true, "clear_after_read", false, "identical_element_shapes", true)
	d.Fails(codes.Unimplemented, "shape must be fully known", "TensorArrayGatherV3", ofFloats, a, ints(), flow)
	d.Run("TensorArrayScatterV3", nil, a, ints(2, 0), pairs(1, 2, 3, 4), flow)
	d.Gives(scalar(3), "TensorArraySizeV3", nil, a, flow)
	d.Gives(pairs(3, 4, 0, 0, 1, 2, 1, 2), "TensorArrayGatherV3", ofFloats, a, ints(0, 1, 2, 2), flow)
	d.Fails(codes.InvalidArgument, "not [1]", "TensorArrayWriteV3", nil, a, scalar(3), floats(1), flow)
}

func TestGradientsAddUp(t *testing.T) {
	d := kerneltest.New(t, Ops())
	a, source := arrayOf(d, 2), op.With("source", "loss")
	d.Run("TensorArraySplitV3", nil, a, floats(1, 2, 3), tensor.Of([]int64{1, 2}), flow)
	d.Gives(floats(1, 2, 3), "TensorArrayConcatV3", ofFloats, a, flow)
	var gradient *tensor.Tensor
	for range 2 {
		gradient = d.Run("TensorArrayGradV3", source, a, flow)[0]
		d.Run("TensorArrayWriteV3", nil, gradient, scalar(1), floats(1, 10), flow)
	}
	d.Fails(codes.InvalidArgument, "can't be added", "TensorArrayWriteV3", nil, gradient, scalar(0), floats(1, 10), flow)
	d.Gives(floats(0, 2, 20), "TensorArrayConcatV3", ofFloats, gradient, flow)
	d.Fails(codes.InvalidArgument, "no gradient", "TensorArrayGradV3", source, gradient, flow)

	batched := d.Run("TensorArrayGradWithShape", op.With("source", "other"), a, flow, ints(1))[0]
	d.Gives(pairs(0, 0), "TensorArrayReadV3", ofFloats, batched, scalar(1), flow)
}

func TestStack(t *testing.T) {
	d := kerneltest.New(t, Ops())
	typed := op.With("elem_type", tensor.Float32)
	s := d.Run("StackV2", typed, scalar(2))[0]
	d.Gives(floats(1), "StackPushV2", nil, s, floats(1))
	d.Run("StackPushV2", nil, s, floats(2, 3))
	d.Fails(codes.InvalidArgument, "full", "StackPushV2", nil, s, floats(4))
	d.Gives(floats(2, 3), "StackPopV2", typed, s)
	d.Gives(floats(1), "StackPopV2", typed, s)
	d.Fails(codes.InvalidArgument, "empty", "StackPopV2", typed, s)
	d.Run("StackCloseV2", nil, s)
	d.Fails(codes.InvalidArgument, "closed", "StackPushV2", nil, s, floats(1))
}
