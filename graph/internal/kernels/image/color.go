package image

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func colorOps() []op.Op {
	return []op.Op{{
		Signature: "AdjustContrastv2(images: T, contrast_factor: float32) -> (output: T) {T: type = float32}",
		Shape:     op.SameShape,
		Kernel:    kernelutil.ByType("T", kernelutil.Factories{tensor.Float32: kernelutil.Plain(adjustContrast)}),
		Cost:      kernelutil.PerElement(2),
	}, {
		Signature: "RGBToHSV(images: T) -> (output: T) {T: type = float32}",
		Shape:     op.SameShape,
		Kernel:    kernelutil.ByFloat(recolor(toHSV[float32]), recolor(toHSV[float64])),
		Cost:      kernelutil.PerElement(4),
	}, {
		Signature: "HSVToRGB(images: T) -> (output: T) {T: type = float32}",
		Shape:     op.SameShape,
		Kernel:    kernelutil.ByFloat(recolor(toRGB[float32]), recolor(toRGB[float64])),
		Cost:      kernelutil.PerElement(4),
	}}
}

// adjustContrast scales each pixel's distance from its image's mean, channel by channel.
func adjustContrast(c *op.Context) error {
	images, shape := c.Inputs[0], c.Inputs[0].Shape()
	if len(shape) < 3 {
		return errs.Invalid("images must have a height, a width and channels, but have shape %v", shape)
	}
	factor, err := kernelutil.Scalar[float32](c.Inputs[1], "contrast_factor")
	if err != nil {
		return err
	}
	input, output := tensor.MustData[float32](images), tensor.MustData[float32](c.OverwriteInput(0, tensor.Float32, shape, images))
	if len(input) == 0 {
		return nil
	}
	size, channels := shape[len(shape)-3:].Size(), shape[len(shape)-1]
	return c.Parallel(len(input)/size, 2*size, func(first, end int) {
		for image := first; image < end; image++ {
			in, out := input[image*size:][:size], output[image*size:][:size]
			for channel := range channels {
				sum := 0.0
				for first, end := range c.Chunks(size/channels, 2) {
					sum += stridedSum(in[first*channels+channel:end*channels], channels)
				}
				mean := float32(sum / float64(size/channels))
				for first, end := range c.Chunks(size/channels, 2) {
					stretch(out[first*channels+channel:], in[first*channels+channel:end*channels], channels, mean, factor)
				}
			}
		}
	})
}

func stridedSum(values []float32, stride int) (sum float64) {
	for i := 0; i < len(values); i += stride {
		sum += float64(values[i])
	}
	return sum
}

// stretch scales the distance from a mean of values that are a stride apart.
func stretch(out, in []float32, stride int, mean, factor float32) {
	for i := 0; i < len(in); i += stride {
		out[i] = (in[i]-mean)*factor + mean
	}
}

func recolor[T kernelutil.Float](convert func(a, b, c T) (T, T, T)) kernelutil.Factory {
	return kernelutil.Plain(func(c *op.Context) error {
		images, shape := c.Inputs[0], c.Inputs[0].Shape()
		if len(shape) == 0 || shape[len(shape)-1] != 3 {
			return errs.Invalid("images must have 3 channels, but have shape %v", shape)
		}
		in, out := tensor.MustData[T](images), tensor.MustData[T](c.OverwriteInput(0, images.DType(), shape, images))
		return c.Parallel(len(in)/3, 12, func(first, end int) {
			for i := 3 * first; i < 3*end; i += 3 {
				out[i], out[i+1], out[i+2] = convert(in[i], in[i+1], in[i+2])
			}
		})
	})
}

func toHSV[T kernelutil.Float](r, g, b T) (hue, saturation, value T) {
	value = max(r, g, b)
	chroma := value - min(r, g, b)
	if value > 0 {
		saturation = chroma / value
	}
	switch {
	case chroma == 0:
	case r == value:
		hue = (g - b) / chroma / 6
	case g == value:
		hue = ((b-r)/chroma + 2) / 6
	default:
		hue = ((r-g)/chroma + 4) / 6
	}
	if hue < 0 {
		hue++
	}
	return hue, saturation, value
}

func toRGB[T kernelutil.Float](hue, saturation, value T) (r, g, b T) {
	distance := func(from T) T { return T(math.Abs(float64(6*hue - from))) }
	shade := func(pure T) T { return (1 - saturation + saturation*min(max(pure, 0), 1)) * value }
	return shade(distance(3) - 1), shade(2 - distance(2)), shade(2 - distance(4))
}
