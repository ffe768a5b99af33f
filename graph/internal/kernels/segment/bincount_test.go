package segment_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernels/segment"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestCountingRaggedRows(t *testing.T) {
	d, splits, values := kerneltest.New(t, segment.Ops()), tensor.Of([]int64{0, 2, 2, 5}), i32(1, 1, 0, 9, 1)
	weights, none := tensor.Of([]float32{1, 2, 4, 8, 16}), tensor.Of([]float32{})
	d.Gives(tensor.Of([]float32{0, 3, 0, 0, 4, 16}, 3, 2), "RaggedBincount", nil, splits, values, scalar(2), weights)
	d.Gives(tensor.Of([]float32{0, 1, 0, 0, 1, 1}, 3, 2), "RaggedBincount", op.With("binary_output", true), splits, values, scalar(2), none)
	d.Fails(codes.InvalidArgument, "must ascend", "RaggedBincount", nil, splits, i32(1), scalar(2), none)
}

func TestThreadsCountEveryValue(t *testing.T) {
	const bins = 50
	d, values, want := kerneltest.New(t, segment.Ops()), make([]int32, 100_003), make([]int32, bins)
	for i := range values {
		if values[i] = int32(i % 61); values[i] < bins {
			want[values[i]]++
		}
	}
	d.Gives(tensor.Of(want), "Bincount", nil, tensor.Of(values), scalar(bins), i32())
	values[90_000] = -1
	d.Fails(codes.InvalidArgument, "element 90000 is -1", "Bincount", nil, tensor.Of(values), scalar(bins), i32())
}
