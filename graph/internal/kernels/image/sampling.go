package image

import (
	"math"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// sampling is how the pixels of a resized image line up with those of the original.
// Positions are float32, as in TensorFlow, whose rounding decides which pixel is nearest.
type sampling struct{ alignCorners, halfPixel bool }

func readSampling(n *op.Node) (sampling, error) {
	s := sampling{n.Bool("align_corners"), n.Bool("half_pixel_centers")}
	if s.alignCorners && s.halfPixel {
		return s, errs.Invalid("align_corners and half_pixel_centers can't both be set")
	}
	return s, nil
}

// axis is a sampling from one length to another.
type axis struct {
	sampling
	from, to int
	scale    float32
}

func (s sampling) along(from, to int) axis {
	if s.alignCorners && to > 1 {
		return axis{s, from, to, float32(from-1) / float32(to-1)}
	}
	return axis{s, from, to, float32(from) / float32(to)}
}

// position returns where a new pixel lies among the old.
func (a axis) position(i int) float32 {
	if a.halfPixel {
		return float32((float32(i)+0.5)*a.scale) - 0.5
	}
	return float32(i) * a.scale
}

func (a axis) clamp(i int) int { return min(max(i, 0), a.from-1) }

func floor(x float32) int { return int(math.Floor(float64(x))) }
func ceil(x float32) int  { return int(math.Ceil(float64(x))) }
func round(x float32) int { return int(math.Round(float64(x))) }

// table returns what f gives for each of n new pixels.
func table[T any](c *op.Context, n int, f func(i int) T) []T {
	entries := op.Scratch[T](c, n)
	for i := range entries {
		c.Poll()
		entries[i] = f(i)
	}
	return entries
}

func (a axis) nearest(i int) int {
	switch {
	case a.halfPixel:
		return a.clamp(floor((float32(i) + 0.5) * a.scale))
	case a.alignCorners:
		return a.clamp(round(a.position(i)))
	}
	return a.clamp(floor(a.position(i)))
}

// blend is a point some fraction of the way from one pixel to the next.
type blend struct {
	low, high int32
	fraction  float32
}

// checkIndexable refuses more pixels than a blend or a tap can number.
func checkIndexable(pixels int) error {
	if pixels > math.MaxInt32 {
		return errs.Invalid("an image's %d pixels are over the limit of %d", pixels, math.MaxInt32)
	}
	return nil
}

func blendAt(position float32, length int) blend {
	low := floor(position)
	return blend{int32(min(max(low, 0), length-1)), int32(min(ceil(position), length-1)), position - float32(low)}
}

func (a axis) pick(i int) blend   { return blend{low: int32(a.nearest(i))} }
func (a axis) linear(i int) blend { return blendAt(a.position(i), a.from) }

// tap is an old pixel's share in a new one.
type tap struct {
	pixel  int32
	weight float32
}

// filter appends the taps of a new pixel to an empty slice.
type filter func(taps []tap, a axis, i int) []tap

// tapTable returns the taps that f appends for each of so many new pixels. They must be at most total in all,
// but f may also return taps that lie elsewhere.
func tapTable(c *op.Context, n, total int, f func(taps []tap, i int) []tap) [][]tap {
	free := op.Scratch[tap](c, total)
	return table(c, n, func(i int) []tap {
		taps := f(free[:0], i)
		if len(taps) > 0 && len(free) > 0 && &taps[0] == &free[0] {
			free = free[len(taps):]
		}
		return taps
	})
}

// taps returns those of every new pixel. A filter gives each at most four, besides the old pixels that it covers.
func (a axis) taps(c *op.Context, f filter) [][]tap {
	return tapTable(c, a.to, 4*a.to+a.from, func(taps []tap, i int) []tap { return f(taps, a, i) })
}

func nearestTaps(taps []tap, a axis, i int) []tap { return append(taps, tap{int32(a.nearest(i)), 1}) }

func linearTaps(taps []tap, a axis, i int) []tap {
	b := a.linear(i)
	return append(taps, tap{b.low, 1 - b.fraction}, tap{b.high, b.fraction})
}

// cubicTaps is Keys's cubic convolution. TensorFlow's two samplings differ in its
// parameter, and in whether a pixel beyond the edge repeats the edge or is left out.
func cubicTaps(taps []tap, a axis, i int) []tap {
	const steps = 1024 // TensorFlow rounds the position, to look the weights up.
	position, sharpness := a.position(i), -0.75
	if a.halfPixel {
		sharpness = -0.5
	}
	base := floor(position)
	fraction := math.RoundToEven(float64(position-float32(base))*steps) / steps
	total := float32(0)
	for k := range 4 {
		pixel, x := base+k-1, math.Abs(float64(k-1)-fraction)
		weight := ((sharpness+2)*x-(sharpness+3))*x*x + 1
		if x > 1 {
			weight = sharpness * (((x-5)*x+8)*x - 4)
		}
		if a.halfPixel && pixel != a.clamp(pixel) {
			weight = 0
		}
		taps = append(taps, tap{int32(a.clamp(pixel)), float32(weight)})
		total += float32(weight)
	}
	for k := range taps {
		taps[k].weight /= total
	}
	return taps
}

// areaTaps weighs each old pixel by how much of it a new one covers.
func areaTaps(taps []tap, a axis, i int) []tap {
	if a.from == 1 { // Aligned corners would leave a single pixel no area.
		return append(taps, tap{0, 1})
	}
	start, end := a.position(i), a.position(i+1)
	for pixel := floor(start); pixel < ceil(end); pixel++ {
		covered := min(end, float32(pixel+1)) - max(start, float32(pixel))
		taps = append(taps, tap{int32(a.clamp(pixel)), covered / a.scale})
	}
	return taps
}
