package image

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// maxSide is the longest side whose pixels a float32 can number. It also bounds the tables of a resize.
const maxSide = 1 << 24

func resizeOps() []op.Op {
	const (
		attrs   = " {align_corners: bool = false, half_pixel_centers: bool = false}"
		toFloat = "(images: T, size: int32) -> (resized_images: float32)"
	)
	return []op.Op{{
		Signature: "ResizeBilinear" + toFloat + attrs,
		Shape:     resizedShape(1),
		Kernel: func(n *op.Node) (op.Kernel, error) {
			if n.Type("T") == tensor.Uint8 { // A photograph is large, and most of it is never read.
				return resize(bilinear[uint8])(n)
			}
			return ofAnyPixels(resize(bilinear[float32]))(n)
		},
		Cost: resizedCost(0, 1, 1, 2, 8),
	}, {
		Signature: "ResizeBicubic" + toFloat + attrs,
		Shape:     resizedShape(1), Kernel: ofAnyPixels(resize(filter(cubicTaps).apply)), Cost: resizedCost(0, 1, 1, 24, 50),
	}, {
		Signature: "ResizeArea" + toFloat + " {align_corners: bool = false}",
		Shape:     resizedShape(1), Kernel: ofAnyPixels(resize(filter(areaTaps).apply)), Cost: resizedCost(0, 1, 4, 8, 30),
	}, {
		Signature: "ResizeNearestNeighbor(images: T, size: int32) -> (resized_images: T)" + attrs,
		Shape:     resizedShape(1),
		Kernel: func(n *op.Node) (op.Kernel, error) {
			if !n.Type("T").IsPlain() {
				return nil, kernelutil.Unsupported("T", n.Type("T"))
			}
			return resize(nearest)(n)
		},
		Cost: resizedCost(0, 1, 1, 1, 8),
	}, {
		Signature: "ResizeBilinearGrad(grads: float32, original_image: T) -> (output: T)" + attrs,
		Shape:     originalShape, Kernel: filter(linearTaps).gradient(), Cost: gradientCost(8, 1, 10),
	}, {
		Signature: "ResizeBicubicGrad(grads: float32, original_image: T) -> (output: T)" + attrs,
		Shape:     originalShape, Kernel: filter(cubicTaps).gradient(), Cost: gradientCost(24, 1, 50),
	}, {
		Signature: "ResizeNearestNeighborGrad(grads: T, size: int32) -> (output: T)" + attrs,
		Shape:     resizedShape(1),
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Float32: resize(nearestGradient[float32]), tensor.Float64: resize(nearestGradient[float64]),
			tensor.Int8: resize(nearestGradient[int8]), tensor.Uint8: resize(nearestGradient[uint8]), tensor.Int32: resize(nearestGradient[int32]),
		}),
		Cost: resizedCost(0, 1, 8, 1, 8),
	}}
}

// resizing is the shapes of some images before and after, and the two axes between them.
type resizing struct {
	from, to   batch
	rows, cols axis
}

func checkSides(from, to batch) error {
	if side := max(from.height, from.width, to.height, to.width); side > maxSide {
		return errs.Invalid("an image's side of %d is over the limit of %d", side, maxSide)
	}
	return nil
}

// resizing takes the results of [resizeBatches] or [gradientBatches].
func (s sampling) resizing(from, to batch, err error) (*resizing, error) {
	return &resizing{from, to, s.along(from.height, to.height), s.along(from.width, to.width)}, cmp.Or(err, checkSides(from, to))
}

// resizeBatches returns the shapes before and after, for an op whose first inputs are images and a size.
func resizeBatches(c *op.Context) (from, to batch, err error) {
	if from, to, err = resized(c.Inputs[0], c.Inputs[1]); err == nil && from.channels == 0 {
		err = errs.Invalid("images of shape %v have no channels", from.shape())
	}
	return from, to, err
}

// resize returns the factory of an op on images and a size. Its method fills an output that is not empty.
func resize(method func(c *op.Context, r *resizing, out *tensor.Tensor) error) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		s, err := readSampling(n)
		return func(c *op.Context) error {
			r, err := s.resizing(resizeBatches(c))
			if err != nil {
				return err
			}
			if r.from == r.to && c.Inputs[0].DType() == n.OutputTypes[0] {
				c.SetOutput(0, c.Inputs[0])
				return nil
			}
			if out := c.NewOutput(0, n.OutputTypes[0], r.to.shape()); out.Size() > 0 {
				return method(c, r, out)
			}
			return nil
		}, err
	}
}

// lineOf returns a row of an image in a batch.
func lineOf[T any](data []T, b batch, image, row int) []T {
	return data[(image*b.height+row)*b.line():][:b.line()]
}

// nearest copies pixels as bytes, and so serves every plain type.
func nearest(c *op.Context, r *resizing, out *tensor.Tensor) error {
	from, to := r.from, r.to
	pixel := from.channels * out.DType().Size()
	from.channels, to.channels = pixel, pixel
	input, output, cols := c.Inputs[0].Bytes(), out.Bytes(), table(c, to.width, r.cols.nearest)
	return to.eachRun(c, 4+pixel/8, func(image, row, first, end int) {
		source, run := lineOf(input, from, image, r.rows.nearest(row)), lineOf(output, to, image, row)[first*pixel:]
		for x, col := range cols[first:end] {
			copy(run[x*pixel:], source[col*pixel:][:pixel])
		}
	})
}

func bilinear[T kernelutil.Real](c *op.Context, r *resizing, out *tensor.Tensor) error {
	input, output, cols, n := tensor.MustData[T](c.Inputs[0]), tensor.MustData[float32](out), table(c, r.to.width, r.cols.linear), r.to.channels
	return r.to.eachRun(c, 2*n, func(image, row, first, end int) {
		y, run := r.rows.linear(row), lineOf(output, r.to, image, row)[first*n:]
		top, bottom := lineOf(input, r.from, image, y.low), lineOf(input, r.from, image, y.high)
		for col, x := range cols[first:end] {
			blendPixel(run[col*n:][:n], top, bottom, x, y.fraction)
		}
	})
}

// blendPixel interpolates along two rows, and then between them.
func blendPixel[T kernelutil.Real](pixel []float32, top, bottom []T, x blend, down float32) {
	n := len(pixel)
	topLeft, topRight, bottomLeft, bottomRight := top[x.low*n:][:n], top[x.high*n:][:n], bottom[x.low*n:][:n], bottom[x.high*n:][:n]
	for i := range pixel {
		above := float32(topLeft[i]) + (float32(topRight[i])-float32(topLeft[i]))*x.fraction
		below := float32(bottomLeft[i]) + (float32(bottomRight[i])-float32(bottomLeft[i]))*x.fraction
		pixel[i] = above + (below-above)*down
	}
}

func addScaled[To, From kernelutil.Real](sums []To, terms []From, weight float32) {
	for i, term := range terms[:len(sums)] {
		sums[i] += To(term) * To(weight)
	}
}

// addTaps adds to each pixel of a line, of n channels, its taps in another.
func addTaps(line, source []float32, cols [][]tap, n int, weight float32) {
	for col, taps := range cols {
		pixel := line[col*n:][:n]
		if n == 3 { // The usual sums stay in registers.
			r, g, b := pixel[0], pixel[1], pixel[2]
			for _, x := range taps {
				from, share := source[3*x.pixel:][:3], x.weight*weight
				r, g, b = r+from[0]*share, g+from[1]*share, b+from[2]*share
			}
			pixel[0], pixel[1], pixel[2] = r, g, b
			continue
		}
		for _, x := range taps {
			addScaled(pixel, source[x.pixel*n:], x.weight*weight)
		}
	}
}

// spreadTaps adds each pixel of a line, of n channels, to its taps in another.
func spreadTaps[To, From kernelutil.Real](target []To, line []From, cols [][]tap, n int, weight float32) {
	for col, taps := range cols {
		pixel := line[col*n:][:n]
		for _, x := range taps {
			addScaled(target[x.pixel*n:][:n], pixel, x.weight*weight)
		}
	}
}

// apply makes each new pixel the weighted sum of its taps.
func (f filter) apply(c *op.Context, r *resizing, out *tensor.Tensor) error {
	input, output, n := tensor.MustData[float32](c.Inputs[0]), tensor.MustData[float32](out), r.to.channels
	rows, cols := r.rows.taps(c, f), r.cols.taps(c, f)
	return r.to.eachRun(c, 4*n*len(rows[0])*len(cols[0]), func(image, row, first, end int) {
		run := lineOf(output, r.to, image, row)[first*n : end*n]
		clear(run)
		for _, y := range rows[row] {
			c.Poll()
			addTaps(run, lineOf(input, r.from, image, y.pixel), cols[first:end], n, y.weight)
		}
	})
}

// spread is the gradient of [filter.apply]. Taps overlap, so threads share the work by whole images.
func spread[To, From kernelutil.Real](c *op.Context, f filter, r *resizing, output []To, gradient []From) error {
	if clear(output); len(output) == 0 || len(gradient) == 0 {
		return nil
	}
	rows, cols, n := r.rows.taps(c, f), r.cols.taps(c, f), r.to.channels
	return c.Parallel(r.to.count, 4*r.to.height*r.to.line(), func(first, end int) {
		for i := first * r.to.height; i < end*r.to.height; i++ {
			image, row := i/r.to.height, i%r.to.height
			line := lineOf(gradient, r.to, image, row)
			for _, y := range rows[row] {
				for first, end := range c.Chunks(len(cols), 8*n) {
					spreadTaps(lineOf(output, r.from, image, y.pixel), line[first*n:], cols[first:end], n, y.weight)
				}
			}
		}
	})
}

func nearestGradient[T kernelutil.Real](c *op.Context, back *resizing, out *tensor.Tensor) error {
	r, err := back.rows.resizing(back.to, back.from, nil)
	if err != nil {
		return err
	}
	return spread(c, nearestTaps, r, tensor.MustData[T](out), tensor.MustData[T](c.Inputs[0]))
}

// originalShape is the shape function of a gradient whose second input is the original images.
func originalShape(in *op.Inference) (err error) {
	in.Outputs[0].Shape, err = in.InputOfRank(1, 4)
	return err
}

// gradientCost is the cost of such an op, from the nanoseconds for an element of each input, and for a row or column of the first.
func gradientCost(resized, original, side int) kernelutil.CostFunc {
	return func(inputs []*tensor.Tensor) int {
		to, _ := batchOf(inputs[0]) // The kernel reports the error.
		return resized*inputs[0].Size() + original*inputs[1].Size() + kernelutil.BoundedCost(product(side, to.height)+product(side, to.width))
	}
}

// gradientBatches returns, for such an op, the shapes of the original images and of the resized ones.
func gradientBatches(c *op.Context) (from, to batch, err error) {
	if to, err = batchOf(c.Inputs[0]); err != nil {
		return from, to, err
	}
	if from, err = batchOf(c.Inputs[1]); err == nil && (from.count != to.count || from.channels != to.channels) {
		err = errs.Invalid("grads of shape %v can't come from resizing images of shape %v", to.shape(), from.shape())
	}
	return from, to, err
}

func (f filter) gradient() kernelutil.Factory {
	return kernelutil.ByFloat(filterGradient[float32](f), filterGradient[float64](f))
}

func filterGradient[T kernelutil.Float](f filter) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		s, err := readSampling(n)
		return func(c *op.Context) error {
			r, err := s.resizing(gradientBatches(c))
			if err != nil {
				return err
			}
			return spread(c, f, r, op.Output[T](c, 0, r.from.shape()), tensor.MustData[float32](c.Inputs[0]))
		}, err
	}
}
