// Package gemm multiplies matrices, with routines that ./generate writes for each type and instruction set.
//
// C is cut into pieces, which threads take in any order and compute alone:
//
//	for each block of the depth K
//		pack the block of B into panels, a few vectors wide  stays in the L2 or L3 cache
//		for each strip of a few rows of A                    stays in the L1 cache
//			for each panel                                   a tile of C, in registers
//
// The micro-kernel takes strides, so it reads an operand where it lies unless
// packing pays: A nearly always, and B if it is small or meets few rows.
//
// The order in which an element's terms are added depends on the product's sizes
// and layout, but never on the pieces, so any number of threads gives the same bits.
package gemm

//go:generate go run ./generate

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Matrix is an operand, stored by rows that are Stride apart.
type Matrix[T any] struct {
	Data       []T
	Stride     int
	Transposed bool // the operand is the transpose of what is stored
}

// Block is a rectangle of a matrix.
type Block struct{ Row, Rows, Col, Cols int }

// Product is C = A × B, where A is M by K and B is K by N. C must not overlap
// either, and what it holds beforehand matters only to Accumulate.
type Product[T any] struct {
	M, N, K int
	A, B    Matrix[T]
	C       []T
	CStride int
	CGap    int // is left between the results of a batch
	// Results, if set, tells instead where each of those begins.
	Results func(i int) int

	// Accumulate adds the product to what C holds. K must not be 0.
	Accumulate bool

	// Gather, if set, stands for the Data of an A that is stored nowhere, such as a
	// convolution's patches. It writes a block of the matrix as it would be stored,
	// with no gap between rows. Several threads call it at once.
	Gather func(to []T, block Block)

	// Narrow, if set, stands for the Data of a B whose type is narrower. It is widened as it is packed.
	Narrow *tensor.Tensor

	// Epilogue is applied to C, which starts at a row and a column of its result. A batch can't have one.
	Epilogue *Epilogue
	Row, Col int

	// Cache, if set, may keep B packed for later products. B must then be all of Weights.
	Cache   *Cache
	Weights *tensor.Tensor
	// Prepared, if set, is what [Prepare] made of B, and stands for it. In a batch, starts tells where in it each B begins.
	Prepared []T
}

// FewRows is the most rows of A for which a row of C has the bits that it would have alone,
// if neither operand is transposed and B has several columns.
const FewRows = bandRows

// Unread is the attribute of a node whose product nothing reads. Its kernel checks the operands, and may give zeros.
const Unread = "_unread"

// Cost returns the operations that so many multiplications take in a product of some type. It counts as it
// runs in the widest vectors, whichever path it takes, so that folding and placement don't depend on that.
func Cost(dtype tensor.DType, multiplications float64) int {
	switch dtype {
	case tensor.Float32, tensor.Float16, tensor.BFloat16: // Halves are widened.
	case tensor.Float64:
		multiplications *= 2
	default:
		multiplications *= 8
	}
	return kernelutil.BoundedCost(multiplications / float64(tunings[simd.AVX512].speed))
}

// Multiply computes a product on c's threads, with a path that the processor supports.
// It returns [op.ErrAborted] soon after the step is, and panics if a slice is too short.
func Multiply[T Element](c *op.Context, path simd.Path, p Product[T]) error {
	return MultiplyBatch(c, path, p, 1, nil)
}

// MultiplyBatch computes count products like p. Their results follow each other
// in C, and starts tells where the operands of each begin in their Data.
func MultiplyBatch[T Element](c *op.Context, path simd.Path, p Product[T], count int, starts func(i int) (a, b int)) error {
	if count == 0 || p.M == 0 || p.N == 0 {
		return nil
	}
	p.Epilogue.check((p.Row+p.M-1)*p.CStride+p.Col+p.N, p.Col+p.N)
	if p.K == 0 {
		for i := range count {
			clearRows(p.result(i), p.CStride, p.M, p.N)
		}
		all := Block{p.Row, p.M, p.Col, p.N}
		applySteps(p.Epilogue.steps(), p.C, p.CStride, p.Row*p.CStride+p.Col, all)
		p.Epilogue.Finish(all)
		return nil
	}
	if starts == nil && count == 1 && p.isLongSum() {
		return multiplyInParts(c, path, p)
	}
	j := job[T]{Product: p, path: path, count: count, starts: starts, aborted: &c.Aborted}
	return j.perform(c, c.Threads.Threads())
}

// MultiplyAlone is [Multiply] on the calling thread, for the body of a parallel loop. The product must not be empty.
func MultiplyAlone[T Element](c *op.Context, path simd.Path, p Product[T]) error {
	j := job[T]{Product: p, path: path, count: 1, aborted: &c.Aborted}
	return j.perform(c, 1)
}

func (j *job[T]) perform(c *op.Context, threads int) error {
	switch j.plan(c, threads); {
	case j.isBetterTransposed():
		return j.performTransposed(c, threads)
	case j.isBetterPadded():
		return j.performPadded(c)
	}
	return j.performAsPlanned(c)
}

func (j *job[T]) performAsPlanned(c *op.Context) error {
	if j.scratchA+j.scratchB == 0 {
		return j.run(c, nil)
	}
	scratch, err := c.Pool.Get(tensor.DTypeOf[T](), tensor.Shape{j.workers, j.scratchA + j.scratchB})
	if err != nil {
		return err
	}
	defer scratch.Release()
	return j.run(c, tensor.MustData[T](scratch))
}

func clearRows[T any](data []T, stride, rows, cols int) {
	for i := range rows {
		clear(data[i*stride:][:cols])
	}
}

// callFor returns the call that writes a block of a C.
func (p *Product[T]) callFor(c []T, b Block) call {
	size, col := sizeOf[T](), p.Col+b.Col
	return call{
		c: start(c[b.Row*p.CStride+b.Col:]), cRow: p.CStride * size, rows: b.Rows, cols: b.Cols,
		offset: ((p.Row+b.Row)*p.CStride + col) * size, col: col * size, taps: &noShift, tapCount: 1,
	}
}

func (p *Product[T]) result(i int) []T {
	if p.Results != nil {
		return p.C[p.Results(i):]
	}
	return p.C[i*(p.M*p.CStride+p.CGap):]
}
