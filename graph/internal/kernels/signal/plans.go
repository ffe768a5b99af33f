package signal

import (
	"math/bits"
	"sync"

	"gonum.org/v1/gonum/dsp/fourier"
)

// plan is the tables and the room for transforms of one length, on one thread.
type plan struct {
	length    int
	ofReal    *fourier.FFT
	ofComplex *fourier.CmplxFFT
	samples   []float64
	line      []complex128
}

// plans keeps a node's plans between calls, since making one takes longer than a transform.
type plans struct{ free sync.Pool }

// get returns a plan, which the caller puts back.
func (p *plans) get(length int, isReal bool) *plan {
	if kept, ok := p.free.Get().(*plan); ok && kept.length == length {
		return kept
	}
	if isReal {
		return &plan{length: length, ofReal: fourier.NewFFT(length), samples: make([]float64, length), line: make([]complex128, length/2+1)}
	}
	return &plan{length: length, ofComplex: fourier.NewCmplxFFT(length), line: make([]complex128, length)}
}

func (p *plans) put(used *plan) { p.free.Put(used) }

// transformCost is about how many nanoseconds one transform takes.
func transformCost(length int) int { return 2 * length * bits.Len(uint(length)) }
