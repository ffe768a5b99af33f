package signal

import (
	"math"
	"math/bits"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// rootCost is about how many nanoseconds it takes to compute a root of unity.
const rootCost = 32

// fft is the forward transform of complex lines of one length, in O(n log n) whatever that is. Threads may share it.
type fft[T kernelutil.Float] interface {
	// forward overwrites both x and spare, and returns them with the one that has the spectrum first.
	forward(c *op.Context, x, spare lines[T]) (spectrum, free lines[T])
}

// newFFT also returns how many rows the transform needs room for.
func newFFT[T kernelutil.Float](c *op.Context, length int) (_ fft[T], rows int) {
	if radices, ok := factorize(length); ok {
		return newStockham[T](c, length, radices), length
	}
	b := newBluestein[T](c, length)
	return b, len(b.filter)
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

// bluestein transforms a length that has a large prime factor, as a convolution of a length that has none.
type bluestein[T kernelutil.Float] struct {
	inner  fft[T]
	chirp  []pair[T] // exp(-πik²/n)
	filter []pair[T] // the spectrum of the chirp's conjugate, over its length
}

func newBluestein[T kernelutil.Float](c *op.Context, length int) *bluestein[T] {
	size := 1 << bits.Len(uint(2*length-2))
	for _, eighths := range []int{5, 6} {
		if smaller := size / 8 * eighths; smaller >= 2*length-1 {
			size = smaller
			break
		}
	}
	inner, _ := newFFT[T](c, size)
	chirp := tabulate[T](c, length, func(k int) complex128 { return unitRoot(int(int64(k)*int64(k)%int64(2*length)), 2*length) })
	x, spare := newLines[T](c, size), newLines[T](c, size)
	x.width, spare.width = 1, 1
	for k, z := range chirp {
		c.Poll()
		x.re[k], x.im[k], x.re[(size-k)%size], x.im[(size-k)%size] = z.re, -z.im, z.re, -z.im
	}
	x, _ = inner.forward(c, x, spare)
	return &bluestein[T]{inner, chirp, tabulate[T](c, size, func(k int) complex128 {
		return complex(float64(x.re[k])/float64(size), float64(x.im[k])/float64(size))
	})}
}

func (b *bluestein[T]) forward(c *op.Context, x, spare lines[T]) (spectrum, free lines[T]) {
	x.multiply(c, b.chirp)
	kernelutil.Clear(c, x.re[len(b.chirp)*x.width:len(b.filter)*x.width])
	kernelutil.Clear(c, x.im[len(b.chirp)*x.width:len(b.filter)*x.width])
	x, spare = b.inner.forward(c, x, spare)
	x.multiply(c, b.filter)
	x, spare = backward(c, b.inner, x, spare)
	x.multiply(c, b.chirp)
	return x, spare
}

// backward is the inverse of a transform, times the length.
func backward[T kernelutil.Float](c *op.Context, f fft[T], x, spare lines[T]) (signal, free lines[T]) {
	x, spare = f.forward(c, x.swapped(), spare.swapped())
	return x.swapped(), spare.swapped()
}
