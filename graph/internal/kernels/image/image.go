// Package image holds the ops that decode, resize, warp and recolour images, and that choose among detected boxes.
package image

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	return slices.Concat(resizeOps(), scaleOps(), warpOps(), boxOps(), colorOps(), decodeOps(), encodeOps())
}

// batch is the shape of some images.
type batch struct{ count, height, width, channels int }

func (b batch) shape() tensor.Shape { return tensor.Shape{b.count, b.height, b.width, b.channels} }

// line is the number of elements in a row of an image.
func (b batch) line() int { return b.width * b.channels }

// eachRun calls body, in parallel, on runs of the batch's pixels that each lie within a row. Cost is that of a pixel.
// A row may be far too long to pass between two polls.
func (b batch) eachRun(c *op.Context, cost int, body func(image, row, first, end int)) error {
	return c.Parallel(b.count*b.height*b.width, cost, func(from, to int) {
		for line, first := from/b.width, from%b.width; line*b.width < to; line, first = line+1, 0 {
			body(line/b.height, line%b.height, first, min(to-line*b.width, b.width))
		}
	})
}

// share calls body for each i below n, on several threads if that is worth it. Cost is that of a call.
// Calls that overlap have different workers.
func share(c *op.Context, n, cost int, body func(worker, i int)) error {
	chunk := max(op.ChunkCost/max(cost, 1), 1)
	return c.Each(ceilDiv(n, chunk), func(worker, part int) {
		for i := part * chunk; i < min(part*chunk+chunk, n); i++ {
			body(worker, i)
		}
	})
}

// buffers are a scratch slice for each worker, which is made at its first use.
type buffers[T any] struct {
	c    *op.Context
	size int
	made [][]T
}

func newBuffers[T any](c *op.Context, size int) buffers[T] {
	return buffers[T]{c, size, make([][]T, c.Threads.Threads())}
}

func (b buffers[T]) of(worker int) []T {
	if b.made[worker] == nil {
		b.made[worker] = op.Scratch[T](b.c, b.size)
	}
	return b.made[worker]
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// batchOf returns the shape of an input that holds images, which must have pixels.
func batchOf(t *tensor.Tensor) (batch, error) {
	s := t.Shape()
	if len(s) != 4 || s[1] == 0 || s[2] == 0 {
		return batch{}, errs.Invalid("images must have shape [batch, height, width, channels] and at least one pixel, but have %v", s)
	}
	return batch{s[0], s[1], s[2], s[3]}, nil
}

// resized returns the shape of an input's images, and that with the height and width that another input gives.
func resized(images, size *tensor.Tensor) (from, to batch, err error) {
	if from, err = batchOf(images); err != nil {
		return from, to, err
	}
	sides := tensor.MustData[int32](size)
	if size.Rank() != 1 || len(sides) != 2 || sides[0] <= 0 || sides[1] <= 0 {
		return from, to, errs.Invalid("the new size must be a positive height and width, but is %v", size)
	}
	return from, batch{from.count, int(sides[0]), int(sides[1]), from.channels}, nil
}

// resizedShape is the shape function of an op that gives images the size in an input.
func resizedShape(sizeAt int) op.ShapeFunc {
	return func(in *op.Inference) error {
		images, err := in.InputOfRank(0, 4)
		if err != nil {
			return err
		}
		size, err := in.Inputs[sizeAt].AsShape().Merge(tensor.OfRank(2))
		in.Outputs[0].Shape = tensor.Ranked(images.Dim(0), size.Dim(0), size.Dim(1), images.Dim(3))
		return err
	}
}

// resizedCost is the cost of such an op, which makes an image for each row of the input at countAt.
// The others are the nanoseconds for an element of the inputs and of the output, and for a new row or column.
func resizedCost(countAt, sizeAt, read, written, side int) kernelutil.CostFunc {
	return func(inputs []*tensor.Tensor) int {
		_, to, err := resized(inputs[0], inputs[sizeAt])
		if err != nil {
			return 0
		}
		count := max(tensor.Ranked(inputs[countAt].Shape()...).Dim(0), 0)
		return read*kernelutil.Linear(inputs) + kernelutil.BoundedCost(product(count, to.height, to.width, to.channels+1, written)) + side*(to.height+to.width)
	}
}

// product multiplies sizes that an input or a file only declares, and so may overflow an int.
func product(factors ...int) float64 {
	p := 1.0
	for _, factor := range factors {
		p *= float64(factor)
	}
	return p
}

// ofAnyPixels serves images of every real type with a kernel that reads float32 ones.
func ofAnyPixels(factory kernelutil.Factory) kernelutil.Factory {
	return kernelutil.ByType("T", kernelutil.Factories{
		tensor.Float32: factory, tensor.Float64: converted[float64](factory),
		tensor.Int8: converted[int8](factory), tensor.Int16: converted[int16](factory),
		tensor.Int32: converted[int32](factory), tensor.Int64: converted[int64](factory),
		tensor.Uint8: converted[uint8](factory), tensor.Uint16: converted[uint16](factory),
	})
}

// ofBytesOrFloats is [ofAnyPixels] with a kernel for uint8 too, which spares a photograph the conversion.
func ofBytesOrFloats(bytes, floats kernelutil.Factory) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		if n.Type("T") == tensor.Uint8 {
			return bytes(n)
		}
		return ofAnyPixels(floats)(n)
	}
}

func converted[T kernelutil.Real](factory kernelutil.Factory) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		kernel, err := factory(n)
		return func(c *op.Context) error {
			inputs := slices.Clone(c.Inputs)
			inputs[0] = c.Temp(tensor.Float32, inputs[0].Shape())
			if err := convert(c, tensor.MustData[float32](inputs[0]), tensor.MustData[T](c.Inputs[0]), 1); err != nil {
				return err
			}
			c.Inputs = inputs
			return kernel(c)
		}, err
	}
}

// convert changes the type of some values, and then scales them.
func convert[To, From kernelutil.Real](c *op.Context, to []To, from []From, scale To) error {
	cast, times := vector.FindCast(tensor.DTypeOf[From](), tensor.DTypeOf[To]()), vector.Find("Mul", tensor.DTypeOf[To]())
	return c.Parallel(len(from), 1, func(first, end int) {
		part := to[first:end]
		if cast != nil && times != nil {
			if vector.Unary(cast, part, from[first:end]); scale != 1 {
				vector.Binary(times, part, part, []To{scale})
			}
			return
		}
		for i, value := range from[first:end] {
			part[i] = To(value) * scale
		}
	})
}
