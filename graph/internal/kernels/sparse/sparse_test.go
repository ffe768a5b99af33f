package sparse

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

type tensors = []*tensor.Tensor

func vec(values ...int64) *tensor.Tensor { return tensor.Of(values) }

func num(value int64) *tensor.Tensor { return tensor.Scalar(value) }

// rows returns a matrix whose rows have this width.
func rows[T tensor.Element](width int, values ...T) *tensor.Tensor {
	return tensor.Of(values, len(values)/width, width)
}

func pairs(values ...int64) *tensor.Tensor { return rows(2, values...) }

func letters(text string) *tensor.Tensor { return tensor.Of(strings.Split(text, "")) }

func partitions(kinds ...string) op.Attrs { return op.With("row_partition_types", kinds) }

func check(t *testing.T, got tensors, want ...*tensor.Tensor) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for i := range want {
		kerneltest.Near(t, got[i], want[i], 1e-6)
	}
}

func TestToDense(t *testing.T) {
	d := kerneltest.New(t, Ops())
	check(t, d.Run("SparseToDense", nil, pairs(0, 1, 1, 0), vec(2, 2), letters("ab"), tensor.Scalar("-")), rows(2, "-", "a", "b", "-"))
	check(t, d.Run("SparseToDense", nil, num(1), vec(3), num(5), num(0)), vec(0, 5, 0))
	check(t, d.Run("SparseToDense", op.With("validate_indices", false), vec(2, 0, 2), vec(3), vec(1, 2, 3), num(0)), vec(2, 0, 3))
	d.Fails(codes.InvalidArgument, "index 1 is repeated", "SparseToDense", nil, vec(2, 0), vec(3), num(1), num(0))
	d.Fails(codes.InvalidArgument, "outside shape [3]", "SparseToDense", nil, vec(3), vec(3), num(1), num(0))
	d.Fails(codes.InvalidArgument, "a vector of 2", "SparseToDense", nil, vec(0, 1), vec(3), vec(1), num(0))
	d.Fails(codes.ResourceExhausted, "over the limit", "SparseToDense", nil, vec(0), vec(1<<50), num(1), num(0))
}

func TestReshapeAndReorder(t *testing.T) {
	d := kerneltest.New(t, Ops())
	check(t, d.Run("SparseReshape", nil, pairs(0, 2, 1, 2), vec(2, 3), vec(-1, 2)), pairs(1, 0, 2, 1), vec(3, 2))
	check(t, d.Run("SparseReshape", nil, pairs(), vec(0, 2), vec(2, -1)), pairs(), vec(2, 0))
	check(t, d.Run("SparseReorder", nil, pairs(1, 0, 0, 2, 0, 1), letters("abc"), vec(2, 3)), pairs(0, 1, 0, 2, 1, 0), letters("cba"))
	d.Fails(codes.InvalidArgument, "can't take shape [4,-1]", "SparseReshape", nil, pairs(), vec(2, 3), vec(4, -1))
	d.Fails(codes.InvalidArgument, "can't be those of", "SparseReshape", nil, pairs(0, 0), vec(0, 3), vec(3, 0))
	d.Fails(codes.InvalidArgument, "need indices of shape [2,2]", "SparseReorder", nil, pairs(0, 0), vec(1, 2), vec(2, 3))
}

func TestFillEmptyRows(t *testing.T) {
	d := kerneltest.New(t, Ops())
	check(t, d.Run("SparseFillEmptyRows", nil, pairs(2, 1, 0, 0, 2, 0), vec(1, 2, 3), vec(4, 2), num(9)),
		pairs(0, 0, 1, 0, 2, 1, 2, 0, 3, 0), vec(2, 9, 1, 3, 9), tensor.Of([]bool{false, true, false, true}), vec(2, 0, 3))
	check(t, d.Run("SparseFillEmptyRowsGrad", nil, vec(2, 0, 3), vec(1, 2, 3, 4, 5)), vec(3, 1, 4), num(7))
	d.Fails(codes.InvalidArgument, "is in row 4", "SparseFillEmptyRows", nil, pairs(4, 0), vec(1), vec(4, 2), num(9))
	d.Fails(codes.InvalidArgument, "is 1, which is not in", "SparseFillEmptyRowsGrad", nil, vec(1), vec(1))
}

func TestProduct(t *testing.T) {
	const name = "SparseTensorDenseMatMul"
	d := kerneltest.New(t, Ops())
	indices, values, b := pairs(0, 1, 2, 0, 2, 1), tensor.Of([]float32{2, 1, -1}), rows[float32](2, 1, 2, 3, 5)
	check(t, d.Run(name, nil, indices, values, vec(3, 2), b), rows[float32](2, 6, 10, 0, 0, -2, -3))
	check(t, d.Run(name, op.With("adjoint_a", true, "adjoint_b", true), pairs(1, 0), tensor.Of([]complex64{1i}), vec(2, 1), rows[complex64](2, 7, 1+2i)),
		rows[complex64](1, -2-1i))
	d.Fails(codes.InvalidArgument, "can't be multiplied", name, nil, indices, values, vec(3, 3), b)
	d.Fails(codes.InvalidArgument, "index 1 is [2 0]", name, nil, indices, values, vec(2, 2), b)
}

func TestRanges(t *testing.T) {
	d := kerneltest.New(t, Ops())
	check(t, d.Run("RaggedRange", nil, vec(0, 9, 5), num(3), vec(2, 1, -1)), vec(0, 2, 2, 4), vec(0, 2, 5, 4))
	check(t, d.Run("RaggedRange", nil, num(math.MaxInt64), num(math.MinInt64), num(math.MinInt64)), vec(0, 2), vec(math.MaxInt64, -1))
	check(t, d.Run("RaggedRange", op.With("Tsplits", tensor.Int32), tensor.Scalar(0.0), tensor.Scalar(1.0), tensor.Scalar(0.4)),
		tensor.Of([]int32{0, 3}), tensor.Of([]float64{0, 0.4, 0.8}))
	d.Fails(codes.InvalidArgument, "must not be 0", "RaggedRange", nil, num(0), num(1), num(0))
	d.Fails(codes.InvalidArgument, "too many steps", "RaggedRange", nil, num(0), num(1<<60), num(1))
	d.Fails(codes.InvalidArgument, "one length", "RaggedRange", nil, vec(0), vec(1, 2), num(1))
}

// nested returns the parts of [[[a b] []] [] [[c d e]]].
func nested() (outer, inner, values *tensor.Tensor) {
	return vec(0, 2, 2, 3), vec(0, 2, 2, 5), letters("abcde")
}

func TestGather(t *testing.T) {
	d := kerneltest.New(t, Ops())
	outer, inner, values := nested()
	levels := func(count int) op.Attrs { return op.With("OUTPUT_RAGGED_RANK", count) }
	check(t, d.Run("RaggedGather", levels(1), outer, inner, values, num(0)), vec(0, 2, 2), letters("ab"))
	check(t, d.Run("RaggedGather", levels(3), outer, inner, values, pairs(2, 0)), vec(0, 2), vec(0, 1, 3), vec(0, 3, 5, 5), letters("cdeab"))
	d.Fails(codes.InvalidArgument, "not in [0, 3)", "RaggedGather", levels(2), outer, inner, values, vec(3))
	d.Fails(codes.InvalidArgument, "must be 2", "RaggedGather", levels(1), outer, inner, values, vec(0))
	d.Fails(codes.InvalidArgument, "must ascend", "RaggedGather", levels(1), vec(0, 2, 1), values, vec(0))
	d.Fails(codes.InvalidArgument, "only 5 items", "RaggedGather", levels(1), vec(0, 6), values, vec(0))
}

func TestToSparse(t *testing.T) {
	d := kerneltest.New(t, Ops())
	outer, inner, values := nested()
	check(t, d.Run("RaggedTensorToSparse", nil, outer, inner, values), rows[int64](3, 0, 0, 0, 0, 0, 1, 2, 0, 0, 2, 0, 1, 2, 0, 2), values, vec(3, 2, 3))
	check(t, d.Run("RaggedTensorToSparse", nil, vec(0, 0, 1), pairs(7, 8)), rows[int64](3, 1, 0, 0, 1, 0, 1), vec(7, 8), vec(2, 1, 2))
	d.Fails(codes.InvalidArgument, "there are 5 items", "RaggedTensorToSparse", nil, vec(0, 4), values)
}

func TestPadding(t *testing.T) {
	const name = "RaggedTensorToTensor"
	d := kerneltest.New(t, Ops())
	outer, inner, values := nested()
	bySplits, byIDs := partitions(rowSplits), partitions(firstDimSize, valueRowIDs)
	check(t, d.Run(name, partitions(rowSplits, rowSplits), vec(-1, 1, 2), values, tensor.Scalar("-"), outer, inner),
		tensor.Of(strings.Split("ab--cd", ""), 3, 1, 2))
	check(t, d.Run(name, byIDs, num(-1), vec(1, 2, 3), num(9), num(4), vec(0, 0, 2)), pairs(1, 2, 9, 9, 3, 9, 9, 9))
	check(t, d.Run(name, bySplits, num(-1), tensor.Of([]int64{1, 2, 3, 4}, 1, 2, 2), rows[int64](1, 8, 9), vec(0, 0, 1)),
		tensor.Of([]int64{8, 8, 9, 9, 1, 2, 3, 4}, 2, 1, 2, 2))
	d.Fails(codes.InvalidArgument, "must stay 2", name, bySplits, vec(1, 1, 3), pairs(1, 2), num(9), vec(0, 1))
	d.Fails(codes.InvalidArgument, "doesn't broadcast", name, bySplits, num(-1), pairs(1, 2), vec(7, 8, 9), vec(0, 1))
	d.Fails(codes.InvalidArgument, "ascending vector in [0, 2)", name, byIDs, num(-1), vec(1), num(9), num(2), vec(2))
	d.Fails(codes.InvalidArgument, "ROW_LENGTHS", name, partitions("ROW_LENGTHS"), num(-1), vec(1), num(9), vec(1))

	known := op.Fact{Shape: tensor.Ranked(3), Ints: []int{-1, 7, op.UnknownInt}}
	facts, err := d.Infer(name, bySplits, tensors{num(0), num(0), num(0), num(0)}, known, op.Fact{Shape: tensor.Ranked(-1, 4)}, op.Fact{}, op.Fact{})
	if got := facts[0].Shape.String(); err != nil || got != "[?,7,4]" {
		t.Errorf("inferred shape %s (%v), want [?,7,4]", got, err)
	}
}

func TestReorderIsAStableSort(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{2, 9, 3000} {
		for _, shift := range []int{0, 45, 62} {
			indices, order := make([][]int64, count), make([]int64, count)
			for i := range indices {
				indices[i], order[i] = []int64{random.Int64N(3), int64(random.Uint64()) >> shift, 7}, int64(i)
			}
			got := d.Run("SparseReorder", nil, rows(3, slices.Concat(indices...)...), vec(slices.Clone(order)...), vec(9, 9, 9))
			slices.SortStableFunc(order, func(a, b int64) int { return slices.Compare(indices[a], indices[b]) })
			slices.SortFunc(indices, slices.Compare)
			if !slices.Equal(tensor.MustData[int64](got[0]), slices.Concat(indices...)) || !slices.Equal(tensor.MustData[int64](got[1]), order) {
				t.Errorf("%d indices of %d bits are out of order", count, 64-shift)
			}
		}
	}
}

func TestALargeDenseTensorHasItsDefaultThroughout(t *testing.T) {
	for _, size := range []int{4096, 4097, 8192, 300001} {
		want := slices.Repeat([]int64{7}, size)
		want[9] = 5
		got := kerneltest.New(t, Ops()).Run("SparseToDense", nil, num(9), vec(int64(size)), num(5), num(7))[0]
		if !slices.Equal(tensor.MustData[int64](got), want) {
			t.Errorf("a vector of %d is %v", size, got)
		}
	}
}
