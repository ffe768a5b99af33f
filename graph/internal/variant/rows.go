package variant

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Rows returns a view of each row of a tensor. It checks the budget for a list of them.
func Rows(c *op.Context, whole *tensor.Tensor) ([]*tensor.Tensor, error) {
	if whole.Rank() == 0 {
		return nil, errs.Invalid("a scalar has no rows")
	}
	length, row := whole.Shape()[0], whole.Shape()[1:]
	err := CheckLength(length)
	if err != nil {
		return nil, err
	}
	c.Reserve(length, ItemBytes)
	rows, stride := make([]*tensor.Tensor, length), row.Size()
	for i := range rows {
		c.Poll()
		if rows[i], err = whole.View(i*stride, row); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// RowsFor returns the rows of a tensor, and an int32 vector's index for each.
func RowsFor(c *op.Context, whole, indices *tensor.Tensor) ([]*tensor.Tensor, []int32, error) {
	if whole.Rank() == 0 || !indices.Shape().Equal(whole.Shape()[:1]) {
		return nil, nil, errs.Invalid("indices must be a vector with an entry for each row, but have shape %v for a tensor of shape %v",
			indices.Shape(), whole.Shape())
	}
	rows, err := Rows(c, whole)
	return rows, tensor.MustData[int32](indices), err
}

// Pieces cuts a tensor into views, each with as many rows as an entry of an int64 vector says.
func Pieces(c *op.Context, whole, lengths *tensor.Tensor) (pieces []*tensor.Tensor, err error) {
	if whole.Rank() == 0 || lengths.Rank() != 1 {
		return nil, errs.Invalid("a split needs rows and a vector of lengths, but has shapes %v and %v", whole.Shape(), lengths.Shape())
	}
	shape := slices.Clone(whole.Shape())
	rows, stride, used := shape[0], shape[1:].Size(), 0
	if err := CheckLength(lengths.Size()); err != nil {
		return nil, err
	}
	c.Reserve(lengths.Size(), ItemBytes)
	pieces = make([]*tensor.Tensor, lengths.Size())
	for i, length := range tensor.MustData[int64](lengths) {
		c.Poll()
		if shape[0] = int(length); shape[0] < 0 || shape[0] > rows-used {
			return nil, errs.Invalid("length %d is %d, but %d of the %d rows are left", i, length, rows-used, rows)
		}
		if pieces[i], err = whole.View(used*stride, shape); err != nil {
			return nil, err
		}
		used += shape[0]
	}
	if used != rows {
		return nil, errs.Invalid("the lengths add up to %d, but there are %d rows", used, rows)
	}
	return pieces, nil
}

// WithRows returns what is known of the shape of so many rows.
func WithRows(count int, row tensor.PartialShape) tensor.PartialShape {
	if !row.HasRank {
		return row
	}
	return tensor.Ranked(append([]int{count}, row.Dims...)...)
}
