package order_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernels/order"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

var (
	nan    = float32(math.NaN())
	inf    = float32(math.Inf(1))
	scalar = tensor.Scalar[int32]
)

func matrix[T tensor.Element](rows int, values ...T) *tensor.Tensor {
	return tensor.Of(values, rows, len(values)/rows)
}

// The expected values are TensorFlow's.
func TestResults(t *testing.T) {
	d, edges := kerneltest.New(t, order.Ops()), matrix(4, nan, 1, 2, 1, nan, 2, nan, nan, nan, -inf, -inf, -inf)
	d.Gives(tensor.Of([]int64{2, 2, 0, 0}), "ArgMax", nil, edges, scalar(1))
	d.Gives(tensor.Of([]int32{1, 0, 0, 0}), "ArgMin", op.With("output_type", tensor.Int32), edges, scalar(-1))
	d.Gives(tensor.Scalar[int64](1), "ArgMax", nil, tensor.Of([]bool{false, true, true}), scalar(0))
	d.Gives(tensor.Of([]float32{3}), "TopK", op.With("k", 1), tensor.Of([]float32{1, nan, 3, 2}))
	d.Gives(matrix[float32](4), "TopKV2", nil, edges, scalar(0))

	scores, targets := matrix[float32](5, 1, 1, 0, 1, 1, 0, 2, 1, nan, 1, 2, 3, 1, 2, 3), tensor.Of([]int32{1, 2, 0, 3, -1})
	d.Gives(tensor.Of([]bool{true, false, false, false, false}), "InTopK", op.With("k", 1), scores, targets)
	d.Gives(tensor.Of([]bool{true, true, false, false, false}), "InTopKV2", nil, scores, targets, scalar(3))

	sorted, values := matrix[float32](2, 1, 2, 2, 3, 0, 0, 0, 0), matrix(2, 2, nan, 0, 9)
	d.Gives(matrix[int32](2, 1, 0, 0, 4), "LowerBound", nil, sorted, values)
	d.Gives(matrix[int32](2, 3, 4, 4, 4), "UpperBound", nil, sorted, values)
	d.Gives(tensor.Of([]int32{3, 2, 0}), "Bucketize", op.With("boundaries", []float32{1, 1, 2}), tensor.Of([]float32{nan, 1, 0}))
	d.Gives(tensor.Of([]int32{1, 0}), "Bucketize", op.With("boundaries", []float32{0.5, 1.5}), tensor.Of([]int64{1, 0}))
}

func TestBadInputs(t *testing.T) {
	d, x := kerneltest.New(t, order.Ops()), matrix[float32](2, 1, 2, 3, 4)
	d.Fails(codes.InvalidArgument, "is empty", "ArgMax", nil, matrix[float32](2), scalar(1))
	d.Fails(codes.InvalidArgument, "axis 2", "ArgMin", nil, x, scalar(2))
	d.Fails(codes.InvalidArgument, "don't fit in int16", "ArgMax", op.With("output_type", tensor.Int16), tensor.Of(make([]int8, 40000)), scalar(0))
	d.Fails(codes.InvalidArgument, "only 2", "TopKV2", nil, x, scalar(3))
	d.Fails(codes.InvalidArgument, "negative", "TopKV2", nil, x, scalar(-1))
	d.Fails(codes.InvalidArgument, "scalar", "TopKV2", nil, scalar(1), scalar(1))
	d.Fails(codes.InvalidArgument, "a row for each target", "InTopKV2", nil, x, tensor.Of([]int32{0}), scalar(1))
	d.Fails(codes.InvalidArgument, "same number of rows", "UpperBound", nil, x, matrix[float32](1, 0))
	d.Fails(codes.InvalidArgument, "sorted", "Bucketize", op.With("boundaries", []float32{2, 1}), x)
}

// ranking returns the places of n elements that are stride apart, largest first.
func ranking(x []int32, n, stride int) []int32 {
	places := make([]int32, n)
	for i := range places {
		places[i] = int32(i)
	}
	slices.SortStableFunc(places, func(a, b int32) int { return cmp.Compare(x[int(b)*stride], x[int(a)*stride]) })
	return places
}

func TestArgMaxAndTopKMatchASort(t *testing.T) {
	d, random := kerneltest.New(t, order.Ops()), rand.New(rand.NewPCG(1, 1))
	shapes := []tensor.Shape{{5, 70, 150}, {300, 3, 50}}
	for range 60 {
		shapes = append(shapes, tensor.Shape{1 + random.IntN(3), 1 + random.IntN(5), 1 + random.IntN(20)})
	}
	for _, shape := range shapes {
		x := make([]int32, shape.Size())
		for i := range x {
			x[i] = random.Int32N(20) - 10
		}
		input := tensor.Of(x, shape...)
		for axis, length := range shape {
			var want []int64
			stride := shape[axis+1:].Size()
			for i := range x {
				if i/stride%length == 0 {
					want = append(want, int64(ranking(x[i:], length, stride)[0]))
				}
			}
			d.Gives(tensor.Of(want, slices.Concat(shape[:axis], shape[axis+1:])...), "ArgMax", nil, input, scalar(int32(axis)))
		}
		var values, places []int32
		k := 1 + random.IntN(shape[2])
		for row := range slices.Chunk(x, shape[2]) {
			for _, place := range ranking(row, len(row), 1)[:k] {
				values, places = append(values, row[place]), append(places, place)
			}
		}
		got := d.Run("TopKV2", nil, input, scalar(int32(k)))
		kerneltest.Near(t, got[0], tensor.Of(values, shape[0], shape[1], k), 0)
		kerneltest.Near(t, got[1], tensor.Of(places, shape[0], shape[1], k), 0)
	}
}

func TestInference(t *testing.T) {
	d, input := kerneltest.New(t, order.Ops()), op.Fact{Shape: tensor.Ranked(4, tensor.Unknown, 6)}
	for name, want := range map[string]string{"ArgMax": "[4,6]", "TopKV2": "[4,?,1]"} {
		facts, err := d.Infer(name, nil, []*tensor.Tensor{scalar(0), scalar(0)}, input, op.FactOf(scalar(1)))
		if err != nil || facts[0].Shape.String() != want {
			t.Errorf("%s: got %v, %v; want %s", name, facts, err, want)
		}
	}
}
