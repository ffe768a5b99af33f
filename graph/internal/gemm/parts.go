package gemm

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	smallResult  = 4 << 10
	minPartDepth = 2048
	maxParts     = 16
)

// isLongSum reports whether C is too small to share out, and K long enough to be, as in a filter's gradient.
func (p *Product[T]) isLongSum() bool {
	return p.A.Transposed && p.M*p.N <= smallResult && p.K >= 2*minPartDepth && p.Epilogue == nil && p.Prepared == nil && p.Narrow == nil && !p.Accumulate
}

// multiplyInParts gives each thread some of the depth. The parts depend only on K, and are added in order.
func multiplyInParts[T Element](c *op.Context, path simd.Path, p Product[T]) error {
	parts, size := min(p.K/minPartDepth, maxParts), p.M*p.N
	scratch, err := c.Pool.Get(tensor.DTypeOf[T](), tensor.Shape{parts, size})
	if err != nil {
		return err
	}
	defer scratch.Release()
	sums, failures := tensor.MustData[T](scratch), make([]error, parts)
	c.Threads.For(parts, func(_, i int) {
		part := p.terms(i*p.K/parts, (i+1)*p.K/parts)
		part.C, part.CStride = sums[i*size:], p.N
		failures[i] = MultiplyAlone(c, path, part)
	})
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	for part := 1; part < parts; part++ {
		for i, sum := range sums[part*size:][:size] {
			sums[i] += sum
		}
	}
	vector.CopyRows(p.C, p.CStride, sums, p.N, p.M, p.N)
	return nil
}

// terms returns the product of a transposed A's columns from first to end-1, and those rows of B.
func (p Product[T]) terms(first, end int) Product[T] {
	p.K, p.B.Data, p.Cache = end-first, p.B.Data[p.B.index(first, 0):], nil
	if gather := p.Gather; gather != nil {
		p.Gather = func(to []T, block Block) {
			block.Row += first
			gather(to, block)
		}
	} else {
		p.A.Data = p.A.Data[p.A.index(0, first):]
	}
	return p
}
