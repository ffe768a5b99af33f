package linalg

import (
	"math"
	"math/cmplx"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func solveOp() op.Op {
	return op.Op{
		Signature: "MatrixSolve(matrix: T, rhs: T) -> (output: T) {adjoint: bool = false}",
		Shape:     inferSolve,
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Float32: realField[float32]().solve, tensor.Float64: realField[float64]().solve,
			tensor.Complex64: complexField[complex64]().solve, tensor.Complex128: complexField[complex128]().solve,
		}),
		Cost: func(inputs []*tensor.Tensor) int {
			return kernelutil.Linear(inputs) * kernelutil.SizeFromEnd(inputs[0].Shape(), 1)
		},
	}
}

// solutionShape returns the shape of x, where a × x = b.
func solutionShape(a, b tensor.PartialShape) (tensor.PartialShape, error) {
	if !a.HasRank || !b.HasRank {
		return b, nil
	}
	if last := len(a.Dims) - 1; last >= 1 {
		_, notSquare := tensor.Ranked(a.Dim(last - 1)).Merge(tensor.Ranked(a.Dim(last)))
		x, unlike := b.Merge(tensor.Ranked(append(a.Dims[:last:last], tensor.Unknown)...))
		if notSquare == nil && unlike == nil {
			return x, nil
		}
	}
	return b, errs.Invalid("matrix must have shape [..., n, n] and rhs [..., n, k], but they have %v and %v", a, b)
}

func inferSolve(in *op.Inference) (err error) {
	in.Outputs[0].Shape, err = solutionShape(in.Inputs[0].Shape, in.Inputs[1].Shape)
	return err
}

// field is what elimination needs of a type of number, beyond arithmetic.
type field[T kernelutil.Float | kernelutil.Complex] struct {
	magnitude func(T) float64
	conjugate func(T) T
}

func realField[T kernelutil.Float]() field[T] {
	return field[T]{func(x T) float64 { return math.Abs(float64(x)) }, func(x T) T { return x }}
}

func complexField[T kernelutil.Complex]() field[T] {
	return field[T]{func(z T) float64 { return cmplx.Abs(complex128(z)) }, func(z T) T { return T(cmplx.Conj(complex128(z))) }}
}

func (f field[T]) solve(node *op.Node) (op.Kernel, error) {
	adjoint := node.Bool("adjoint")
	return func(c *op.Context) error {
		matrices, sides := c.Inputs[0], c.Inputs[1]
		if _, err := solutionShape(tensor.Ranked(matrices.Shape()...), tensor.Ranked(sides.Shape()...)); err != nil {
			return err
		}
		x := op.Output[T](c, 0, sides.Shape())
		if copy(x, tensor.MustData[T](sides)) == 0 {
			return nil
		}
		n, k := kernelutil.SizeFromEnd(sides.Shape(), 2), kernelutil.SizeFromEnd(sides.Shape(), 1)
		a := kernelutil.TempSlice[T](c, n*n)
		for given := tensor.MustData[T](matrices); len(x) > 0; given, x = given[n*n:], x[n*k:] {
			if adjoint {
				for i := range a {
					a[i] = f.conjugate(given[i%n*n+i/n])
				}
			} else {
				copy(a, given)
			}
			if err := f.eliminate(c, a, x, n, k); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// eliminate is Gaussian elimination with partial pivoting. It overwrites a, which
// is n by n, and replaces b, which is n by k, with the solution.
func (f field[T]) eliminate(c *op.Context, a, b []T, n, k int) error {
	for col := range n {
		c.Poll()
		pivot := col
		for row := col + 1; row < n; row++ {
			if f.magnitude(a[row*n+col]) > f.magnitude(a[pivot*n+col]) {
				pivot = row
			}
		}
		if a[pivot*n+col] == 0 {
			return errs.Invalid("a matrix is singular, so its equations have no single solution")
		}
		swap(a[col*n:][:n], a[pivot*n:])
		swap(b[col*k:][:k], b[pivot*k:])
		for row := col + 1; row < n; row++ {
			c.Poll()
			factor := a[row*n+col] / a[col*n+col]
			subtractScaled(a[row*n:][col:n], a[col*n+col:], factor)
			subtractScaled(b[row*k:][:k], b[col*k:], factor)
		}
	}
	for row := n - 1; row >= 0; row-- {
		x := b[row*k:][:k]
		for col := row + 1; col < n; col++ {
			c.Poll()
			subtractScaled(x, b[col*k:], a[row*n+col])
		}
		for i := range x {
			x[i] /= a[row*n+row]
		}
	}
	return nil
}

func swap[T any](x, y []T) {
	for i := range x {
		x[i], y[i] = y[i], x[i]
	}
}

func subtractScaled[T kernelutil.Number](y, x []T, factor T) {
	for i, term := range x[:len(y)] {
		y[i] -= factor * term
	}
}
