package image

import (
	"math"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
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
	count, width := len(input)/size, min(max(runLength/channels, 1)*channels, size)
	means, totals := kernelutil.TempSlice[float32](c, count*width), newBuffers[float64](c, width)
	if err := share(c, count, size/4, func(worker, i int) {
		repeatMeans(c, means[i*width:][:width], totals.of(worker), input[i*size:][:size], channels)
	}); err != nil {
		return err
	}
	runs, factors := ceilDiv(size, width), []float32{factor}
	subtract, multiply, add := vector.Find("Sub", tensor.Float32), vector.Find("Mul", tensor.Float32), vector.Find("Add", tensor.Float32)
	return share(c, count*runs, width/2, func(_, i int) {
		image, first := i/runs, i%runs*width
		out, mean := output[image*size:][first:min(first+width, size)], means[image*width:][:width]
		vector.Binary(subtract, out, input[image*size+first:][:len(out)], mean)
		vector.Binary(multiply, out, out, factors)
		vector.Binary(add, out, out, mean)
	})
}

// runLength is about how many elements are adjusted at once. A run is whole pixels, so that vectors need not know of channels.
const runLength = 768

// repeatMeans fills a run with an image's mean pixel.
func repeatMeans(c *op.Context, means []float32, totals []float64, image []float32, channels int) {
	sum, width := vector.FindReduction("Sum", tensor.Float32), len(means)
	for first, end := range c.Chunks(len(image)/width, width/4) {
		sum.Columns(vector.Matrix(totals, 0, 1, width), vector.Matrix(image[first*width:], width, end-first, width), end-first, width, first > 0)
	}
	for i, value := range image[len(image)/width*width:] {
		totals[i] += float64(value)
	}
	for i := width - 1; i >= channels; i-- {
		totals[i-channels] += totals[i]
	}
	for i, total := range totals[:channels] {
		means[i] = float32(total / float64(len(image)/channels))
	}
	for done := channels; done < width; done *= 2 {
		copy(means[done:], means[:done])
	}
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

// toHSV passes over a NaN in finding the greatest and least channels, as TensorFlow does.
// Here and in toRGB, a conversion keeps Go from fusing a product with a sum.
func toHSV[T kernelutil.Float](r, g, b T) (hue, saturation, value T) {
	value, least := T(math.Inf(-1)), T(math.Inf(1))
	for _, channel := range [...]T{r, g, b} {
		if channel > value {
			value = channel
		}
		if channel < least {
			least = channel
		}
	}
	chroma := value - least
	if value > 0 {
		saturation = chroma / value
	}
	switch scale := 1 / chroma * (1.0 / 6); {
	case !(chroma > 0):
	case r == value:
		hue = T(scale * (g - b))
	case g == value:
		hue = T(scale*(b-r)) + 2.0/6
	default:
		hue = T(scale*(r-g)) + 4.0/6
	}
	if hue < 0 {
		hue++
	}
	return hue, saturation, value
}

func toRGB[T kernelutil.Float](hue, saturation, value T) (r, g, b T) {
	distance := func(from T) T { return T(math.Abs(float64(T(6*hue) - from))) }
	shade := func(pure T) T { return (1 - saturation + T(saturation*min(max(pure, 0), 1))) * value }
	return shade(distance(3) - 1), shade(2 - distance(2)), shade(2 - distance(4))
}
