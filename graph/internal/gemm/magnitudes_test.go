package gemm

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

func TestMagnitudesSeeEveryChannelAndNoOther(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, _ *rand.Rand) {
		for _, channels := range []int{3, 32, 33, 63, 64, 100} {
			for channel := range channels {
				guarded := make([]float32, 3*channels+2)
				guarded[0], guarded[len(guarded)-1] = 1e9, 1e9
				pixels := guarded[1 : len(guarded)-1]
				pixels[channel], pixels[2*channels+channel] = -7, 3
				if got := MagnitudesOf(path, pixels, channels); got != (Magnitudes{1, 7}) {
					t.Fatalf("channel %d of %d: got %v round a pixel of zeros", channel, channels, got)
				}
				pixels[channels+channel] = float32(math.NaN())
				if got := MagnitudesOf(path, pixels, channels); got.Least != 3 || !math.IsNaN(float64(got.Greatest)) {
					t.Fatalf("channel %d of %d: got %v round a NaN", channel, channels, got)
				}
			}
		}
	})
}
