package sparse

import (
	"math/bits"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// reorder doesn't check the indices against the shape. It keeps the order of equal ones.
func reorder(c *op.Context) error {
	indices, values := c.Inputs[0], c.Inputs[1]
	if err := checkSparse(indices, values, c.Inputs[2]); err != nil {
		return err
	}
	coordinates, rank, count := tensor.MustData[int64](indices), c.Inputs[2].Size(), values.Size()
	if isSorted(c, coordinates, rank) {
		c.SetOutput(0, indices)
		c.SetOutput(1, values)
		return nil
	}
	order, room := scratch(c, count), scratch(c, count)
	for i := range order {
		c.Poll()
		order[i] = int64(i)
	}
	for axis := rank - 1; axis >= 0; axis-- {
		order, room = sortByAxis(c, order, room, coordinates[axis:], rank)
	}
	sorted, offsets := c.NewOutput(0, tensor.Int64, indices.Shape()).Bytes(), room
	for first, end := range c.Chunks(count, 4*rank) {
		indexed.Gather(sorted[8*rank*first:], indices.Bytes(), order[first:end], 8*rank)
		for to := first; to < end; to++ {
			offsets[order[to]] = int64(to)
		}
	}
	place(c, c.NewOutput(1, values.DType(), values.Shape()), values, offsets)
	return nil
}

func isSorted(c *op.Context, coordinates []int64, rank int) bool {
	for i := rank; i < len(coordinates); i += rank {
		if c.Poll(); slices.Compare(coordinates[i-rank:i], coordinates[i:i+rank]) > 0 {
			return false
		}
	}
	return true
}

// sortByAxis is a radix sort of the numbers of some rows, by keys that are stride apart.
// It returns its two slices, with the one that has the result first.
func sortByAxis(c *op.Context, order, room, keys []int64, stride int) (sorted, free []int64) {
	const widestDigit = 11
	least, greatest := keys[0], keys[0]
	for i := range order {
		c.Poll()
		least, greatest = min(least, keys[i*stride]), max(greatest, keys[i*stride])
	}
	var counts [1 << widestDigit]int
	width := min(bits.Len(uint(len(order)))+2, widestDigit)
	next := counts[:1<<width]
	for shift := 0; uint64(greatest-least)>>shift > 0; shift += width {
		digit := func(row int) int { return int(uint64(keys[row*stride]-least)>>(shift&63)) & (len(next) - 1) }
		clear(next)
		for row := range order {
			c.Poll()
			next[digit(row)]++
		}
		total := 0
		for value, count := range next {
			next[value], total = total, total+count
		}
		for _, row := range order {
			c.Poll()
			at := &next[digit(int(row))]
			room[*at] = row
			*at++
		}
		order, room = room, order
	}
	return order, room
}
