package flow

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestPrintsGoToTheLog(t *testing.T) {
	var log strings.Builder
	d, x := kerneltest.New(t, Ops()), tensor.Of([]float32{1.5, 2, 3, 4, 5, 6}, 2, 3)
	d.Log = new(zerolog.New(&log))
	d.Gives(x, "Print", op.With("message", "m:"), x, x, tensor.Of([]string{"a", "b"}), tensor.Scalar(true))
	d.Gives(x, "Print", op.With("summarize", -1), x, x, tensor.Of([]int32{}))
	d.Run("PrintV2", op.With("output_stream", "log(warning)", "end", "!\n"), tensor.Scalar("a"))
	d.Fails(codes.InvalidArgument, "scalar", "PrintV2", nil, tensor.Of([]string{"a", "b"}))
	d.Fails(codes.InvalidArgument, "stdout", "PrintV2", op.With("output_stream", "out"), tensor.Scalar("a"))
	expect.Equal(t, "the log", log.String(), `{"level":"info","node":"Print","stream":"stderr","message":"m:[[1.5 2 3]...][a b][1]"}
{"level":"info","node":"Print","stream":"stderr","message":"[[1.5 2 3][4 5 6]][]"}
{"level":"warn","node":"PrintV2","stream":"log(warning)","message":"a!"}
`)

	log.Reset()
	_, kernel, err := d.Prepare("Print", op.With("first_n", 2), x)
	expect.OK(t, err)
	for range 3 {
		expect.OK(t, (&op.Context{Env: d.Env}).Call(kernel, tensors{x}, make(tensors, 1)))
	}
	expect.Equal(t, "the lines from three calls with first_n 2", strings.Count(log.String(), "\n"), 2)
}
