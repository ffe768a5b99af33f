package segment_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernels/segment"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func f32(values ...float32) *tensor.Tensor { return tensor.Of(values) }
func i32(values ...int32) *tensor.Tensor   { return tensor.Of(values) }

var scalar = tensor.Scalar[int32]

func TestReductions(t *testing.T) {
	d, data, ids := kerneltest.New(t, segment.Ops()), f32(-2, -4, 5), i32(1, 1, 3)
	d.Gives(f32(0, -6, 0, 5), "SegmentSum", nil, data, ids)
	d.Gives(f32(0, -3, 0, 5), "SegmentMean", nil, data, ids)
	d.Gives(f32(1, 8, 1, 5), "SegmentProd", nil, data, ids)
	d.Gives(f32(0, -2, 0, 5), "SegmentMax", nil, data, ids)
	d.Gives(f32(0, -4, 0, 5), "SegmentMin", nil, data, ids)
	d.Gives(f32(), "SegmentSum", nil, f32(), i32())
	d.Gives(tensor.Of([]complex64{2i}), "SegmentMean", nil, tensor.Of([]complex64{1i, 3i}), i32(0, 0))
	d.Gives(tensor.Of([]int8{0}), "SegmentMean", nil, tensor.Of(make([]int8, 256)), tensor.Of(make([]int64, 256)))

	ids = i32(1, -1, 1)
	d.Gives(f32(0, 3), "UnsortedSegmentSum", nil, data, ids, scalar(2))
	d.Gives(f32(1, -10), "UnsortedSegmentProd", nil, data, ids, scalar(2))
	d.Gives(f32(-math.MaxFloat32, 5), "UnsortedSegmentMax", nil, data, ids, scalar(2))
	d.Gives(i32(math.MaxInt32, 1), "UnsortedSegmentMin", nil, ids, ids, scalar(2))
	d.Gives(tensor.Of([]tensor.F16{tensor.ToF16(-65504)}), "UnsortedSegmentMax", nil, tensor.Of([]tensor.F16{}), i32(), scalar(1))
	d.Gives(tensor.Of([]float32{0, 0, 1, 2}, 2, 2), "UnsortedSegmentSum", nil, f32(1, 2), scalar(1), scalar(2))
}

func TestSparseReductionsAndGradients(t *testing.T) {
	d, data, indices, ids := kerneltest.New(t, segment.Ops()), f32(1, 2, 4, 8), i32(3, 0, 3), i32(0, 0, 2)
	d.Gives(f32(9, 0, 8), "SparseSegmentSum", nil, data, indices, ids)
	d.Gives(f32(4.5, 0, 8, 0), "SparseSegmentMeanWithNumSegments", nil, data, indices, ids, scalar(4))
	d.Gives(f32(9/math.Sqrt2, 0, 8), "SparseSegmentSqrtN", nil, data, indices, ids)
	d.Gives(f32(1, 0, 0, 5), "SparseSegmentSumGrad", nil, data, indices, ids, scalar(4))
	d.Gives(f32(0.5, 0, 0, 4.5), "SparseSegmentMeanGrad", nil, data, indices, ids, scalar(4))
	got := d.Run("SparseSegmentSqrtNGradV2", nil, data, indices, ids, scalar(5))
	kerneltest.Near(t, got[0], f32(1/math.Sqrt2, 4+1/math.Sqrt2), 1e-6)
	kerneltest.Near(t, got[1], i32(0, 3), 0)
}

func TestBinCounts(t *testing.T) {
	d, values := kerneltest.New(t, segment.Ops()), tensor.Of([]int32{1, 1, 5, 0}, 2, 2)
	d.Gives(f32(1, 2, 0), "Bincount", nil, values, scalar(3), f32())
	d.Gives(f32(8, 3), "Bincount", nil, values, scalar(2), f32(1, 2, 4, 8))
	d.Gives(f32(), "Bincount", nil, values, scalar(0), f32())
	d.Gives(tensor.Of([]int32{0, 2, 1, 0}, 2, 2), "DenseBincount", nil, values, scalar(2), i32())
	d.Gives(f32(0, 1), "DenseBincount", op.With("binary_output", true), i32(1, 1), scalar(2), f32(2, 3))
}

func TestBadInputs(t *testing.T) {
	d, data := kerneltest.New(t, segment.Ops()), f32(1, 2)
	fails := func(words, name string, inputs ...*tensor.Tensor) {
		t.Helper()
		d.Fails(codes.InvalidArgument, words, name, nil, inputs...)
	}
	fails("entry 1 is 0", "SegmentSum", data, i32(1, 0))
	fails("entry 0 is -1", "SegmentMax", data, i32(-1, 0))
	fails("each row", "SegmentSum", data, i32(0))
	fails("scalar", "SegmentSum", scalar(1), i32(0))
	fails("negative", "SegmentSum", data, tensor.Of([]int64{0, math.MaxInt64}))
	fails("segment_ids[1] is 2", "UnsortedSegmentSum", data, i32(0, 2), scalar(2))
	fails("must start with", "UnsortedSegmentSum", data, i32(0), scalar(2))
	fails("must not be negative", "UnsortedSegmentSum", data, i32(0, 0), scalar(-1))
	fails("indices[0] is 2", "SparseSegmentSum", data, i32(2), i32(0))
	fails("one length", "SparseSegmentSum", data, i32(0), i32())
	fails("segment_ids[0] is 1", "SparseSegmentSumWithNumSegments", data, i32(0), i32(1), scalar(1))
	fails("segment_ids[0] is 2", "SparseSegmentMeanGrad", data, i32(0), i32(2), scalar(1))
	fails("element 1 is -1", "Bincount", i32(0, -1), scalar(2), data)
	fails("weights", "DenseBincount", i32(0), scalar(2), data)
	fails("rank 2 or less", "DenseBincount", tensor.Of([]int32{0}, 1, 1, 1), scalar(2), f32())
	d.Fails(codes.ResourceExhausted, "limit", "SegmentSum", nil, data, tensor.Of([]int64{0, 1 << 40}))
}

func TestSharedSumsMatchAPlainLoop(t *testing.T) {
	const rows, width, segments = 3000, 40, 17
	d, random := kerneltest.New(t, segment.Ops()), rand.New(rand.NewPCG(1, 1))
	data, ids, want := make([]float32, rows*width), make([]int32, rows), make([]float32, segments*width)
	for i := range ids {
		ids[i] = random.Int32N(segments)
		for j := range width {
			data[i*width+j] = random.Float32()
			want[int(ids[i])*width+j] += data[i*width+j]
		}
	}
	got := d.Run("UnsortedSegmentSum", nil, tensor.Of(data, rows, width), i32(ids...), scalar(segments))[0]
	kerneltest.Near(t, got, tensor.Of(want, segments, width), 0)
}

// Some segments are absent, and one is longer than a thread's range of ids.
func TestSharedSortedSegmentsMatchAPlainLoop(t *testing.T) {
	const rows, width, absentAtEnd = 9000, 21, 3
	d, random := kerneltest.New(t, segment.Ops()), rand.New(rand.NewPCG(1, 1))
	data, ids, picks := make([]float32, rows*width), make([]int32, rows), make([]int32, rows)
	for i, id := 0, int32(2); i < rows; i++ {
		if random.IntN(5) == 0 && (i < 2000 || i > 8000) {
			id += 1 + random.Int32N(3)
		}
		ids[i], picks[i] = id, int32(i)
	}
	count := int(ids[rows-1]) + 1
	means, maxima, lengths := make([]float32, (count+absentAtEnd)*width), make([]float32, count*width), make([]float32, count)
	for i := range data {
		id := int(ids[i/width])
		at := id*width + i%width
		if data[i] = random.Float32() - 1; i%width == 0 {
			lengths[id]++
		}
		if means[at] += data[i]; lengths[id] == 1 || data[i] > maxima[at] {
			maxima[at] = data[i]
		}
	}
	for i := range count * width {
		means[i] /= max(lengths[i/width], 1)
	}
	x := tensor.Of(data, rows, width)
	kerneltest.Near(t, d.Run("SegmentMax", nil, x, i32(ids...))[0], tensor.Of(maxima, count, width), 0)
	got := d.Run("SparseSegmentMeanWithNumSegments", nil, x, i32(picks...), i32(ids...), scalar(int32(count+absentAtEnd)))[0]
	kerneltest.Near(t, got, tensor.Of(means, count+absentAtEnd, width), 0)
}

func TestInference(t *testing.T) {
	facts, err := kerneltest.New(t, segment.Ops()).Infer("UnsortedSegmentSum", nil, slices.Repeat([]*tensor.Tensor{i32()}, 3),
		op.Fact{Shape: tensor.Ranked(2, 3, 4)}, op.Fact{Shape: tensor.OfRank(2)}, op.FactOf(scalar(7)))
	if err != nil || facts[0].Shape.String() != "[7,4]" {
		t.Errorf("got %v, %v", facts, err)
	}
}
