package signal

import (
	"math"
	"math/bits"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// rootCost is about how many nanoseconds it takes to compute a root of unity.
const rootCost = 32

// fft is the forward transform of complex lines of one length, in O(n log n) whatever that is. For a length
// with a large prime factor it uses Bluestein's algorithm: a convolution, of a length that has none.
type fft[T kernelutil.Float] struct {
	passes stockham[T]
	rows   int // that its lines need room for

	// Bluestein's algorithm only.
	chirp  []pair[T] // exp(-πik²/n)
	filter []pair[T] // the spectrum of the chirp's conjugate, over its length
}

func newFFT[T kernelutil.Float](c *op.Context, length int) fft[T] {
	if radices, ok := factorize(length); ok {
		return fft[T]{passes: newStockham[T](c, length, radices), rows: length}
	}
	return newBluestein[T](c, length)
}

// unitRoot returns exp(-2πik/n), for k from 0 to n-1. It is exact at each quarter turn.
func unitRoot(k, n int) complex128 {
	sin, cos := math.Sincos(math.Pi / 2 * float64(4*k%n) / float64(n))
	return [4]complex128{complex(cos, -sin), complex(-sin, -cos), complex(-cos, sin), complex(sin, cos)}[4*k/n]
}

func tabulate[T kernelutil.Float](c *op.Context, count int, entry func(i int) complex128) []pair[T] {
	table := op.Scratch[pair[T]](c, count)
	for first, end := range c.Chunks(count, rootCost) {
		for i := first; i < end; i++ {
			table[i] = pairOf[T](entry(i))
		}
	}
	return table
}

func newBluestein[T kernelutil.Float](c *op.Context, length int) fft[T] {
	size := 1 << bits.Len(uint(2*length-2))
	for _, eighths := range []int{5, 6} {
		if smaller := size / 8 * eighths; smaller >= 2*length-1 {
			size = smaller
			break
		}
	}
	inner := newFFT[T](c, size)
	chirp := tabulate[T](c, length, func(k int) complex128 { return unitRoot(int(int64(k)*int64(k)%int64(2*length)), 2*length) })
	x, spare := newLines[T](c, size), newLines[T](c, size)
	x.width, spare.width = 1, 1
	for k, z := range chirp {
		c.Poll()
		x.re[k], x.im[k], x.re[(size-k)%size], x.im[(size-k)%size] = z.re, -z.im, z.re, -z.im
	}
	x, _ = inner.forward(c, x, spare)
	return fft[T]{inner.passes, size, chirp, tabulate[T](c, size, func(k int) complex128 {
		return complex(float64(x.re[k])/float64(size), float64(x.im[k])/float64(size))
	})}
}

// forward overwrites both x and spare, and returns them with the one that has the spectrum first.
func (f *fft[T]) forward(c *op.Context, x, spare lines[T]) (spectrum, free lines[T]) {
	if f.chirp == nil {
		return f.passes.forward(c, x, spare)
	}
	x.multiply(c, f.chirp)
	kernelutil.Clear(c, x.re[len(f.chirp)*x.width:f.rows*x.width])
	kernelutil.Clear(c, x.im[len(f.chirp)*x.width:f.rows*x.width])
	x, spare = f.passes.forward(c, x, spare)
	x.multiply(c, f.filter)
	x, spare = f.passes.forward(c, x.swapped(), spare.swapped())
	x.swapped().multiply(c, f.chirp)
	return x.swapped(), spare.swapped()
}

// backward is the inverse of forward, times the length.
func (f *fft[T]) backward(c *op.Context, x, spare lines[T]) (signal, free lines[T]) {
	x, spare = f.forward(c, x.swapped(), spare.swapped())
	return x.swapped(), spare.swapped()
}
