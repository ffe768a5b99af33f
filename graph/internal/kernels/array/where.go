package array

import (
	"encoding/binary"
	"math/bits"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const wordBits = 64

// where lists the coordinates of the elements that are not zero. Mark gives a bit for each of up to a word's worth.
// It counts the bits of each block first, so that threads know where their coordinates go.
func where[T kernelutil.Number](mark func([]T) uint64) kernelutil.Factory {
	const blockWords = op.ChunkCost / wordBits
	return kernelutil.Plain(func(c *op.Context) error {
		values, dims := elements[T](c.Inputs[0]), c.Inputs[0].Shape()
		if len(dims) == 0 {
			return errs.Invalid("the input must have at least one axis, but is a scalar")
		}
		marks := kernelutil.TempSlice[uint64](c, (len(values)+wordBits-1)/wordBits)
		blocks := (len(marks) + blockWords - 1) / blockWords
		starts := kernelutil.TempSlice[int64](c, blocks+1)
		if err := c.Each(blocks, func(_, block int) {
			count := 0
			for i := block * blockWords; i < min((block+1)*blockWords, len(marks)); i++ {
				marks[i] = mark(values[i*wordBits : min((i+1)*wordBits, len(values))])
				count += bits.OnesCount64(marks[i])
			}
			starts[block+1] = int64(count)
		}); err != nil {
			return err
		}
		starts[0] = 0
		for block := range blocks {
			starts[block+1] += starts[block]
		}
		found := op.Output[int64](c, 0, tensor.Shape{int(starts[blocks]), len(dims)})
		return c.Each(blocks, func(_, block int) {
			first := block * blockWords
			listMarked(found[int(starts[block])*len(dims):], marks[first:min(first+blockWords, len(marks))], first*wordBits, dims)
		})
	})
}

func markNonzero[T kernelutil.Number](values []T) (marks uint64) {
	for i, value := range values {
		var bit uint64
		if value != 0 {
			bit = 1
		}
		marks |= bit << (i % wordBits)
	}
	return marks
}

// markBytes is [markNonzero] for eight bytes at a time.
func markBytes(values []uint8) (marks uint64) {
	if len(values) < wordBits {
		return markNonzero(values)
	}
	const (
		lowBits = 0x7f7f7f7f7f7f7f7f
		collect = 0x0002040810204081 // A product with it has the top bit of each byte in its own top byte.
	)
	for i := 0; i < wordBits; i += 8 {
		word := binary.LittleEndian.Uint64(values[i:])
		marks = marks>>8 | ((word&lowBits+lowBits|word)&^lowBits)*collect&(0xff<<56)
	}
	return marks
}

// listMarked writes the coordinates of the marked elements, of which the first may be at an offset in a tensor of shape dims.
func listMarked(found []int64, marks []uint64, offset int, dims tensor.Shape) {
	last, at, rowStart, rowEnd := len(dims)-1, 0, 0, 0
	for i, word := range marks {
		for ; word != 0; word, at = word&(word-1), at+len(dims) {
			element := offset + i*wordBits + bits.TrailingZeros64(word)
			if element < rowEnd { // It spares the divisions.
				for axis := at; axis < at+last; axis++ {
					found[axis] = found[axis-len(dims)]
				}
			} else {
				row := element / dims[last]
				rowStart, rowEnd = row*dims[last], (row+1)*dims[last]
				for axis := last - 1; axis > 0; axis-- {
					found[at+axis], row = int64(row%dims[axis]), row/dims[axis]
				}
				found[at] = int64(row)
			}
			found[at+last] = int64(element - rowStart)
		}
	}
}

func inferWhere(in *op.Inference) error {
	rank := tensor.Unknown
	if input := in.Inputs[0].Shape; input.HasRank {
		rank = len(input.Dims)
	}
	return setShape(in, []int{tensor.Unknown, rank}, nil)
}
