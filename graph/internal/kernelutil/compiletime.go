package kernelutil

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
)

// CompileTimeEnv returns the Env of the small kernels that run while a graph is compiled. No task's budget
// applies there, so it has a fixed limit on each allocation, and a kernel that needs more is left for the step.
func CompileTimeEnv() *op.Env {
	const maxBytes = 32 << 20
	limit := func(bytes int, allocate func()) error {
		if bytes > maxBytes {
			return errs.New(codes.ResourceExhausted, "%d bytes are over the limit of %d for a kernel that runs at compile time", bytes, maxBytes)
		}
		allocate()
		return nil
	}
	return &op.Env{Pool: &tensor.Pool{Limit: limit}, Threads: parallel.NewPool(1), Resources: new(op.Resources)}
}
