package array

import (
	"math"
	"testing"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func column(values ...int32) *tensor.Tensor { return tensor.Of(values, len(values), 1) }

func floats(values ...float64) *tensor.Tensor { return tensor.Of(values) }

func texts(values ...string) *tensor.Tensor { return tensor.Of(values) }

func TestIndexingAnswers(t *testing.T) {
	nan, minusZero, ignore := math.NaN(), math.Copysign(0, -1), op.With("bad_indices_policy", "IGNORE")
	checkAnswers(t, []answer{
		{of("Gather", nil, count(3, 2), num(2)), one(vec(4, 5))},
		{of("GatherNd", nil, count(2, 3), shaped(dims{2, 2}, 1, 2, 0, 1)), one(vec(5, 1))},
		{of("GatherNd", nil, vec(7), count(2, 0)), one(column(7, 7))},
		{of("GatherNd", ignore, vec(1, 2), column(5, 1)), one(vec(0, 2))},
		{of("ScatterNd", nil, column(2, 0, 2), vec(1, 2, 3), vec(4)), one(vec(2, 0, 4, 0))},
		{of("ScatterNd", nil, column(0, 0), tensor.Of([]bool{true, false}), vec(2)), one(tensor.Of([]bool{true, false}))},
		{of("ScatterNd", ignore, column(5, 1), vec(1, 2), vec(3)), one(vec(0, 2, 0))},
		{of("TensorScatterUpdate", ignore, texts("a", "b"), column(1, -1), texts("c", "d")), one(texts("a", "c"))},
		{of("TensorScatterUpdate", nil, count(2, 2), column(1), pair(8, 9)), one(shaped(dims{2, 2}, 0, 1, 8, 9))},
		{of("TensorScatterAdd", nil, count(2, 2), column(1), pair(8, 9)), one(shaped(dims{2, 2}, 0, 1, 10, 12))},
		{of("TensorScatterSub", nil, count(2), column(1, 1), vec(2, 3)), one(vec(0, -4))},
		{of("TensorScatterMin", nil, floats(nan, 1, 5), column(0, 1, 2), floats(1, nan, 4)), one(floats(nan, 1, 4))},
		{of("TensorScatterMax", nil, vec(1, 5), column(0, 1), vec(3, 3)), one(vec(3, 5))},
		{of("DynamicPartition", op.With("num_partitions", 3), count(4), vec(2, 0, 2, 0)), tensors{vec(1, 3), vec(), vec(0, 2)}},
		{of("DynamicStitch", nil, vec(3, 0), num(0), vec(7, 8), num(9)), one(vec(9, 0, 0, 7))},
		{of("ParallelDynamicStitch", nil, vec(1, 0), count(2, 2)), one(shaped(dims{2, 2}, 2, 3, 0, 1))},
		{of("Where", nil, shaped(dims{2, 2, 1}, 0, 5, -1, 0)), one(tensor.Of([]int64{0, 1, 0, 1, 0, 0}, 2, 3))},
		{of("Where", nil, floats(minusZero, nan)), one(tensor.Of([]int64{1}, 1, 1))},
		{of("InvertPermutation", nil, vec(2, 0, 1)), one(vec(1, 2, 0))},
		{of("UnravelIndex", nil, vec(5, 1), vec(2, 3)), one(shaped(dims{2, 2}, 1, 0, 2, 1))},
		{of("Unique", nil, floats(nan, 0, minusZero, nan, 1)), tensors{floats(nan, 0, nan, 1), vec(0, 1, 1, 2, 3)}},
		{of("UniqueWithCounts", op.With("out_idx", tensor.Int64), texts("b", "a", "b")), tensors{texts("b", "a"), vec64(0, 1, 0), vec64(2, 1)}},
		{of("UniqueV2", nil, shaped(dims{2, 3}, 1, 1, 1, 2, 3, 2), vec(1)), tensors{shaped(dims{2, 2}, 1, 1, 2, 3), vec(0, 1, 0)}},
		{of("UniqueWithCountsV2", nil, vec(4, 4), vec()), tensors{vec(4), vec(0, 0), vec(2)}},
		{of("ListDiff", nil, floats(nan, 1, 2, 1), floats(nan, 2)), tensors{floats(nan, 1, 1), vec(0, 1, 3)}},
	})
}

func TestBadIndices(t *testing.T) {
	checkRefusals(t, map[string]call{
		"index 0 is [1 2]":          of("GatherNd", nil, count(3, 2), pair(1, 2)),
		"has 2 coordinates":         of("GatherNd", nil, count(3), pair(0, 0)),
		"nothing to gather":         of("GatherNd", nil, count(2, 0), column(1)),
		"DEFAULT, ERROR and IGNORE": of("GatherNd", op.With("bad_indices_policy", "CLAMP"), count(3), column(0)),
		"index 1 is [-1]":           of("ScatterNd", nil, column(0, -1), vec(1, 1), vec(2)),
		"updates of shape [1,2]":    of("TensorScatterAdd", nil, count(3, 2), column(1), count(1, 3)),
		"at least a matrix":         of("TensorScatterUpdate", nil, count(3), vec(1), num(1)),
		"partitions[1] is 2":        of("DynamicPartition", op.With("num_partitions", 2), count(2), vec(0, 2)),
		"must start with":           of("DynamicPartition", op.With("num_partitions", 2), count(2), vec(0)),
		"must not be negative":      of("DynamicStitch", nil, vec(-1), vec(1)),
		"all rows must have":        of("DynamicStitch", nil, vec(0), vec(1), count(1, 2), count(1, 3)),
		"is a scalar":               of("Where", nil, tensor.Scalar(true)),
		"has 1 twice":               of("InvertPermutation", nil, vec(0, 1, 1)),
		"not in [0, 6)":             of("UnravelIndex", nil, num(6), vec(2, 3)),
		"x must be a vector":        of("Unique", nil, count(2, 2)),
		"at most one entry":         of("UniqueV2", nil, count(2, 2), vec(0, 1)),
	})
}
