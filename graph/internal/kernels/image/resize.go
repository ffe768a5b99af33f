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
		Kernel:    skippingSameSize(ofBytesOrFloats(resize(bilinear[uint8]), resize(bilinear[float32]))), Cost: resizedCost(0, 1, 1, 1, 8),
	}, {
		Signature: "ResizeBicubic" + toFloat + attrs,
		Shape:     resizedShape(1), Kernel: filtered(cubicTaps), Cost: resizedCost(0, 1, 1, 2, 50),
	}, {
		Signature: "ResizeArea" + toFloat + " {align_corners: bool = false}",
		Shape:     resizedShape(1), Kernel: skippingSameSize(filtered(areaTaps)), Cost: areaCost,
	}, {
		Signature: "ResizeNearestNeighbor(images: T, size: int32) -> (resized_images: T)" + attrs,
		Shape:     resizedShape(1),
		Kernel: func(n *op.Node) (op.Kernel, error) {
			if !n.Type("T").IsPlain() {
				return nil, kernelutil.Unsupported("T", n.Type("T"))
			}
			return skippingSameSize(resize(nearest))(n)
		},
		Cost: resizedCost(0, 1, 1, 1, 8),
	}, {
		Signature: "ResizeBilinearGrad(grads: float32, original_image: T) -> (output: T)" + attrs,
		Shape:     originalShape, Kernel: filter(linearTaps).gradient(), Cost: gradientCost(2, 2, 30),
	}, {
		Signature: "ResizeBicubicGrad(grads: float32, original_image: T) -> (output: T)" + attrs,
		Shape:     originalShape, Kernel: filter(cubicTaps).gradient(), Cost: gradientCost(4, 2, 80),
	}, {
		Signature: "ResizeNearestNeighborGrad(grads: T, size: int32) -> (output: T)" + attrs,
		Shape:     resizedShape(1),
		Kernel: skippingSameSize(kernelutil.ByType("T", kernelutil.Factories{
			tensor.Float32: resize(nearestGradient[float32]), tensor.Float64: resize(nearestGradient[float64]),
			tensor.Int8: resize(nearestGradient[int8]), tensor.Uint8: resize(nearestGradient[uint8]), tensor.Int32: resize(nearestGradient[int32]),
		})),
		Cost: resizedCost(0, 1, 2, 2, 30),
	}}
}

// areaCost allows for a tap for each old row and column.
func areaCost(inputs []*tensor.Tensor) int {
	from, _ := batchOf(inputs[0]) // The kernel reports the error.
	return resizedCost(0, 1, 1, 2, 30)(inputs) + kernelutil.BoundedCost(product(6, from.height)+product(6, from.width))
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

// skippingSameSize passes on images that have the size and type already. It is not for
// a filter with taps of no weight, through which a NaN reaches its neighbors in TensorFlow.
func skippingSameSize(factory kernelutil.Factory) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		kernel, err := factory(n)
		return func(c *op.Context) error {
			if from, to, err := resizeBatches(c); err == nil && from == to && c.Inputs[0].DType() == n.OutputTypes[0] {
				c.SetOutput(0, c.Inputs[0])
				return nil
			}
			return kernel(c)
		}, err
	}
}

// resizer fills an output that is not empty.
type resizer func(c *op.Context, r *resizing, out *tensor.Tensor) error

// resize returns the factory of an op on images and a size.
func resize(method resizer) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		s, err := readSampling(n)
		return func(c *op.Context) error {
			r, err := s.resizing(resizeBatches(c))
			if err != nil {
				return err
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
			if output := op.Output[T](c, 0, r.from.shape()); len(output) > 0 {
				return resample(c, f.resampling(c, r).gradient(c), output, tensor.MustData[float32](c.Inputs[0]))
			}
			return nil
		}, err
	}
}
