package gemm

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

// Magnitudes is the range of the magnitudes of some pixels. A pixel's is that of its largest
// channel, and NaN is above all others. In Least, a pixel of zeros counts as 1.
type Magnitudes struct{ Least, Greatest float32 }

// NoMagnitudes is the range of no pixels.
func NoMagnitudes() Magnitudes { return Magnitudes{Least: float32(math.Inf(1))} }

// MagnitudesOf measures pixels that have so many channels.
func MagnitudesOf(path simd.Path, pixels []float32, channels int) Magnitudes {
	if len(pixels) == 0 {
		return NoMagnitudes()
	}
	k := call{a: start(pixels), aRow: channels * floatSize, rows: len(pixels) / channels, cols: channels}
	run(path, measurePixels, &k)
	return k.magnitudes
}

// Join returns the range of the pixels of both.
func (m Magnitudes) Join(other Magnitudes) Magnitudes {
	return Magnitudes{min(m.Least, other.Least), max(m.Greatest, other.Greatest)}
}
