package image

import (
	"math"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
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
		Kernel:    kernelutil.ByFloat(recolor(toHSV[float32], hsvPixels), recolor(toHSV[float64], hsvPixels)),
		Cost:      kernelutil.PerElement(2),
	}, {
		Signature: "HSVToRGB(images: T) -> (output: T) {T: type = float32}",
		Shape:     op.SameShape,
		Kernel:    kernelutil.ByFloat(recolor(toRGB[float32], rgbPixels), recolor(toRGB[float64], rgbPixels)),
		Cost:      kernelutil.PerElement(2),
	}}
}

// colorArgs are those of a routine that converts a multiple of colorGroup pixels. It also copies the element after them.
type colorArgs struct {
	out, in unsafe.Pointer
	count   int
}

const colorGroup = 16

// recolor takes a conversion, and the routine that does the same to float32s.
func recolor[T kernelutil.Float](convert func(a, b, c T) (T, T, T), routine int) kernelutil.Factory {
	return kernelutil.Plain(func(c *op.Context) error {
		images, shape := c.Inputs[0], c.Inputs[0].Shape()
		if len(shape) == 0 || shape[len(shape)-1] != 3 {
			return errs.Invalid("images must have 3 channels, but have shape %v", shape)
		}
		in, out := tensor.MustData[T](images), tensor.MustData[T](c.OverwriteInput(0, images.DType(), shape, images))
		return c.Parallel(len(in)/3, 4, func(first, end int) {
			if count := (end - first - 1) / colorGroup * colorGroup; count > 0 && path != simd.Go && images.DType() == tensor.Float32 {
				runColors(path, routine, &colorArgs{unsafe.Pointer(&out[3*first]), unsafe.Pointer(&in[3*first]), count})
				first += count
			}
			for i := 3 * first; i < 3*end; i += 3 {
				out[i], out[i+1], out[i+2] = convert(in[i], in[i+1], in[i+2])
			}
		})
	})
}

// toHSV forgets the channels before a NaN in finding the greatest and least, as TensorFlow does.
func toHSV[T kernelutil.Float](r, g, b T) (hue, saturation, value T) {
	value, least := r, r
	for _, channel := range [...]T{g, b} {
		value, least = either(value > channel, value, channel), either(least < channel, least, channel)
	}
	chroma := value - least
	if value > 0 {
		saturation = chroma / value
	}
	if chroma > 0 {
		switch scale := 1 / chroma * (1.0 / 6); value {
		case r:
			hue = unfused(scale, g-b)
		case g:
			hue = unfused(scale, b-r) + 2.0/6
		default:
			hue = unfused(scale, r-g) + 4.0/6
		}
	}
	if hue < 0 {
		hue++
	}
	return hue, saturation, value
}

func either[T any](isFirst bool, first, second T) T {
	if isFirst {
		return first
	}
	return second
}

func toRGB[T kernelutil.Float](hue, saturation, value T) (r, g, b T) {
	distance := func(from T) T { return T(math.Abs(float64(unfused(6, hue) - from))) }
	shade := func(pure T) T { return (1 - saturation + unfused(saturation, min(max(pure, 0), 1))) * value }
	return shade(distance(3) - 1), shade(2 - distance(2)), shade(2 - distance(4))
}
