package sparse

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func crossing(out tensor.DType, sparse []tensor.DType, dense ...tensor.DType) op.Attrs {
	return op.With("N", len(sparse), "sparse_types", sparse, "dense_types", dense, "out_type", out, "internal_type", out,
		"hashed_output", out == tensor.Int64, "num_buckets", 1000, "hash_key", 5)
}

func TestCrossingFeatures(t *testing.T) {
	d, joined := kerneltest.New(t, Ops()), crossing(tensor.String, []tensor.DType{tensor.String}, tensor.Int64)
	check(t, d.Run("SparseCross", joined, pairs(1, 0, 1, 1), letters("ab"), vec(2, 2), pairs(1, 2, 3, 4)),
		pairs(1, 0, 1, 1, 1, 2, 1, 3), tensor.Of([]string{"a_X_3", "a_X_4", "b_X_3", "b_X_4"}), vec(2, 4))
	check(t, d.Run("SparseCrossV2", op.With("N", 0, "sparse_types", []tensor.DType{}, "dense_types", []tensor.DType{tensor.String, tensor.String}),
		rows(1, "a"), rows(1, "b"), tensor.Scalar("+")), pairs(0, 0), tensor.Of([]string{"a+b"}), vec(1, 1))
	// The hashes are TensorFlow's.
	check(t, d.Run("SparseCross", crossing(tensor.Int64, nil, tensor.String, tensor.Int64), rows(2, "a", "b"), rows[int64](1, 7)),
		pairs(0, 0, 0, 1), vec(799, 367), vec(1, 2))
	d.Fails(codes.InvalidArgument, "has 1 examples", "SparseCross", joined, pairs(1, 0), letters("a"), vec(2, 2), pairs(1, 2))
	d.Fails(codes.InvalidArgument, "must be a matrix", "SparseCross", joined, pairs(1, 0), letters("a"), vec(-2, 2), pairs(1, 2))
}
