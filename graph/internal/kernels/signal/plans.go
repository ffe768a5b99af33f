package signal

import (
	"math/bits"
	"math/cmplx"
	"sync"

	"github.com/tensortroupe/troupe/graph/op"
)

// plan is the tables and the scratch space for transforms of one length, on one thread.
type plan struct {
	fft
	length int
	line   []complex128

	// Real signals only. One of even length is transformed as half as many complex numbers.
	samples []float64
	roots   []complex128 // nil if the length is odd
	bins    []complex128 // a spectrogram's
}

// plans keeps a node's plans between calls, since making one takes longer than a transform.
type plans struct{ free sync.Pool }

// get returns a plan, which the caller puts back.
func (p *plans) get(c *op.Context, length int, isReal bool) *plan {
	if kept, ok := p.free.Get().(*plan); ok && kept.length == length {
		return kept
	}
	made, size := &plan{length: length}, length
	if isReal {
		made.samples = op.Scratch[float64](c, length)
	}
	if isReal && length%2 == 0 {
		size /= 2
		made.roots = unitRoots(c, size, length)
	}
	made.line, made.fft = op.Scratch[complex128](c, size), newFFT(c, size)
	return made
}

func (p *plans) put(used *plan) { p.free.Put(used) }

// transformCost is about how many nanoseconds one transform takes.
func transformCost(length int) int {
	cost, rest := 2*length*bits.Len(uint(length)), length>>bits.TrailingZeros(uint(length))
	for _, radix := range [...]int{3, 5} {
		for rest > 1 && rest%radix == 0 {
			rest /= radix
		}
	}
	if rest > 1 { // Larger radices are slower, and so is Bluestein's algorithm.
		return 4 * cost
	}
	return cost
}

// fromSamples sets the length/2+1 bins of the spectrum of p.samples.
func (p *plan) fromSamples(c *op.Context, bins []complex128) {
	size, paired := len(p.line), p.roots != nil
	for first, end := range c.Chunks(size, visitCost) {
		for i := first; i < end; i++ {
			if paired {
				p.line[i] = complex(p.samples[2*i], p.samples[2*i+1])
			} else {
				p.line[i] = complex(p.samples[i], 0)
			}
		}
	}
	z := p.forward(c, p.line)
	if !paired {
		convert(c, bins, z)
		bins[0] = complex(real(z[0]), 0)
		return
	}
	bins[0], bins[size] = complex(real(z[0])+imag(z[0]), 0), complex(real(z[0])-imag(z[0]), 0)
	for first, end := range c.Chunks(size, visitCost) {
		for k := max(first, 1); k < end; k++ {
			mirror := cmplx.Conj(z[size-k])
			bins[k] = scaled(z[k]+mirror+timesMinusI(z[k]-mirror)*p.roots[k], 0.5)
		}
	}
}

// toSamples is the inverse of fromSamples, times the length. It ignores the imaginary parts that a real signal can't have.
func (p *plan) toSamples(c *op.Context, bins []complex128) {
	size, paired := len(p.line), p.roots != nil
	// The line gets the spectrum's conjugate, so that the forward transform inverts it.
	for first, end := range c.Chunks(size, visitCost) {
		for k := first; k < end; k++ {
			switch {
			case paired:
				own, mirror := cmplx.Conj(bins[k]), bins[size-k]
				p.line[k] = own + mirror + timesMinusI(own-mirror)*p.roots[k]
			case k < len(bins):
				p.line[k] = cmplx.Conj(bins[k])
			default:
				p.line[k] = bins[size-k]
			}
		}
	}
	if p.line[0] = complex(real(bins[0]), 0); paired {
		p.line[0] = complex(real(bins[0])+real(bins[size]), real(bins[size])-real(bins[0]))
	}
	z := p.forward(c, p.line)
	for first, end := range c.Chunks(size, visitCost) {
		for i := first; i < end; i++ {
			if paired {
				p.samples[2*i], p.samples[2*i+1] = real(z[i]), -imag(z[i])
			} else {
				p.samples[i] = real(z[i])
			}
		}
	}
}
