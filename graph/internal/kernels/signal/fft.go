package signal

import (
	"math"
	"math/bits"
	"math/cmplx"

	"github.com/tensortroupe/troupe/graph/op"
)

// About how many nanoseconds it takes to visit a complex number, and to compute a root of unity.
const (
	visitCost = 4
	rootCost  = 32
)

// fft is the forward transform of complex lines of one length, in O(n log n) whatever that is.
// It holds scratch space, so it serves one thread at a time.
type fft interface {
	// forward returns the spectrum of a line, which it overwrites. The result lasts until the next call.
	forward(c *op.Context, line []complex128) []complex128
}

func newFFT(c *op.Context, length int) fft {
	if radices, ok := factorize(length); ok {
		return &stockham{radices, unitRoots(c, length, length), op.Scratch[complex128](c, length)}
	}
	return newBluestein(c, length)
}

// unitRoot returns exp(-2πik/n), for k from 0 to n-1. It is exact at each quarter turn.
func unitRoot(k, n int) complex128 {
	sin, cos := math.Sincos(math.Pi / 2 * float64(4*k%n) / float64(n))
	return [4]complex128{complex(cos, -sin), complex(-sin, -cos), complex(-cos, sin), complex(sin, cos)}[4*k/n]
}

// unitRoots returns the first few of the nth roots of unity.
func unitRoots(c *op.Context, count, n int) []complex128 {
	roots := op.Scratch[complex128](c, count)
	for first, end := range c.Chunks(count, rootCost) {
		for k := first; k < end; k++ {
			roots[k] = unitRoot(k, n)
		}
	}
	return roots
}

func scaled(z complex128, by float64) complex128 { return complex(real(z)*by, imag(z)*by) }

func timesMinusI(z complex128) complex128 { return complex(imag(z), -real(z)) }

// bluestein transforms a length that has a large prime factor, as a convolution of a length that has none.
type bluestein struct {
	inner  fft
	chirp  []complex128 // exp(-πik²/n)
	filter []complex128 // the spectrum of the chirp's conjugate, over its length
	padded []complex128
}

func newBluestein(c *op.Context, length int) *bluestein {
	size := 1 << bits.Len(uint(2*length-2))
	for _, eighths := range []int{5, 6} {
		if smaller := size / 8 * eighths; smaller >= 2*length-1 {
			size = smaller
			break
		}
	}
	b := &bluestein{newFFT(c, size), op.Scratch[complex128](c, length), op.Scratch[complex128](c, size), op.Scratch[complex128](c, size)}
	for first, end := range c.Chunks(length, rootCost) {
		for k := first; k < end; k++ {
			b.chirp[k] = unitRoot(int(int64(k)*int64(k)%int64(2*length)), 2*length)
			b.padded[k], b.padded[(size-k)%size] = cmplx.Conj(b.chirp[k]), cmplx.Conj(b.chirp[k])
		}
	}
	spectrum := b.inner.forward(c, b.padded)
	for first, end := range c.Chunks(size, visitCost) {
		for k := first; k < end; k++ {
			b.filter[k] = scaled(spectrum[k], 1/float64(size))
		}
	}
	return b
}

func (b *bluestein) forward(c *op.Context, line []complex128) []complex128 {
	for first, end := range c.Chunks(len(b.padded), visitCost) {
		clear(b.padded[first:end])
		for k := first; k < min(end, len(line)); k++ {
			b.padded[k] = line[k] * b.chirp[k]
		}
	}
	spectrum := b.inner.forward(c, b.padded)
	for first, end := range c.Chunks(len(b.padded), visitCost) {
		for k := first; k < end; k++ {
			b.padded[k] = cmplx.Conj(spectrum[k] * b.filter[k]) // Between conjugates, a transform is its inverse.
		}
	}
	convolved := b.inner.forward(c, b.padded)
	for first, end := range c.Chunks(len(line), visitCost) {
		for k := first; k < end; k++ {
			line[k] = cmplx.Conj(convolved[k]) * b.chirp[k]
		}
	}
	return line
}
