package gemm

import (
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Some planned jobs go faster as another product, which adds the same terms in the same order.

const (
	maxTransposedRows = 64
	minRecopied       = 4       // times that the pieces would copy A
	maxPadded         = 8 << 20 // elements of A
)

func (j *job[T]) isSingle() bool {
	return j.count == 1 && j.starts == nil && j.Gather == nil && j.Narrow == nil
}

// isBetterTransposed reports whether transposing all of B, to pack it, is more work than transposing A and C.
// That is so for the gradient of a dense layer's input, if the batch is small and fills whole vectors.
func (j *job[T]) isBetterTransposed() bool {
	return j.isSingle() && j.B.Transposed && !j.A.Transposed && j.Prepared == nil && j.Epilogue == nil && !j.Accumulate &&
		j.M%cacheLine == 0 && j.M <= maxTransposedRows && min(j.N, j.K) >= 4*j.M
}

// performTransposed computes the transpose of C, and transposes that.
func (j *job[T]) performTransposed(c *op.Context, threads int) error {
	scratch, err := c.Pool.Get(tensor.DTypeOf[T](), tensor.Shape{j.N, j.M})
	if err != nil {
		return err
	}
	defer scratch.Release()
	transposed := job[T]{path: j.path, count: 1, aborted: j.aborted, Product: Product[T]{
		M: j.N, N: j.M, K: j.K, C: tensor.MustData[T](scratch), CStride: j.M,
		A: Matrix[T]{Data: j.B.Data, Stride: j.B.Stride},
		B: Matrix[T]{Data: j.A.Data, Stride: j.A.Stride, Transposed: true},
	}}
	if err := transposed.perform(c, threads); err != nil {
		return err
	}
	vector.Transpose(j.C, j.CStride, transposed.C, j.M, j.N, j.M)
	return nil
}

// isBetterPadded reports whether one copy of A would spare the pieces many of their own.
func (j *job[T]) isBetterPadded() bool {
	return j.isSingle() && j.M >= tallRows && j.across >= minRecopied && j.M*j.K <= maxPadded && j.rowsCollide()
}

// performPadded multiplies a copy of A whose rows don't collide.
func (j *job[T]) performPadded(c *op.Context) error {
	stride := roundUp(j.K, 2*cacheLine) + cacheLine
	scratch, err := c.Pool.Get(tensor.DTypeOf[T](), tensor.Shape{j.M, stride})
	if err != nil {
		return err
	}
	defer scratch.Release()
	from, to, rows, cols := j.A, tensor.MustData[T](scratch), j.M, j.K
	const share = 64 // rows
	c.Threads.For(ceilDiv(rows, share), func(_, i int) {
		row := i * share
		vector.CopyRows(to[row*stride:], stride, from.Data[row*from.Stride:], from.Stride, min(share, rows-row), cols)
	})
	j.A, j.scratchA = Matrix[T]{Data: to, Stride: stride}, 0
	return j.performAsPlanned(c)
}
