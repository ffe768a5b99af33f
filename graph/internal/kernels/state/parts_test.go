package state

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ints(values ...int32) *tensor.Tensor    { return tensor.Of(values) }
func pairs(values ...float32) *tensor.Tensor { return tensor.Of(values, len(values)/2, 2) }

func TestScatters(t *testing.T) {
	d := kerneltest.New(t, Ops())
	for how, want := range map[string]*tensor.Tensor{
		"Update": pairs(1, 2, 1, 8), "Add": pairs(1, 2, 6, 14), "Sub": pairs(1, 2, 0, -6), "Mul": pairs(1, 2, 6, 64),
		"Div": pairs(1, 2, 1.5, 0.25), "Min": pairs(1, 2, 1, 2), "Max": pairs(1, 2, 3, 8),
	} {
		for name, indices := range map[string]*tensor.Tensor{"Scatter": ints(1, 1), "ScatterNd": tensor.Of([]int64{1, 1}, 2, 1)} {
			if name == "ScatterNd" && (how == "Mul" || how == "Div") {
				continue
			}
			resource, reference := variables(d, pairs(1, 2, 3, 4))[0], (&op.Variable{Value: pairs(1, 2, 3, 4)}).Ref()
			d.Run("Resource"+name+how, nil, resource, indices, pairs(2, 2, 1, 8))
			output := d.Run(name+how, op.With("T", tensor.Float32), reference, indices, pairs(2, 2, 1, 8))[0]
			kerneltest.Near(t, valueOf(t, d, resource), want, 0)
			kerneltest.Near(t, valueOf(t, d, output), want, 0)
		}
	}
}

func TestScattersOfScalarsAndBadIndices(t *testing.T) {
	d := kerneltest.New(t, Ops())
	v := variables(d, pairs(1, 2, 3, 4), ints(6))
	outside := tensor.Of([]int32{0, 2, 1, 1}, 2, 2)
	d.Fails(codes.InvalidArgument, "[0 2]", "ResourceScatterNdAdd", nil, v[0], outside, floats(10, 20))
	d.Fails(codes.InvalidArgument, "is -1", "ResourceScatterAdd", nil, v[0], ints(0, -1), pairs(1, 1, 1, 1))
	d.Fails(codes.InvalidArgument, "shape [1,2]", "ResourceScatterAdd", nil, v[0], ints(0), floats(1, 1))
	d.Fails(codes.InvalidArgument, "by zero", "ResourceScatterDiv", nil, v[1], ints(0), ints(0))
	d.Run("ResourceScatterNdAdd", op.With("bad_indices_policy", "IGNORE"), v[0], outside, floats(10, 20))
	d.Run("ResourceScatterUpdate", nil, v[0], ints(0), tensor.Scalar[float32](7))
	d.Run("ResourceScatterMul", nil, v[0], ints(1), tensor.Scalar[float32](2))
	kerneltest.Near(t, valueOf(t, d, v[0]), pairs(7, 7, 6, 48), 0)
}

func TestGathersAndSlices(t *testing.T) {
	d := kerneltest.New(t, Ops())
	w := variables(d, pairs(1, 2, 3, 4))[0]
	d.Gives(ints(2, 2), "VariableShape", nil, w)
	d.Gives(pairs(3, 4), "ResourceGather", ofFloats, w, ints(1))
	d.Gives(floats(2, 3), "ResourceGather", op.With("dtype", tensor.Float32, "batch_dims", 1), w, ints(1, 0))
	d.Gives(tensor.Scalar[float32](3), "ResourceGatherNd", ofFloats, w, ints(1, 0))
	d.Fails(codes.InvalidArgument, "not int32", "ResourceGather", op.With("dtype", tensor.Int32), w, ints(1))

	held := caller(t, d, "ReadVariableOp", ofFloats, w)()[0]
	d.Run("ResourceStridedSliceAssign", nil, w, ints(0, 1), ints(2, 2), ints(1, 1), tensor.Scalar[float32](9))
	d.Fails(codes.InvalidArgument, "[3]", "ResourceStridedSliceAssign", nil, w, ints(0), ints(1), ints(1), floats(1, 2, 3))
	kerneltest.Near(t, valueOf(t, d, w), pairs(1, 9, 3, 9), 0)
	kerneltest.Near(t, held, pairs(1, 2, 3, 4), 0)
}

func TestCountAndDestroy(t *testing.T) {
	d := kerneltest.New(t, Ops())
	counter, upToFour := variables(d, tensor.Scalar[int64](3))[0], op.With("T", tensor.Int64, "limit", 4)
	d.Gives(tensor.Scalar[int64](3), "ResourceCountUpTo", upToFour, counter)
	d.Fails(codes.OutOfRange, "limit of 4", "ResourceCountUpTo", upToFour, counter)
	d.Run("DisableCopyOnRead", nil, counter)
	d.Run("DestroyResourceOp", nil, counter)
	d.Run("DestroyResourceOp", nil, counter)
	d.Fails(codes.NotFound, "does not exist", "DestroyResourceOp", op.With("ignore_lookup_error", false), counter)
	d.Fails(codes.FailedPrecondition, "does not exist", "DisableCopyOnRead", nil, counter)
}

func TestAFirstValueMustHaveTheDeclaredShape(t *testing.T) {
	d := kerneltest.New(t, Ops())
	v, typed := d.Run("VariableV2", op.With("dtype", tensor.Float32, "shape", tensor.Shape{2}))[0], op.With("T", tensor.Float32)
	d.Fails(codes.InvalidArgument, "declared with shape [2]", "Assign", typed, v, floats(1))
	d.Fails(codes.FailedPrecondition, "not initialized", "AssignAdd", typed, v, floats(1, 2))
	d.Gives(tensor.Scalar(false), "IsVariableInitialized", ofFloats, v)
}
