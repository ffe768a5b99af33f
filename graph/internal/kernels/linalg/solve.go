package linalg

import (
	"cmp"
	"math"
	"math/cmplx"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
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
	// These are [gemm.Multiply] and [gemm.MultiplyAlone], if they serve the type.
	multiply, multiplyAlone func(*op.Context, simd.Path, gemm.Product[T]) error
}

func realField[T kernelutil.Float]() field[T] {
	return field[T]{func(x T) float64 { return math.Abs(float64(x)) }, func(x T) T { return x }, gemm.Multiply[T], gemm.MultiplyAlone[T]}
}

func complexField[T kernelutil.Complex]() field[T] {
	return field[T]{magnitude: func(z T) float64 { return cmplx.Abs(complex128(z)) }, conjugate: func(z T) T { return T(cmplx.Conj(complex128(z))) }}
}

func (f field[T]) solve(node *op.Node) (op.Kernel, error) {
	adjoint := node.Bool("adjoint")
	path, err := simd.Chosen()
	return func(c *op.Context) error {
		matrices, sides := c.Inputs[0], c.Inputs[1]
		if _, err := solutionShape(tensor.Ranked(matrices.Shape()...), tensor.Ranked(sides.Shape()...)); err != nil {
			return err
		}
		a, b, x := tensor.MustData[T](matrices), tensor.MustData[T](sides), op.Output[T](c, 0, sides.Shape())
		if len(x) == 0 {
			return nil
		}
		n, k := kernelutil.SizeFromEnd(sides.Shape(), 2), kernelutil.SizeFromEnd(sides.Shape(), 1)
		count, size := len(x)/(n*k), n*(n+k)
		chunk := max(op.ChunkCost/(size*(n+8)), 1)
		chunks := (count + chunk - 1) / chunk
		const apart = 32 // Threads don't share lines of the cache.
		room := kernelutil.TempSlice[T](c, min(c.Threads.Threads(), chunks)*(size+apart))
		failures := op.Scratch[error](c, chunks)
		solveChunk := func(worker, i int) {
			s := system[T]{field: f, c: c, path: path, data: room[worker*(size+apart):][:size], n: n, width: n + k}
			if chunks > 1 {
				s.multiply = f.multiplyAlone
			}
			for j := i * chunk; j < min((i+1)*chunk, count) && failures[i] == nil; j++ {
				s.load(a[j*n*n:], b[j*n*k:], adjoint)
				failures[i] = s.solve(x[j*n*k:])
			}
		}
		if chunks == 1 { // Its products can then have the threads.
			solveChunk(0, 0)
		} else if err := c.Each(chunks, solveChunk); err != nil {
			return err
		}
		return cmp.Or(failures...)
	}, err
}
