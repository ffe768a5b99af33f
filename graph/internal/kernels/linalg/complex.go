package linalg

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
)

// batchFunc is [gemm.MultiplyBatch] for some type.
type batchFunc[T any] func(c *op.Context, path simd.Path, p gemm.Product[T], count int, starts func(i int) (a, b int)) error

// multiplyComplex multiplies real matrices. A and C are the complex ones as they
// are stored, and each element of B becomes the 2 by 2 matrix that multiplies by it.
func multiplyComplex[T kernelutil.Complex, Part kernelutil.Float](c *op.Context, path simd.Path, p gemm.Product[T], count int, starts func(i int) (a, b int)) error {
	if starts == nil {
		starts = func(int) (a, b int) { return 0, 0 }
	}
	left, right := kernelutil.TempSlice[T](c, kernelutil.Product(count, p.M, p.K)), kernelutil.TempSlice[T](c, kernelutil.Product(count, 2, p.K, p.N))
	if len(left) > 0 && len(right) > 0 {
		err := c.Parallel(count*p.K, 2*(p.M+p.N), func(first, end int) {
			for line := first; line < end; line++ {
				i, k := line/p.K, line%p.K
				a, b := starts(i)
				for row := range p.M {
					left[(i*p.M+row)*p.K+k] = elementOf(p.A, a, row, k)
				}
				for col := range p.N {
					z := complex128(elementOf(p.B, b, k, col))
					right[2*line*p.N+col], right[(2*line+1)*p.N+col] = T(z), T(complex(-imag(z), real(z)))
				}
			}
		})
		if err != nil {
			return err
		}
	}
	parts := func(data []T) []Part {
		return unsafe.Slice((*Part)(unsafe.Pointer(unsafe.SliceData(data))), 2*len(data))
	}
	q := gemm.Product[Part]{
		M: p.M, N: 2 * p.N, K: 2 * p.K, C: parts(p.C), CStride: 2 * p.CStride,
		A: gemm.Matrix[Part]{Data: parts(left), Stride: 2 * p.K}, B: gemm.Matrix[Part]{Data: parts(right), Stride: 2 * p.N},
	}
	if p.Results != nil {
		q.Results = func(i int) int { return 2 * p.Results(i) }
	}
	return gemm.MultiplyBatch(c, path, q, count, func(i int) (a, b int) { return i * q.M * q.K, i * q.K * q.N })
}

func elementOf[T any](m gemm.Matrix[T], start, row, col int) T {
	if m.Transposed {
		row, col = col, row
	}
	return m.Data[start+row*m.Stride+col]
}
