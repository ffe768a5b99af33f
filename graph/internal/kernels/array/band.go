package array

import (
	"cmp"
	"strings"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// band is the diagonals from low to high of matrices with so many rows and columns.
// Diagonal 0 is the main one, and those above it are positive. Packed, they are the
// rows of a matrix, highest first, with the shorter ones pushed to its left or right.
type band struct{ low, high, rows, columns int }

// alignment says which packed diagonals are pushed to the right.
type alignment struct{ above, below bool }

// alignmentOf pushes all to the left for the ops that have no such attribute.
func alignmentOf(n *op.Node) alignment {
	above, below, _ := strings.Cut(n.Str("align"), "_")
	return alignment{above == "RIGHT", below == "RIGHT"}
}

// bandAt returns the band that an input k names, or the main diagonal if the op has no such input.
func bandAt(inputs []*tensor.Tensor, i int) (band, error) {
	if i >= len(inputs) {
		return band{}, nil
	}
	k, err := readSizes(make([]int, 0, 2), inputs[i], "k")
	if err != nil {
		return band{}, err
	}
	return bandOf(k)
}

// bandWithin is [bandAt], fitted to the first input by [band.within].
func bandWithin(room []int, inputs []*tensor.Tensor, i int) (band, tensor.Shape, error) {
	b, kErr := bandAt(inputs, i)
	shape, err := b.within(room, inputs[0].Shape())
	return b, shape, cmp.Or(kErr, err)
}

// knownBandAt is [bandAt] for a shape function.
func knownBandAt(inputs []op.Fact, i int) (band, bool) {
	if i >= len(inputs) {
		return band{}, true
	}
	b, err := bandOf(inputs[i].Ints)
	return b, err == nil && b.low != op.UnknownInt
}

func bandOf(k []int) (band, error) {
	if len(k) < 1 || len(k) > 2 || k[0] > k[len(k)-1] {
		return band{}, errs.Invalid("k must be one diagonal, or the lowest and then the highest, but is %s", tensor.Shape(k).String())
	}
	return band{low: k[0], high: k[len(k)-1]}, nil
}

func (b band) count() int { return b.high - b.low + 1 }

func (b band) length(diagonal int) int {
	return max(min(b.rows+min(diagonal, 0), b.columns-max(diagonal, 0)), 0)
}

// longest returns the length of the diagonal that is nearest the main one.
func (b band) longest() int { return b.length(min(max(b.low, 0), b.high)) }

// within fits b to matrices of shape dims, and returns the shape of its packed diagonals.
func (b *band) within(room, dims []int) (tensor.Shape, error) {
	batch := len(dims) - 2
	if batch < 0 {
		return nil, errs.Invalid("the input must be at least a matrix, but has rank %d", len(dims))
	}
	b.rows, b.columns = dims[batch], dims[batch+1]
	if room = append(room, dims[:batch]...); b.count() > 1 {
		room = append(room, b.count())
	}
	if b.rows == tensor.Unknown || b.columns == tensor.Unknown {
		return append(room, tensor.Unknown), nil
	}
	for _, diagonal := range [...]int{b.low, b.high} {
		if diagonal != 0 && (diagonal <= -b.rows || diagonal >= b.columns) {
			return nil, errs.Invalid("a matrix of %d × %d has no diagonal %d", b.rows, b.columns, diagonal)
		}
	}
	return append(room, b.longest()), nil
}

// around fits b to packed diagonals of shape dims, and returns the shape of the matrices that
// hold them. Rows or columns that b has as -1 are the fewest that will do, and square if both are.
func (b *band) around(room, dims []int) (tensor.Shape, error) {
	batch := len(dims) - min(b.count(), 2)
	if batch < 0 || b.count() > 1 && dims[batch] != b.count() && dims[batch] != tensor.Unknown {
		return nil, errs.Invalid("shape %s doesn't hold the %d diagonals that k names", tensor.Ranked(dims...).String(), b.count())
	}
	if longest := dims[len(dims)-1]; longest != tensor.Unknown {
		rows, columns := longest-min(b.high, 0), longest+max(b.low, 0)
		switch {
		case b.rows == -1 && b.columns == -1:
			b.rows, b.columns = max(rows, columns), max(rows, columns)
		case b.rows == -1:
			b.rows = rows
		case b.columns == -1:
			b.columns = columns
		}
		if b.rows < rows || b.columns < columns || b.rows > rows && b.columns > columns {
			return nil, errs.Invalid("the diagonals need a matrix of %d × %d, or one that is larger on only one axis, not %d × %d", rows, columns, b.rows, b.columns)
		}
	}
	return append(append(room, dims[:batch]...), max(b.rows, tensor.Unknown), max(b.columns, tensor.Unknown)), nil
}

// reading returns the move that packs one diagonal of each of so many matrices.
func (b band) reading(room []stride, diagonal, matrices int, align alignment) move {
	longest, length := b.longest(), b.length(diagonal)
	from, to := max(-diagonal, 0)*b.columns+max(diagonal, 0), (b.high-diagonal)*longest
	if diagonal > 0 && align.above || diagonal < 0 && align.below {
		to += longest - length
	}
	return move{from, to, append(room, stride{matrices, b.rows * b.columns, b.count() * longest}, stride{length, b.columns + 1, 1})}
}

// read copies the band of matrices to packed, whose padding it leaves as it is.
func (b band) read(c *op.Context, packed, matrices *tensor.Tensor, align alignment) (err error) {
	for diagonal := b.low; diagonal <= b.high && packed.Size() > 0 && err == nil; diagonal++ {
		err = b.reading(make([]stride, 0, 2), diagonal, matrices.Size()/(b.rows*b.columns), align).run(c, packed, matrices)
	}
	return err
}

// write undoes read.
func (b band) write(c *op.Context, matrices, packed *tensor.Tensor, align alignment) (err error) {
	for diagonal := b.low; diagonal <= b.high && packed.Size() > 0 && err == nil; diagonal++ {
		err = b.reading(make([]stride, 0, 2), diagonal, matrices.Size()/(b.rows*b.columns), align).inverse().run(c, matrices, packed)
	}
	return err
}
