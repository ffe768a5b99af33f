package gemm

import (
	"math"
	"slices"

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
	least, greatest := magnitudeBits(path, pixels, channels)
	return Magnitudes{math.Float32frombits(least), math.Float32frombits(greatest)}
}

// Join returns the range of the pixels of both.
func (m Magnitudes) Join(other Magnitudes) Magnitudes {
	return Magnitudes{min(m.Least, other.Least), max(m.Greatest, other.Greatest)}
}

// magnitudeBitsGo compares bits, which without the sign are in the order of the numbers.
func magnitudeBitsGo(pixels []float32, channels int) (least, greatest uint32) {
	least = math.MaxUint32
	for pixel := range slices.Chunk(pixels, channels) {
		var largest uint32
		for _, value := range pixel {
			largest = max(largest, math.Float32bits(value)&math.MaxInt32)
		}
		if greatest = max(greatest, largest); largest == 0 {
			largest = math.Float32bits(1)
		}
		least = min(least, largest)
	}
	return least, greatest
}
