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
		Shape:     resizedShape(1), Kernel: ofBytesOrFloats(scaleAndTranslate[uint8](false), scaleAndTranslate[float32](false)), Cost: scalingCost,
	}, {
		Signature: "ScaleAndTranslateGrad(grads: T, original_image: T, scale: float32, translation: float32) -> (output: T)" + attrs,
		Shape:     originalShape, Kernel: kernelutil.ByType("T", kernelutil.Factories{tensor.Float32: scaleAndTranslate[float32](true)}), Cost: gradientCost(4, 4, 400),
	}}
}

// scalingCost allows for the windows, which widen as the scale falls, whatever the new size is.
func scalingCost(inputs []*tensor.Tensor) int {
	from, to, err := resized(inputs[0], inputs[1])
	scale := tensor.MustData[float32](inputs[2])
	if err != nil || len(scale) != 2 || !(min(scale[0], scale[1]) > 0) {
		return 0
	}
	span := func(scale float32, length int) float64 { return min(6/float64(min(scale, 1)), float64(length)) }
	taps := span(scale[0], from.height)*float64(max(from.width, to.width)) + span(scale[1], from.width)*float64(to.width)
	return resizedCost(0, 1, 2, 1, 400)(inputs) + kernelutil.BoundedCost(taps*product(to.count, to.height, to.channels)/8)
}

// window weighs a pixel by its distance from a point, up to a radius.
type window struct {
	radius   float32
	weight   func(distance float64) float64
	isClosed bool // it has a weight at the radius too
}

var windows = map[string]window{
	"lanczos1": lanczos(1), "lanczos3": lanczos(3), "lanczos5": lanczos(5),
	"keyscubic": cubic(0, 0.5), "mitchellcubic": cubic(1.0/3, 1.0/3),
	"triangle": {1, func(x float64) float64 { return 1 - x }, false},
	"gaussian": {1.5, func(x float64) float64 { return math.Exp(-2 * x * x) }, false},
	"box": {1, func(x float64) float64 {
		if x == 0.5 {
			return 0.5
		}
		return 1 - math.Round(x)
	}, false},
}

func lanczos(radius float64) window {
	return window{float32(radius), func(x float64) float64 {
		if x <= 1e-3 {
			return 1
		}
		angle := math.Pi * float32(x) // At a whole distance the weight is this rounding's error, which has TensorFlow's sign.
		return radius * math.Sin(float64(angle)) * math.Sin(float64(angle/float32(radius))) / float64(angle*angle)
	}, true}
}

// cubic returns the spline that Mitchell and Netravali give these two parameters.
func cubic(b, c float64) window {
	return window{2, func(x float64) float64 {
		if x < 1 {
			return (((12-9*b-6*c)*x+12*b+6*c-18)*x*x + 6 - 2*b) / 6
		}
		return ((((-b-6*c)*x+6*b+30*c)*x-12*b-48*c)*x + 8*b + 24*c) / 6
	}, false}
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

// resampling takes the scale and translation that are the last two inputs.
func (s scaler) resampling(c *op.Context, from, to batch) (r resampling, err error) {
	scale, shift := tensor.MustData[float32](c.Inputs[2]), tensor.MustData[float32](c.Inputs[3])
	if pair := (tensor.Shape{2}); !c.Inputs[2].Shape().Equal(pair) || !c.Inputs[3].Shape().Equal(pair) || !(min(scale[0], scale[1]) > 0) {
		return r, errs.Invalid("scale must be two positive numbers and translation two numbers, but they are %v and %v", c.Inputs[2], c.Inputs[3])
	}
	if err := checkSides(from, to); err != nil {
		return r, err
	}
	return resampling{from, to, s.along(c, from.height, to.height, scale[0], shift[0]), s.along(c, from.width, to.width, scale[1], shift[1])}, nil
}

func (s scaler) along(c *op.Context, from, to int, scale, shift float32) [][]tap {
	step, width := 1/scale, float32(1)
	if s.antialias {
		width = max(step, 1)
	}
	reach := float32(s.radius * width)
	span := int(min(2*math.Ceil(float64(reach))+1, float64(from)))
	// The wider the window, the fewer new pixels have their centres on the image. The others share their taps.
	centres := int(min(float64(from)/float64(step)+2, float64(to)))
	outside := padded(op.Scratch[tap](c, span)[:0], span, from)
	return tapTable(c, to, centres*span, func(taps []tap, i int) []tap {
		centre, total := float32((float32(i)+0.5)*step)-float32(shift*step), float32(0)
		if inside := 0 <= centre && centre <= float32(from); !inside {
			return outside
		}
		last := floor(min(centre+reach-0.5, float32(from-1)))
		for pixel := min(ceil(max(centre-reach-0.5, 0)), from-1); pixel <= last; pixel++ {
			c.Poll()
			t := tap{pixel: int32(pixel)}
			if distance := math.Abs(float64((float32(pixel) + 0.5 - centre) * (1 / width))); distance < float64(s.radius) || s.isClosed && distance == float64(s.radius) {
				t.weight = float32(s.weight(distance))
			}
			taps, total = append(taps, t), total+t.weight
		}
		for k := range taps {
			if taps[k].weight /= total; total == 0 {
				taps[k].weight = 0
			}
		}
		return padded(taps, span, from)
	})
}

// padded extends adjacent taps to a span, or to the end of so many pixels. The new ones have no weight, but pass on a NaN as TensorFlow's do.
func padded(taps []tap, span, length int) []tap {
	first := 0
	if len(taps) > 0 {
		first = int(taps[0].pixel)
	}
	for pixel := first + len(taps); pixel < min(first+span, length); pixel++ {
		taps = append(taps, tap{pixel: int32(pixel)})
	}
	return taps
}

// weighted leaves out the taps that have no weight.
func weighted(c *op.Context, table [][]tap) [][]tap {
	for i, taps := range table {
		c.Poll()
		table[i] = slices.DeleteFunc(taps, func(t tap) bool { return t.weight == 0 })
	}
	return table
}

// scaleAndTranslate returns the factory of the op, or of its gradient.
func scaleAndTranslate[T kernelutil.Real](isGradient bool) kernelutil.Factory {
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
			r, err := s.resampling(c, from, to)
			if err != nil {
				return err
			}
			if isGradient {
				r = resampling{from, to, weighted(c, r.rows), weighted(c, r.cols)}.gradient(c)
				r.rows, r.cols = spans(c, r.rows, to.height), spans(c, r.cols, to.width)
			}
			return resample(c, r, op.Output[float32](c, 0, r.to.shape()), tensor.MustData[T](c.Inputs[0]))
		}, err
	}
}

// spans fills the gaps among each pixel's taps, which are in order, and pads them all to the widest.
func spans(c *op.Context, table [][]tap, length int) [][]tap {
	span, used := 0, 0
	for _, own := range table {
		if len(own) > 0 {
			span, used = max(span, int(own[len(own)-1].pixel-own[0].pixel)+1), used+1
		}
	}
	unused := padded(op.Scratch[tap](c, span)[:0], span, length)
	return tapTable(c, len(table), used*span, func(taps []tap, i int) []tap {
		own := table[i]
		if len(own) == 0 {
			return unused
		}
		taps = padded(append(taps, own[0]), span, length)
		for _, t := range own {
			taps[t.pixel-own[0].pixel] = t
		}
		return taps
	})
}
