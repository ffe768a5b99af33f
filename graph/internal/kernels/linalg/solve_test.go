package linalg

import (
	"math/rand/v2"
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

func TestASolutionSatisfiesItsEquations(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2))
	normal := func(shape ...int) *tensor.Tensor {
		values := make([]float64, tensor.Shape(shape).Size())
		for i := range values {
			values[i] = random.NormFloat64()
		}
		return tensor.Of(values, shape...)
	}
	for _, size := range [][3]int{{3000, 3, 2}, {2, 16, 1}, {1, 17, 1}, {9, 45, 7}, {1, 131, 1}, {1, 150, 70}, {1, 20, 900}} {
		for _, adjoint := range []bool{false, true} {
			a, b := normal(size[0], size[1], size[1]), normal(size[:]...)
			x := d.Run("MatrixSolve", op.With("adjoint", adjoint), a, b)[0]
			kerneltest.Near(t, d.Run("BatchMatMul", op.With("adj_x", adjoint), a, x)[0], b, 1e-7)
		}
	}
	singular := normal(40, 30, 30)
	clear(tensor.MustData[float64](singular)[39*900+60:][:30])
	d.Fails(codes.InvalidArgument, "singular", "MatrixSolve", nil, singular, normal(40, 30, 1))
}
