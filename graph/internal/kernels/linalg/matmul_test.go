package linalg

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func zeros(dims ...int) *tensor.Tensor {
	return tensor.Of(make([]float32, tensor.Shape(dims).Size()), dims...)
}

func TestMatMul(t *testing.T) {
	d := kerneltest.New(t, Ops())
	x, y := tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3), tensor.Of([]float32{1, 0, 0, 1, 2, -1}, 3, 2)
	d.Gives(tensor.Of([]float32{7, -1, 16, -1}, 2, 2), "MatMul", nil, x, y)
	d.Gives(tensor.Of([]float32{14, 32, 32, 77}, 2, 2), "MatMul", op.With("transpose_b", true), x, x)
	d.Gives(tensor.Of([]float32{5, -2, -2, 2}, 2, 2), "MatMul", op.With("transpose_a", true), y, y)
	d.Gives(zeros(2, 3), "MatMul", nil, zeros(2, 0), zeros(0, 3))
	d.Gives(zeros(0, 2), "MatMul", nil, zeros(0, 3), y)
	d.Gives(tensor.Of([]float32{float32(math.NaN())}, 1, 1), "MatMul", nil, zeros(1, 1), tensor.Of([]float32{float32(math.Inf(1))}, 1, 1))
}

func TestOtherTypes(t *testing.T) {
	d := kerneltest.New(t, Ops())
	d.Gives(tensor.Of([]int64{1<<60 + 6}, 1, 1), "MatMul", nil, tensor.Of([]int64{1 << 30, 2}, 1, 2), tensor.Of([]int64{1 << 30, 3}, 2, 1))
	half := tensor.Of([]tensor.F16{tensor.ToF16(1.5)}, 1, 1)
	d.Gives(tensor.Of([]tensor.F16{tensor.ToF16(2.25)}, 1, 1), "BatchMatMulV3", op.With("Tout", tensor.Float16), half, half)
	d.Gives(tensor.Of([]int32{-32640 + 200}, 1, 1), "BatchMatMulV3", op.With("Tout", tensor.Int32),
		tensor.Of([]int8{-128, 100}, 1, 2), tensor.Of([]uint8{255, 2}, 2, 1))

	z := tensor.Of([]complex64{1 + 2i}, 1, 1)
	d.Gives(tensor.Of([]complex64{-3 + 4i}, 1, 1), "MatMul", op.With("transpose_a", true), z, z)
	d.Gives(tensor.Of([]complex64{5}, 1, 1), "BatchMatMul", op.With("adj_x", true), z, z)
	wide := tensor.Of([]complex128{1 + 2i}, 1, 1)
	d.Gives(tensor.Of([]complex128{5}, 1, 1), "BatchMatMulV2", op.With("adj_y", true), wide, wide)
}

// element reads a matrix of a batch of rank 2, broadcasting it.
func element(t *tensor.Tensor, outer, inner, row, col int, flip bool) float32 {
	if flip {
		row, col = col, row
	}
	s := append(slices.Repeat([]int{1}, 4-t.Rank()), t.Shape()...)
	return tensor.MustData[float32](t)[((outer%s[0]*s[1]+inner%s[1])*s[2]+row)*s[3]+col]
}

func TestBatchesAgreeWithPlainLoops(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2))
	size := func() int { return 1 + random.IntN(1<<random.IntN(7)) }
	for range 200 {
		outer, inner, m, n, k := 1+random.IntN(3), 1+random.IntN(9), size(), size(), size()
		factor := func(rank, rows, cols int) (*tensor.Tensor, bool) {
			dims, flip := []int{outer, inner, rows, cols}, random.IntN(2) == 0
			if flip {
				dims[2], dims[3] = cols, rows
			}
			if axis := random.IntN(4); axis < 2 {
				dims[axis] = 1
			}
			f := zeros(dims[4-rank:]...)
			for i := range f.Size() {
				tensor.MustData[float32](f)[i] = float32(random.IntN(9) - 4)
			}
			return f, flip
		}
		x, flipX := factor(2+random.IntN(3), m, k)
		y, flipY := factor(2+random.IntN(3), k, n)
		outer = max(kernelutil.SizeFromEnd(x.Shape(), 4), kernelutil.SizeFromEnd(y.Shape(), 4))
		inner = max(kernelutil.SizeFromEnd(x.Shape(), 3), kernelutil.SizeFromEnd(y.Shape(), 3))
		want := make([]float32, outer*inner*m*n)
		for i := range want {
			o, in, row, col := i/(inner*m*n), i/(m*n)%inner, i/n%m, i%n
			for term := range k {
				want[i] += element(x, o, in, row, term, flipX) * element(y, o, in, term, col, flipY)
			}
		}
		dims := []int{outer, inner, m, n}[4-max(x.Rank(), y.Rank()):]
		d.Gives(tensor.Of(want, dims...), "BatchMatMulV2", op.With("adj_x", flipX, "adj_y", flipY), x, y)
	}
	d.Gives(zeros(0, 2, 4), "BatchMatMulV2", nil, zeros(1, 2, 3), zeros(0, 3, 4))
	d.Gives(zeros(2, 2, 4), "BatchMatMul", nil, zeros(2, 2, 0), zeros(2, 0, 4))
}

func TestBadFactors(t *testing.T) {
	d := kerneltest.New(t, Ops())
	d.Fails(codes.InvalidArgument, "inner sizes", "MatMul", nil, zeros(2, 3), zeros(2, 3))
	d.Fails(codes.InvalidArgument, "rank 2", "MatMul", nil, zeros(1, 2, 2), zeros(1, 2, 2))
	d.Fails(codes.InvalidArgument, "rank 2 or more", "BatchMatMulV2", nil, zeros(3), zeros(3, 2))
	d.Fails(codes.InvalidArgument, "ranks differ", "BatchMatMul", nil, zeros(1, 2, 2), zeros(2, 2))
	d.Fails(codes.InvalidArgument, "batch sizes", "BatchMatMul", nil, zeros(1, 2, 2), zeros(3, 2, 2))
	d.Fails(codes.InvalidArgument, "batch sizes", "BatchMatMulV2", nil, zeros(2, 2, 2), zeros(3, 2, 2))
	d.Fails(codes.InvalidArgument, "no kernel", "BatchMatMulV3", op.With("Tout", tensor.Float64), zeros(2, 2), zeros(2, 2))
	d.Fails(codes.ResourceExhausted, "limit", "MatMul", nil, zeros(1<<20, 0), zeros(0, 1<<20))
}

func TestInferredShapes(t *testing.T) {
	d, unranked := kerneltest.New(t, Ops()), tensor.PartialShape{}
	for _, test := range []struct {
		name string
		x, y tensor.PartialShape
		want string
	}{
		{"MatMul", unranked, tensor.Ranked(3, 4), "[?,4]"},
		{"MatMul", unranked, unranked, "[?,?]"},
		{"BatchMatMul", tensor.Ranked(1, 2, 3), unranked, "[1,2,?]"},
		{"BatchMatMulV2", tensor.Ranked(1, 2, 3), unranked, "[...]"},
		{"BatchMatMulV2", tensor.Ranked(7, 1, -1, 2, -1), tensor.Ranked(-1, 5, 3, 4), "[7,?,5,2,4]"},
	} {
		facts, err := d.Infer(test.name, nil, []*tensor.Tensor{zeros(1), zeros(1)}, op.Fact{Shape: test.x}, op.Fact{Shape: test.y})
		if got := facts[0].Shape.String(); err != nil || got != test.want {
			t.Errorf("%s of %v and %v is %s, %v; want %s", test.name, test.x, test.y, got, err, test.want)
		}
	}
}

func TestCostCountsMultiplications(t *testing.T) {
	cost := func(x, y *tensor.Tensor) int { return matMulCost([]*tensor.Tensor{x, y}) }
	if outer, inner := cost(zeros(512, 8), zeros(8, 512)), cost(zeros(2, 512), zeros(512, 3)); outer < 20*inner {
		t.Errorf("a large product costs %d, and a small one %d", outer, inner)
	}
}

func TestAProductMayWidenItsWeightsOnlyWhenAsked(t *testing.T) {
	d, x, weights := kerneltest.New(t, Ops()), tensor.Of([]float32{0.5, 2}, 1, 2), tensor.Of([]int8{1, -2, 3, 4}, 2, 2)
	d.Gives(tensor.Of([]float32{-3.5, 9.5}, 1, 2), "BatchMatMulV3", op.With("Tout", tensor.Float32, "adj_y", true, Widens, true), x, weights)
	d.Fails(codes.InvalidArgument, "the types must be equal", "BatchMatMulV3", op.With("Tout", tensor.Float32), x, weights)
}

func TestWeightsThatAreWidenedToTwoTypesArePackedForEach(t *testing.T) {
	const side = 64
	d, weights := kerneltest.New(t, Ops()), tensor.Of(slices.Repeat([]int8{-1}, side*side), side, side).Freeze()
	floats, bytes := tensor.Of(slices.Repeat([]float32{1}, side), 1, side), tensor.Of(slices.Repeat([]int8{1}, side), 1, side)
	for _, c := range []struct{ x, want *tensor.Tensor }{
		{floats, tensor.Of(slices.Repeat([]float32{-side}, side), 1, side)},
		{bytes, tensor.Of(slices.Repeat([]int32{-side}, side), 1, side)},
	} {
		inputs, outputs := []*tensor.Tensor{c.x, weights}, make([]*tensor.Tensor, 1)
		_, kernel, err := d.Prepare("BatchMatMulV3", op.With("Tout", c.want.DType(), Widens, true), inputs...)
		if err == nil {
			err = (&op.Context{Env: d.Env}).Call(kernel, inputs, outputs) // Run would copy the weights.
		}
		if err != nil {
			t.Fatal(err)
		}
		kerneltest.Near(t, outputs[0], c.want, 0)
	}
}
