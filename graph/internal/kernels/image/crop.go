package image

import (
	"cmp"
	"math"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// checkCrops checks that each box is four finite numbers, and is on one of so many images.
func checkCrops(boxes, owners *tensor.Tensor, images int) error {
	if boxes.Size()+owners.Size() > 0 && (owners.Rank() != 1 || !boxes.Shape().Equal(tensor.Shape{owners.Size(), 4})) {
		return errs.Invalid("boxes and box_ind must have shapes [n,4] and [n], but have %v and %v", boxes.Shape(), owners.Shape())
	}
	for _, owner := range tensor.MustData[int32](owners) {
		if owner < 0 || int(owner) >= images {
			return errs.New(codes.OutOfRange, "box_ind holds %d, which is not in [0, %d)", owner, images)
		}
	}
	for _, edge := range tensor.MustData[float32](boxes) {
		if math.IsNaN(float64(edge)) || math.IsInf(float64(edge), 0) {
			return errs.Invalid("boxes must be finite, but hold %v", edge)
		}
	}
	return nil
}

// cropPosition returns where the ith of n samples from start to end, which are
// fractions of a length, lies, and whether that is on the image.
func cropPosition(start, end float32, i, n, length int) (float32, bool) {
	last := float32(length - 1)
	position := 0.5 * (start + end) * last
	if n > 1 {
		position = mulAdd(start, last, float32(i)*((end-start)*last/float32(n-1)))
	}
	return position, position >= 0 && position <= last
}

// cropAxis fills a table with those of its samples that are on the image, which are adjacent. It returns the first's number, and their entries.
func cropAxis(c *op.Context, table []blend, start, end float32, length int, isNearest bool) (first int, inside []blend) {
	inside = table[:0]
	for i := range table {
		c.Poll()
		position, isInside := cropPosition(start, end, i, len(table), length)
		switch {
		case !isInside:
			continue
		case isNearest:
			inside = append(inside, blend{low: int32(round(position))})
		default:
			inside = append(inside, blendAt(position, length))
		}
		first = i + 1 - len(inside)
	}
	return first, inside
}

func cropAndResize(n *op.Node) (op.Kernel, error) {
	if n.Str("method") == "nearest" {
		return ofAnyPixels(crop[float32])(n)
	}
	return ofBytesOrFloats(crop[uint8], crop[float32])(n)
}

func crop[T kernelutil.Real](n *op.Node) (op.Kernel, error) {
	isNearest, outside := n.Str("method") == "nearest", n.Float("extrapolation_value")
	return func(c *op.Context) error {
		from, to, err := resized(c.Inputs[0], c.Inputs[3])
		if err == nil {
			err = cmp.Or(checkCrops(c.Inputs[1], c.Inputs[2], from.count), checkIndexable(from.height), checkIndexable(from.width))
		}
		if err != nil {
			return err
		}
		boxes, owners := tensor.MustData[float32](c.Inputs[1]), tensor.MustData[int32](c.Inputs[2])
		to.count = len(owners)
		out := c.NewOutput(0, tensor.Float32, to.shape())
		if out.Size() == 0 {
			return nil
		}
		output, size, sides := tensor.MustData[float32](out), to.height*to.line(), to.height+to.width
		grids, tables := op.Scratch[grid](c, to.count), op.Scratch[blend](c, to.count*sides)
		if err := share(c, to.count, 8*sides+size/8, func(_, i int) {
			b, g, table := boxes[4*i:], &grids[i], tables[i*sides:][:sides]
			g.image = int(owners[i])
			g.top, g.rows = cropAxis(c, table[:to.height], b[0], b[2], from.height, isNearest)
			g.left, g.cols = cropAxis(c, table[to.height:], b[1], b[3], from.width, isNearest)
			if len(g.rows)+len(g.cols) < sides {
				for first, end := range c.Chunks(size, 1) {
					kernelutil.SetAll(output[i*size:][first:end], outside)
				}
			}
		}); err != nil {
			return err
		}
		gridOf := func(i int) grid { return grids[i] }
		if isNearest {
			return copyNearest(c, out, to, c.Inputs[0], from, gridOf)
		}
		return interpolate(c, output, to, tensor.MustData[T](c.Inputs[0]), from, gridOf)
	}, nil
}
