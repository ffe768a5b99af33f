package linalg

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestSolvingEquations(t *testing.T) {
	d := kerneltest.New(t, Ops())
	// The first matrix can't be solved without exchanging rows.
	a, b := tensor.Of([]float32{0, 2, 1, 1, 4, 1, 2, 3}, 2, 2, 2), tensor.Of([]float32{4, 3, 2, -4}, 2, 2, 1)
	d.Gives(tensor.Of([]float32{1, 2, 1, -2}, 2, 2, 1), "MatrixSolve", nil, a, b)
	d.Gives(tensor.Of([]complex128{1, 2 + 1i}, 2, 1), "MatrixSolve", op.With("adjoint", true),
		tensor.Of([]complex128{1, 1i, 0, 1}, 2, 2), tensor.Of([]complex128{1, 2}, 2, 1))
	d.Fails(codes.InvalidArgument, "singular", "MatrixSolve", nil, tensor.Of([]float64{1, 2, 2, 4}, 2, 2), tensor.Of([]float64{1, 1}, 2, 1))
	d.Fails(codes.InvalidArgument, "must have shape", "MatrixSolve", nil, b, b)
	d.Fails(codes.InvalidArgument, "must have shape", "MatrixSolve", nil, a, tensor.Of([]float32{1, 1}, 2, 1))
}
