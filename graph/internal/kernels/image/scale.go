package image

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func scaleOps() []op.Op {
	const attrs = " {kernel_type: string = lanczos3, antialias: bool = true}"
	return []op.Op{{
		Signature: "ScaleAndTranslate(images: T, size: int32, scale: float32, translation: float32) -> (resized_images: float32)" + attrs,
		Shape:     resizedShape(1), Kernel: ofAnyPixels(scaleAndTranslate(false)), Cost: resizedCost(0, 1, 8, 16, 400),
	}, {
		Signature: "ScaleAndTranslateGrad(grads: T, original_image: T, scale: float32, translation: float32) -> (output: T)" + attrs,
		Shape:     originalShape, Kernel: kernelutil.ByType("T", kernelutil.Factories{tensor.Float32: scaleAndTranslate(true)}), Cost: gradientCost(32, 8, 400),
	}}
}

// window weighs a pixel by its distance from a point, up to a radius.
type window struct {
	radius float32
	weight func(distance float64) float64
}

var windows = map[string]window{
	"lanczos1": lanczos(1), "lanczos3": lanczos(3), "lanczos5": lanczos(5),
	"keyscubic": cubic(0, 0.5), "mitchellcubic": cubic(1.0/3, 1.0/3),
	"triangle": {1, func(x float64) float64 { return 1 - x }},
	"gaussian": {1.5, func(x float64) float64 { return math.Exp(-2 * x * x) }},
	"box": {1, func(x float64) float64 {
		if x == 0.5 {
			return 0.5
		}
		return 1 - math.Round(x)
	}},
}

func lanczos(radius float64) window {
	return window{float32(radius), func(x float64) float64 {
		if x <= 1e-3 {
			return 1
		}
		x *= math.Pi
		return radius * math.Sin(x) * math.Sin(x/radius) / (x * x)
	}}
}

// cubic returns the spline that Mitchell and Netravali give these two parameters.
func cubic(b, c float64) window {
	return window{2, func(x float64) float64 {
		if x < 1 {
			return (((12-9*b-6*c)*x+12*b+6*c-18)*x*x + 6 - 2*b) / 6
		}
		return ((((-b-6*c)*x+6*b+30*c)*x-12*b-48*c)*x + 8*b + 24*c) / 6
	}}
}

// scaler samples images through a window. To antialias, it widens the window as much as the image shrinks.
type scaler struct {
	window
	antialias bool
}

func readScaler(n *op.Node) (scaler, error) {
	name := n.Str("kernel_type")
	w, ok := windows[strings.ToLower(name)]
	if !ok {
		return scaler{}, errs.Invalid("kernel_type is %q, which is not one of %q", name, slices.Sorted(maps.Keys(windows)))
	}
	return scaler{w, n.Bool("antialias")}, nil
}

// taps returns those of each new row and column, for the scale and translation that are the last two inputs.
func (s scaler) taps(c *op.Context, from, to batch) (rows, cols [][]tap, err error) {
	scale, shift := tensor.MustData[float32](c.Inputs[2]), tensor.MustData[float32](c.Inputs[3])
	if pair := (tensor.Shape{2}); !c.Inputs[2].Shape().Equal(pair) || !c.Inputs[3].Shape().Equal(pair) || !(min(scale[0], scale[1]) > 0) {
		return nil, nil, errs.Invalid("scale must be two positive numbers and translation two numbers, but they are %v and %v", c.Inputs[2], c.Inputs[3])
	}
	if err := checkSides(from, to); err != nil {
		return nil, nil, err
	}
	return s.along(c, from.height, to.height, scale[0], shift[0]), s.along(c, from.width, to.width, scale[1], shift[1]), nil
}

func (s scaler) along(c *op.Context, from, to int, scale, shift float32) [][]tap {
	step, width := 1/scale, float32(1)
	if s.antialias {
		width = max(step, 1)
	}
	// The wider the window, the fewer new pixels have their centres on the image.
	centres, each := min(float64(from)/float64(step)+2, float64(to)), min(2*float64(s.radius*width)+1, float64(from))
	return tapTable(c, to, int(centres*each), func(taps []tap, i int) []tap {
		centre, reach, total := float32((float32(i)+0.5)*step)-float32(shift*step), float32(s.radius*width), float32(0)
		if inside := 0 <= centre && centre <= float32(from); !inside {
			return nil
		}
		last := floor(min(centre+reach-0.5, float32(from-1)))
		for pixel := ceil(max(centre-reach-0.5, 0)); pixel <= last; pixel++ {
			c.Poll()
			if distance := math.Abs(float64((float32(pixel) + 0.5 - centre) * (1 / width))); distance < float64(s.radius) {
				weight := float32(s.weight(distance))
				taps, total = append(taps, tap{pixel, weight}), total+weight
			}
		}
		if total == 0 {
			return nil
		}
		for k := range taps {
			taps[k].weight /= total
		}
		return taps
	})
}

// scaleAndTranslate returns the factory of the op, or of its gradient, which has the same taps in reverse.
func scaleAndTranslate(isGradient bool) kernelutil.Factory {
	batches := resizeBatches
	if isGradient {
		batches = gradientBatches
	}
	return func(n *op.Node) (op.Kernel, error) {
		s, err := readScaler(n)
		return func(c *op.Context) error {
			from, to, err := batches(c)
			if err != nil {
				return err
			}
			rows, cols, err := s.taps(c, from, to)
			if err != nil {
				return err
			}
			if isGradient {
				return resample(c, to, from, reversed(c, rows, from.height), reversed(c, cols, from.width))
			}
			return resample(c, from, to, rows, cols)
		}, err
	}
}

// reversed returns, for each of so many old pixels, its shares in the new ones.
func reversed(c *op.Context, taps [][]tap, length int) [][]tap {
	counts, total := op.Scratch[int](c, length), 0
	for _, own := range taps {
		c.Poll()
		for _, t := range own {
			counts[t.pixel]++
		}
		total += len(own)
	}
	shares := tapTable(c, length, total, func(free []tap, pixel int) []tap { return free[:counts[pixel]] })
	for i, own := range slices.Backward(taps) {
		c.Poll()
		for _, t := range own {
			counts[t.pixel]--
			shares[t.pixel][counts[t.pixel]] = tap{i, t.weight}
		}
	}
	return shares
}

// resample makes the output of the first input. Windows can be wide, so it blends rows first and columns after.
func resample(c *op.Context, from, to batch, rows, cols [][]tap) error {
	input, output, n := tensor.MustData[float32](c.Inputs[0]), op.Output[float32](c, 0, to.shape()), to.channels
	if len(output) == 0 {
		return nil
	}
	return c.Parallel(to.count*to.height, 8*(from.line()+to.line()), func(first, end int) {
		blended := op.Scratch[float32](c, from.line())
		for i := first; i < end; i++ {
			image, row := i/to.height, i%to.height
			clear(blended)
			for _, y := range rows[row] {
				c.Poll()
				addScaled(blended, lineOf(input, from, image, y.pixel), y.weight)
			}
			line := lineOf(output, to, image, row)
			clear(line)
			for first, end := range c.Chunks(to.width, 8*n*(1+from.width/to.width)) {
				addTaps(line[first*n:], blended, cols[first:end], n, 1)
			}
		}
	})
}
