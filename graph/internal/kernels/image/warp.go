package image

import (
	"math"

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
		Shape:     resizedShape(2), Kernel: transform, Cost: resizedCost(0, 2, 1, 12, 0),
	}, {
		Signature: "ImageProjectiveTransformV3" + inputs + ", fill_value: float32" + results,
		Shape:     resizedShape(2), Kernel: transform, Cost: resizedCost(0, 2, 1, 12, 0),
	}}
}

// mulAdd doesn't round the product, like the fused instruction in TensorFlow's builds for recent processors.
// The last bit decides whether a position is on the image, and which way an integer pixel is truncated.
func mulAdd(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

// fillModes bring a position beyond an image of some length back onto it. CONSTANT leaves it there.
var fillModes = map[string]func(x, length float32) float32{
	"CONSTANT": nil,
	"NEAREST":  clampTo,
	"REFLECT": func(x, length float32) float32 {
		switch x -= 2 * length * trunc(x/(2*length)); {
		case x < -length:
			x += 2 * length
		case x < 0:
			x = -x - 1
		case x >= length:
			x = 2*length - x - 1
		}
		return clampTo(x, length)
	},
	"WRAP": func(x, length float32) float32 {
		switch { // TensorFlow counts the turns by the last position, not by the length.
		case length == 1:
		case x < 0:
			x += length * (trunc(-x/(length-1)) + 1)
		case x > length-1:
			x -= length * trunc(x/(length-1))
		}
		return clampTo(x, length)
	},
}

func clampTo(x, length float32) float32 { return min(max(x, 0), length-1) }
func trunc(x float32) float32           { return float32(math.Trunc(float64(x))) }

// canvas is an image that has one colour all round it.
type canvas[T kernelutil.Real] struct {
	batch
	pixels, outside []T
}

func (v *canvas[T]) at(row, col int) []T {
	if row < 0 || row >= v.height || col < 0 || col >= v.width {
		return v.outside
	}
	return v.pixels[(row*v.width+col)*v.channels:][:v.channels]
}

func (v *canvas[T]) blend(pixel []T, y, x float32) {
	row, col := floor(y), floor(x)
	up, down, left, right := float32(row)+1-y, y-float32(row), float32(col)+1-x, x-float32(col)
	var topLeft, topRight, bottomLeft, bottomRight []T
	if uint(row) < uint(v.height-1) && uint(col) < uint(v.width-1) {
		topLeft = v.pixels[(row*v.width+col)*v.channels:]
		topRight, bottomLeft = topLeft[v.channels:], topLeft[v.line():]
		bottomRight = bottomLeft[v.channels:]
	} else {
		topLeft, topRight, bottomLeft, bottomRight = v.at(row, col), v.at(row, col+1), v.at(row+1, col), v.at(row+1, col+1)
	}
	for i := range pixel {
		above := mulAdd(right, float32(topRight[i]), left*float32(topLeft[i]))
		below := mulAdd(right, float32(bottomRight[i]), left*float32(bottomLeft[i]))
		pixel[i] = T(mulAdd(up, above, down*below))
	}
}

// project takes each new pixel from where a homography sends it.
func project[T kernelutil.Real](n *op.Node) (op.Kernel, error) {
	interpolation := n.Str("interpolation")
	if interpolation != "NEAREST" && interpolation != "BILINEAR" {
		return nil, errs.Invalid("interpolation can't be %q; the choices are NEAREST and BILINEAR", interpolation)
	}
	mapToImage, ok := fillModes[n.Str("fill_mode")]
	if !ok {
		return nil, errs.Invalid("fill_mode can't be %q; the choices are CONSTANT, NEAREST, REFLECT and WRAP", n.Str("fill_mode"))
	}
	blended := interpolation == "BILINEAR"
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
		return to.eachRun(c, 24+4*to.channels, func(image, row, first, end int) {
			t, line := transforms[8*image%len(transforms):], lineOf(output, to, image, row)
			source := canvas[T]{from, input[image*from.height*from.line():], outside}
			xOfRow, yOfRow, depthOfRow := t[1]*float32(row), t[4]*float32(row), t[7]*float32(row)
			for col := first; col < end; col++ {
				pixel, u := line[col*to.channels:][:to.channels], float32(col)
				depth := mulAdd(t[6], u, depthOfRow) + 1
				x, y := (mulAdd(t[0], u, xOfRow)+t[2])/depth, (mulAdd(t[3], u, yOfRow)+t[5])/depth
				if mapToImage != nil {
					x, y = mapToImage(x, float32(from.width)), mapToImage(y, float32(from.height))
				}
				switch {
				case depth == 0:
					copy(pixel, outside)
				case blended:
					source.blend(pixel, y, x)
				default:
					copy(pixel, source.at(round(y), round(x)))
				}
			}
		})
	}, nil
}
