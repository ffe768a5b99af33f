package image

import (
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func warpOps() []op.Op {
	const (
		inputs  = "(images: dtype, transforms: float32, output_shape: int32"
		results = ") -> (transformed_images: dtype) {interpolation: string, fill_mode: string = CONSTANT}"
	)
	transform := kernelutil.ByType("dtype", kernelutil.Factories{
		tensor.Float32: project[float32], tensor.Float64: project[float64],
		tensor.Uint8: project[uint8], tensor.Int32: project[int32], tensor.Int64: project[int64],
	})
	return []op.Op{{
		Signature: "CropAndResize(image: T, boxes: float32, box_ind: int32, crop_size: int32) -> (crops: float32) " +
			"{method: bilinear|nearest = bilinear, extrapolation_value: float = 0}",
		Shape: func(in *op.Inference) error {
			if err := resizedShape(3)(in); err != nil {
				return err
			}
			in.Outputs[0].Shape.Dims[0] = tensor.Unknown
			if count := in.Inputs[2].Shape; len(count.Dims) == 1 {
				in.Outputs[0].Shape.Dims[0] = count.Dims[0]
			}
			return nil
		},
		Kernel: cropAndResize, Cost: resizedCost(1, 3, 1, 2, 0),
	}, {
		Signature: "ImageProjectiveTransformV2" + inputs + results,
		Shape:     resizedShape(2), Kernel: transform, Cost: resizedCost(0, 2, 1, 3, 0),
	}, {
		Signature: "ImageProjectiveTransformV3" + inputs + ", fill_value: float32" + results,
		Shape:     resizedShape(2), Kernel: transform, Cost: resizedCost(0, 2, 1, 3, 0),
	}}
}

// mulAdd doesn't round the product, like the fused instruction in TensorFlow's builds for recent processors.
// The last bit decides whether a position is on the image, and which way an integer pixel is truncated.
func mulAdd(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

// fillModes say how a position beyond the image comes back onto it, in the order that the routine has them.
var fillModes = []string{"CONSTANT", "NEAREST", "REFLECT", "WRAP"}

const warpRun = 128

// warpArgs are those of the routines on a run of a new row's pixels. The first finds their sources, and another blends those.
type warpArgs struct {
	transform               [8]float32
	height, width, channels int
	fillMode, isBlended     int
	row, first, count       int
	out, image, outside     unsafe.Pointer

	// The old pixels around each position, or -1 if off the image. Without blending, the first is the nearest.
	topLeft, topRight, bottomLeft, bottomRight [warpRun]int32
	up, down, left, right                      [warpRun]float32 // their weights
}

// warp makes a run's pixels from an image that has one colour all round it.
func warp[T kernelutil.Real](a *warpArgs, out, image, outside []T) {
	runWarp(path, locateSources, a)
	a.out, a.image, a.outside = unsafe.Pointer(&out[0]), unsafe.Pointer(&image[0]), unsafe.Pointer(&outside[0])
	n := a.channels
	at := func(pixel int32) []T {
		if pixel < 0 {
			return outside
		}
		return image[int(pixel)*n:][:n]
	}
	switch dtype := tensor.DTypeOf[T](); {
	case a.isBlended == 0:
		for i, pixel := range a.topLeft[:a.count] {
			copy(out[i*n:], at(pixel))
		}
	case dtype == tensor.Float32:
		runWarp(path, blendFloatSources, a)
	case dtype == tensor.Uint8:
		runWarp(path, blendByteSources, a)
	default:
		for i := range a.count {
			topLeft, topRight, bottomLeft, bottomRight := at(a.topLeft[i]), at(a.topRight[i]), at(a.bottomLeft[i]), at(a.bottomRight[i])
			for k := range n {
				above := mulAdd(a.right[i], float32(topRight[k]), a.left[i]*float32(topLeft[k]))
				below := mulAdd(a.right[i], float32(bottomRight[k]), a.left[i]*float32(bottomLeft[k]))
				out[i*n+k] = T(mulAdd(a.up[i], above, a.down[i]*below))
			}
		}
	}
}

// project takes each new pixel from where a homography sends it.
func project[T kernelutil.Real](n *op.Node) (op.Kernel, error) {
	interpolation := n.Str("interpolation")
	isBlended, fillMode := slices.Index([]string{"NEAREST", "BILINEAR"}, interpolation), slices.Index(fillModes, n.Str("fill_mode"))
	if isBlended < 0 {
		return nil, errs.Invalid("interpolation can't be %q; the choices are NEAREST and BILINEAR", interpolation)
	}
	if fillMode < 0 {
		return nil, errs.Invalid("fill_mode can't be %q; the choices are CONSTANT, NEAREST, REFLECT and WRAP", n.Str("fill_mode"))
	}
	return func(c *op.Context) error {
		from, to, err := resized(c.Inputs[0], c.Inputs[2])
		if err != nil {
			return err
		}
		if shape := c.Inputs[1].Shape(); len(shape) != 2 || shape[0] != 1 && shape[0] != from.count || shape[1] != 8 {
			return errs.Invalid("transforms must have shape [1,8] or [%d,8], but has %v", from.count, shape)
		}
		var background float32
		if len(c.Inputs) > 3 {
			if background, err = kernelutil.Scalar[float32](c.Inputs[3], "fill_value"); err != nil {
				return err
			}
		}
		input, transforms, output := tensor.MustData[T](c.Inputs[0]), tensor.MustData[float32](c.Inputs[1]), op.Output[T](c, 0, to.shape())
		if len(output) == 0 {
			return nil
		}
		outside := op.Scratch[T](c, to.channels)
		kernelutil.SetAll(outside, T(background))
		if err := checkIndexable(from.height * from.width); err != nil {
			return err
		}
		args := newBuffers[warpArgs](c, 1)
		run := min(max(op.ChunkCost/to.channels, 1), warpRun, to.width)
		runs := ceilDiv(to.width, run)
		return share(c, to.count*to.height*runs, run*(6+to.channels), func(worker, i int) {
			a, image := &args.of(worker)[0], i/runs/to.height
			a.height, a.width, a.channels, a.fillMode, a.isBlended = from.height, from.width, from.channels, fillMode, isBlended
			a.transform, a.row, a.first = [8]float32(transforms[8*image%len(transforms):]), i/runs%to.height, i%runs*run
			a.count = min(run, to.width-a.first)
			warp(a, lineOf(output, to, image, a.row)[a.first*to.channels:], input[image*from.height*from.line():], outside)
		})
	}, nil
}
