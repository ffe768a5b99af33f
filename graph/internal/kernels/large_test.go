package kernels_test

import (
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/array"
	"github.com/tensortroupe/troupe/graph/internal/kernels/conv"
	"github.com/tensortroupe/troupe/graph/internal/kernels/image"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernels/linalg"
	"github.com/tensortroupe/troupe/graph/internal/kernels/list"
	"github.com/tensortroupe/troupe/graph/internal/kernels/nn"
	"github.com/tensortroupe/troupe/graph/internal/kernels/order"
	"github.com/tensortroupe/troupe/graph/internal/kernels/random"
	"github.com/tensortroupe/troupe/graph/internal/kernels/segment"
	"github.com/tensortroupe/troupe/graph/internal/kernels/signal"
	"github.com/tensortroupe/troupe/graph/internal/kernels/sparse"
	"github.com/tensortroupe/troupe/graph/internal/kernels/state"
	"github.com/tensortroupe/troupe/graph/internal/kernels/table"
	"github.com/tensortroupe/troupe/graph/internal/kernels/tensorarray"
	"github.com/tensortroupe/troupe/graph/internal/kernels/text"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

var families = map[string][]op.Op{
	"arith": arith.Ops(), "array": array.Ops(), "conv": conv.Ops(), "image": image.Ops(),
	"linalg": linalg.Ops(), "list": list.Ops(), "nn": nn.Ops(), "order": order.Ops(),
	"random": random.Ops(), "segment": segment.Ops(), "signal": signal.Ops(), "sparse": sparse.Ops(),
	"state": state.Ops(), "table": table.Ops(), "tensorarray": tensorarray.Ops(), "text": text.Ops(),
}

// testedApart are the folders whose kernels need other tasks or a file system, only pass tensors on, or are made of other kernels.
var testedApart = []string{"collective", "saver", "snapshot", "flow", "fused", "remapped", "kerneltest"}

func newDevice(t *testing.T) *kerneltest.Device {
	t.Helper()
	return kerneltest.New(t, slices.Collect(maps.Values(families))...)
}

type call struct {
	op     string
	attrs  op.Attrs
	inputs []*tensor.Tensor
}

func of(name string, attrs op.Attrs, inputs ...*tensor.Tensor) call { return call{name, attrs, inputs} }

func vec[T tensor.Element](values ...T) *tensor.Tensor { return tensor.Of(values) }
func i32(values ...int) *tensor.Tensor                 { return tensor.Of(converted[int32](values)) }
func i64(values ...int) *tensor.Tensor                 { return tensor.Of(converted[int64](values)) }
func scalar(value int) *tensor.Tensor                  { return tensor.Scalar(int32(value)) }

func converted[T int32 | int64](values []int) (data []T) {
	for _, value := range values {
		data = append(data, T(value))
	}
	return data
}

func filled[T tensor.Element](value T, dims ...int) *tensor.Tensor {
	return tensor.Of(slices.Repeat([]T{value}, tensor.Shape(dims).Size()), dims...)
}

func ones(dims ...int) *tensor.Tensor { return filled[float32](1, dims...) }

func counting[T int32 | int64](dims ...int) *tensor.Tensor {
	data := make([]T, tensor.Shape(dims).Size())
	for i := range data {
		data[i] = T(i)
	}
	return tensor.Of(data, dims...)
}

// largeCalls each work on about large elements. In many, only an input's value says so. In others they
// are one row or one string, which a parallel loop can't divide, so the kernel must poll within it.
func largeCalls(t *testing.T, d *kerneltest.Device) []call {
	t.Helper()
	return slices.Concat(tensorCalls(d, large), modelCalls(t), stateCalls(t, d), textCalls(t))
}

func tensorCalls(d *kerneltest.Device, n int) []call {
	var (
		x, halves, zeros32, places = ones(n), filled(tensor.ToF16(1), n), filled[int32](0, n), counting[int32](n)
		one, word, anyShape        = tensor.Scalar[float32](1), vec(strings.Repeat("x", n/16)), scalar(-1)
		origin, noRows             = filled[int64](0, 1, 2), ones(0, n)
		ofFloats                   = op.With("element_dtype", tensor.Float32)
		full                       = d.Run("TensorListFromTensor", nil, ones(n/16), anyShape)[0]
		unset                      = d.Run("TensorListReserve", ofFloats, i32(n), scalar(2))[0]
		growing                    = d.Run("TensorArrayV3", op.With("dtype", tensor.Float32, "dynamic_size", true), scalar(0))[0]
		unwritten                  = d.Run("TensorArrayV3", op.With("dtype", tensor.Float32, "element_shape", tensor.Ranked(n)), scalar(1))[0]
		crossing                   = op.With("N", 0, "sparse_types", []tensor.DType{}, "dense_types", []tensor.DType{tensor.String, tensor.String})
	)
	return []call{
		of("Add", nil, filled(strings.Repeat("x", n/16), 64), word),
		of("AddN", op.With("N", 2), full, full),
		of("CheckNumerics", op.With("message", ""), x),
		of("Cumsum", nil, x, scalar(0)),
		of("Cumprod", op.With("exclusive", true, "reverse", true), halves, scalar(0)),
		of("Sum", nil, noRows, scalar(0)),
		of("Neg", nil, halves),

		of("Bitcast", op.With("type", tensor.Int32), x),
		of("DynamicPartition", op.With("num_partitions", 1), x, zeros32),
		of("DynamicStitch", op.With("N", 1), i32(n), ones(1)),
		of("GatherNd", op.With("bad_indices_policy", "IGNORE"), x, counting[int64](n, 1)),
		of("InvertPermutation", nil, places),
		of("ListDiff", nil, places, i32(1)),
		of("MatrixSetDiagV3", nil, ones(n/64, 8, 8), ones(n/64, 3, 8), i32(-1, 1)),
		of("MirrorPadGrad", op.With("mode", "REFLECT"), x, filled[int32](1, 1, 2)),
		of("OneHot", nil, zeros32, scalar(1), one, one),
		of("ReverseSequence", op.With("seq_dim", 1), ones(n/2, 2), filled[int64](2, n/2)),
		of("Roll", nil, ones(3), zeros32, zeros32),
		of("ScatterNd", nil, filled[int32](0, 16, 1), filled(strings.Repeat("x", n/16), 16), i32(1)),
		of("SpaceToBatchND", nil, ones(1, 2), i32(2), filled(int32(n), 1, 2)),
		of("TensorScatterAdd", nil, ones(1), filled[int64](0, n, 1), x),
		of("Transpose", nil, ones(16, 128, n/2048), i32(2, 1, 0)),
		of("UniqueV2", nil, counting[int32](n/2, 2), i32(0)),
		of("UnravelIndex", nil, places, i32(n/2, 2)),
		of("Where", nil, x),
		of("ZerosLike", nil, full),

		of("Multinomial", nil, ones(1, n), scalar(1)),
		of("RandomShuffle", nil, x),
		of("TruncatedNormal", op.With("dtype", tensor.Float16), i32(n)),

		of("Bincount", nil, places, scalar(1), ones(0)),
		of("SegmentMean", nil, x, places),
		of("SparseSegmentSum", nil, ones(1, n/256), filled[int32](0, 256), filled[int32](0, 256)),
		of("SparseSegmentMeanGradV2", nil, x, places, places, scalar(n)),
		of("UnsortedSegmentSum", nil, ones(1), i32(0), scalar(n)),

		of("RaggedGather", op.With("PARAMS_RAGGED_RANK", 1, "OUTPUT_RAGGED_RANK", 1), i64(0, 1), ones(1), zeros32),
		of("RaggedRange", nil, scalar(0), scalar(n), scalar(1)),
		of("RaggedTensorToSparse", op.With("RAGGED_RANK", 1), i64(0, n), x),
		of("RaggedTensorToTensor", op.With("num_row_partition_tensors", 2, "row_partition_types", []string{"FIRST_DIM_SIZE", "VALUE_ROWIDS"}),
			anyShape, ones(1), one, scalar(n), i32(0)),
		of("SparseCrossV2", crossing, filled(strings.Repeat("x", n/256), 1, 16), filled("y", 1, 16), tensor.Scalar("")),
		of("SparseFillEmptyRows", nil, origin, ones(1), i64(n, 1), one),
		of("SparseReorder", nil, counting[int64](n, 1), x, i64(n)),
		of("SparseReshape", nil, counting[int64](n, 1), i64(n), i64(2, -1)),
		of("SparseTensorDenseMatMul", nil, origin, ones(1), i64(n, 1), ones(1, 1)),
		of("SparseToDense", nil, origin, i64(n, 1), one, one),

		of("OptionalFromValue", nil, x),
		of("TensorListConcatV2", ofFloats, unset, anyShape, i64()),
		of("TensorListFromTensor", nil, ones(n/16), anyShape),
		of("TensorListGather", ofFloats, full, filled[int32](0, n/16), anyShape),
		of("TensorListGetItem", ofFloats, unset, scalar(0), anyShape),
		of("TensorListPushBack", nil, unset, x),
		of("TensorListStack", ofFloats, unset, anyShape),
		of("TensorArrayGatherV3", op.With("dtype", tensor.Float32), unwritten, i32(0), one),
		of("TensorArrayScatterV3", nil, growing, counting[int32](n/16), ones(n/16), one),
	}
}

// prepared returns a call's cost, and a function that makes the call.
func (c call) prepared(t *testing.T, d *kerneltest.Device) (cost int, run func() error) {
	t.Helper()
	node, kernel, err := d.Prepare(c.op, c.attrs, c.inputs...)
	expect.OK(t, err)
	return node.CostFunc()(c.inputs), func() error {
		return (&op.Context{Env: d.Env}).Call(kernel, c.inputs, make([]*tensor.Tensor, len(node.OutputTypes)))
	}
}

const large = 1 << 18

func TestLargeCallsAreCostlyAndStopAtAnAbort(t *testing.T) {
	d := newDevice(t)
	calls := largeCalls(t, d)
	d.Aborted.Store(true)
	for _, c := range calls {
		t.Run(c.op, func(t *testing.T) {
			cost, run := c.prepared(t, d)
			if readsFile := strings.Contains(c.op, "File"); cost < op.ChunkCost || (cost == op.Unbounded) != readsFile {
				t.Errorf("the cost is %d", cost)
			}
			if err := run(); !errors.Is(err, op.ErrAborted) {
				t.Errorf("the kernel returned %v", err)
			}
		})
	}
}

func TestEveryFamilyHasALargeCall(t *testing.T) {
	calls := largeCalls(t, newDevice(t))
	isCalled := func(o op.Op) bool {
		return slices.ContainsFunc(calls, func(c call) bool { return strings.HasPrefix(o.Signature, c.op+"(") })
	}
	entries, err := os.ReadDir(".")
	expect.OK(t, err)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && !slices.Contains(testedApart, name) && !slices.ContainsFunc(families[name], isCalled) {
			t.Errorf("largeCalls has no op of family %s", name)
		}
	}
}

func TestLargeCallsAskTheBudgetForWhatTheyAllocate(t *testing.T) {
	d := newDevice(t)
	for _, c := range largeCalls(t, d) {
		t.Run(c.op, func(t *testing.T) {
			var asked atomic.Uint64
			d.Pool = &tensor.Pool{Limit: func(bytes int, allocate func()) error {
				asked.Add(uint64(bytes))
				allocate()
				return nil
			}}
			_, run := c.prepared(t, d)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			expect.OK(t, run())
			runtime.ReadMemStats(&after)
			// The rest is garbage, such as the tables that a map has outgrown.
			if taken := after.TotalAlloc - before.TotalAlloc; taken > 2*asked.Load()+large {
				t.Errorf("the kernel asked for %d bytes, and took %d", asked.Load(), taken)
			}
		})
	}
}

func TestALongVectorIsRefusedAsAShape(t *testing.T) {
	d, long, x := newDevice(t), filled[int64](1, large), ones(1)
	for _, c := range []call{
		of("Reshape", nil, x, long), of("Fill", nil, long, x), of("Tile", nil, x, long), of("Slice", nil, x, long, long), of("Sum", nil, x, long),
		of("RandomUniform", op.With("dtype", tensor.Float32), long), of("SparseReshape", nil, filled[int64](0, 1, 1), i64(1), long),
	} {
		d.Fails(codes.InvalidArgument, "262144 entries, which is over the limit of 254 axes", c.op, c.attrs, c.inputs...)
	}
}

func TestRowsThatCannotBeCountedAreRefused(t *testing.T) {
	const rows = 1 << 62
	attrs := op.With("PARAMS_RAGGED_RANK", 1, "OUTPUT_RAGGED_RANK", 1)
	newDevice(t).Fails(codes.InvalidArgument, "too large to count", "RaggedGather", attrs, i64(0, rows), ones(rows, 0), i32(0, 0, 0, 0))
}
