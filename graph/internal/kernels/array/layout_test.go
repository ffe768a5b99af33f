package array

import (
	"math"
	"testing"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func one(t *tensor.Tensor) tensors { return tensors{t} }

func pair(before, after int32) *tensor.Tensor { return shaped(dims{1, 2}, before, after) }

func TestLayoutAnswers(t *testing.T) {
	twos, symmetric := op.With("block_size", 2), op.With("mode", "SYMMETRIC")
	checkAnswers(t, []answer{
		{of("Size", nil, count(2, 3)), one(num(6))},
		{of("Rank", nil, count(2, 0)), one(num(2))},
		{of("ExpandDims", nil, count(2), num(-1)), one(count(2, 1))},
		{of("Bitcast", op.With("type", tensor.Float32), num(0x3f800000)), one(tensor.Scalar[float32](1))},
		{of("Bitcast", op.With("type", tensor.Int32), vec64(-1)), one(pair(-1, -1))},
		{of("Bitcast", op.With("type", tensor.Int64), pair(-1, -1)), one(vec64(-1))},
		{of("BroadcastTo", nil, count(2, 1), vec(1, 2, 2)), one(shaped(dims{1, 2, 2}, 0, 0, 1, 1))},
		{of("BroadcastArgs", nil, vec(4, 1, 3), vec(0, 1)), one(vec(4, 0, 3))},
		{of("BroadcastGradientArgs", nil, vec(1, 2, 1), vec(1, 3)), tensors{vec(0, 2), vec(0, 1)}},
		{of("BroadcastGradientArgs", nil, vec(1, 2), vec(1, 2)), tensors{vec(), vec()}},
		{of("OnesLike", nil, tensor.Scalar(tensor.ToF16(7))), one(tensor.Scalar(tensor.ToF16(1)))},
		{of("Empty", op.With("dtype", tensor.Int32), vec(2)), one(vec(0, 0))},
		{of("OneHot", op.With("axis", 0), vec(1, -1, 0), num(2), num(7), num(3)), one(shaped(dims{2, 3}, 3, 3, 7, 7, 3, 3))},
		{of("Concat", nil, num(0), vec(0), vec(1, 2)), one(count(3))},
		{of("ConcatOffset", nil, num(-1), vec(2, 3), vec(2, 4), vec(2, 1)), tensors{vec(0, 0), vec(0, 3), vec(0, 7)}},
		{
			of("SplitV", op.With("num_split", 3), count(2, 3), vec(1, 0, -1), num(1)),
			tensors{shaped(dims{2, 1}, 0, 3), count(2, 0), shaped(dims{2, 2}, 1, 2, 4, 5)},
		},
		{of("Slice", nil, count(2, 3), vec(1, 1), vec(1, -1)), one(pair(4, 5))},
		{of("Slice", nil, count(4), vec(1), vec(2)), one(vec(1, 2))},
		{of("StridedSlice", op.With("shrink_axis_mask", 1), count(3, 2), vec(-1), vec(0), vec(1)), one(vec(4, 5))},
		{of("StridedSlice", op.With("end_mask", 1), count(4), vec(-3), vec(0), vec(1)), one(vec(1, 2, 3))},
		{of("TensorStridedSliceUpdate", nil, count(4), vec(3), vec(0), vec(-2), vec(8, 9)), one(vec(0, 9, 2, 8))},
		{of("TensorStridedSliceUpdate", nil, count(4), vec(1), vec(3), vec(1), shaped(dims{1, 1}, 7)), one(vec(0, 7, 7, 3))},
		{of("PadV2", nil, vec(1), pair(1, 2), num(9)), one(vec(9, 1, 9, 9))},
		{of("MirrorPad", symmetric, count(3), pair(3, 1)), one(vec(2, 1, 0, 0, 1, 2, 2))},
		{of("MirrorPadGrad", symmetric, count(7), pair(3, 1)), one(vec(5, 5, 11))},
		{of("MirrorPadGrad", op.With("mode", "REFLECT"), count(6), pair(2, 1)), one(vec(2, 9, 4))},
		{of("ConjugateTranspose", nil, tensor.Of([]complex64{1i, 2}, 1, 2), vec(1, 0)), one(tensor.Of([]complex64{-1i, 2}, 2, 1))},
		{of("Reverse", nil, count(2, 2), tensor.Of([]bool{true, false})), one(shaped(dims{2, 2}, 2, 3, 0, 1))},
		{of("ReverseSequence", op.With("seq_dim", 0, "batch_dim", 1), count(3, 2), vec(2, 3)), one(shaped(dims{3, 2}, 2, 5, 0, 3, 4, 1))},
		{of("Roll", nil, count(4), vec(2, -1), vec(0, -1)), one(vec(3, 0, 1, 2))},
		{of("SpaceToDepth", twos, count(1, 2, 4, 1)), one(shaped(dims{1, 1, 2, 4}, 0, 1, 4, 5, 2, 3, 6, 7))},
		{of("SpaceToBatch", twos, count(1, 2, 3, 1), shaped(dims{2, 2}, 0, 0, 0, 1)), one(shaped(dims{4, 1, 2, 1}, 0, 2, 1, 0, 3, 5, 4, 0))},
		{of("BatchToSpace", twos, count(4, 1, 1, 1), shaped(dims{2, 2}, 0, 0, 1, 0)), one(shaped(dims{1, 2, 1, 1}, 1, 3))},
	})
}

func TestDiagonalAnswers(t *testing.T) {
	square, least := shaped(dims{2, 2}, 1, 2, 3, 4), num(-1)
	checkAnswers(t, []answer{
		{of("Diag", nil, vec(1, 2)), one(shaped(dims{2, 2}, 1, 0, 0, 2))},
		{of("DiagPart", nil, count(2, 1, 2, 1)), one(shaped(dims{2, 1}, 0, 3))},
		{of("MatrixDiag", nil, pair(1, 2)), one(shaped(dims{1, 2, 2}, 1, 0, 0, 2))},
		{of("MatrixDiagV2", nil, vec(1, 2), num(1), num(2), least, num(9)), one(shaped(dims{2, 3}, 9, 1, 9, 9, 9, 2))},
		{of("MatrixDiagV3", nil, square, vec(0, 1), least, least, num(9)), one(shaped(dims{2, 2}, 3, 2, 9, 4))},
		{of("MatrixDiagPart", nil, count(2, 2, 3)), one(shaped(dims{2, 2}, 0, 4, 6, 10))},
		{of("MatrixDiagPartV2", nil, square, vec(-1, 1), num(9)), one(shaped(dims{3, 2}, 2, 9, 1, 4, 3, 9))},
		{of("MatrixDiagPartV3", op.With("align", "LEFT_RIGHT"), square, vec(-1, 1), num(9)), one(shaped(dims{3, 2}, 2, 9, 1, 4, 9, 3))},
		{of("MatrixSetDiag", nil, square, vec(8, 9)), one(shaped(dims{2, 2}, 8, 2, 3, 9))},
		{of("MatrixSetDiagV3", nil, square, vec(9), num(-1)), one(shaped(dims{2, 2}, 1, 2, 9, 4))},
		{of("MatrixBandPart", nil, count(4, 2), num(1), num(0)), one(shaped(dims{4, 2}, 0, 0, 2, 3, 0, 5, 0, 0))},
	})
}

func TestBadLayouts(t *testing.T) {
	checkRefusals(t, map[string]call{
		"dim must be one number":      of("ExpandDims", nil, count(2), vec(0, 1)),
		"must have size 2":            of("Bitcast", op.With("type", tensor.Int64), count(3)),
		"only numbers":                of("Bitcast", op.With("type", tensor.String), count(4)),
		"doesn't broadcast to [3]":    of("BroadcastTo", nil, count(1, 3), vec(3)),
		"don't broadcast together":    of("BroadcastArgs", nil, vec(2), vec(3)),
		"depth must not be":           of("OneHot", nil, vec(0), num(-1), num(1), num(0)),
		"neither -1 nor":              of("OneHot", op.With("axis", -2), vec(0), num(1), num(1), num(0)),
		"must agree on axis 1":        of("ConcatOffset", nil, num(0), vec(2, 3), vec(2, 4)),
		"add up to 4":                 of("SplitV", op.With("num_split", 2), count(5), vec(2, 2), num(0)),
		"except for a single -1":      of("SplitV", op.With("num_split", 2), count(5), vec(-1, -1), num(0)),
		"from index 2 is outside":     of("Slice", nil, count(3), vec64(2), vec64(math.MaxInt64)),
		"doesn't broadcast to [2]":    of("TensorStridedSliceUpdate", nil, count(4), vec(0), vec(2), vec(1), count(3)),
		"constant_values must be":     of("PadV2", nil, count(1), pair(1, 1), count(1)),
		"2 elements to mirror":        of("MirrorPad", op.With("mode", "REFLECT"), count(3), pair(3, 0)),
		"can't be cut":                of("MirrorPadGrad", op.With("mode", "REFLECT"), count(3), pair(2, 2)),
		"seq_lengths[0] is 4":         of("ReverseSequence", op.With("seq_dim", 1), count(1, 3), vec(4)),
		"must be two axes":            of("ReverseSequence", op.With("seq_dim", 0), count(1, 3), vec(1)),
		"vectors of one length":       of("Roll", nil, count(3), vec(1, 1), vec(0)),
		"into blocks of 2":            of("SpaceToDepth", op.With("block_size", 2), count(1, 3, 2, 1)),
		"must be positive":            of("SpaceToBatchND", nil, count(1, 2), vec(0), pair(0, 0)),
		"crops must not be":           of("BatchToSpaceND", nil, count(2, 2), vec(2), pair(-1, 0)),
		"[D1,...,Dk,D1,...,Dk]":       of("DiagPart", nil, count(2, 3)),
		"has no diagonal 2":           of("MatrixDiagPartV3", nil, count(2, 2), num(2), num(0)),
		"lowest and then the highest": of("MatrixDiagPartV3", nil, count(2, 2), vec(1, 0), num(0)),
		"need a matrix of 3 × 3":      of("MatrixDiagV3", nil, count(3), num(0), num(2), num(2), num(0)),
		"must have shape [2]":         of("MatrixSetDiag", nil, count(2, 2), count(3)),
		"num_lower is 3":              of("MatrixBandPart", nil, count(2, 2), num(3), num(0)),
	})
}
