package kernelutil

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// AddVariants returns the sum of two lists or two optionals, tensor by tensor.
// An unset item counts as zeros. Either box may be encoded.
func AddVariants(c *op.Context, a, b tensor.Box) (sum tensor.Box, err error) {
	x, err := variant.Open(a)
	if err != nil {
		return sum, err
	}
	y, err := variant.Open(b)
	if err != nil {
		return sum, err
	}
	switch x := x.(type) {
	case *variant.List:
		if y, ok := y.(*variant.List); ok {
			return addLists(c, x, y)
		}
	case *variant.Optional:
		if y, ok := y.(*variant.Optional); ok {
			return addOptionals(c, x, y)
		}
	}
	return sum, errs.New(codes.Internal, "only two lists or two optionals can be added, not %s and %s", variant.Describe(x), variant.Describe(y))
}

func addLists(c *op.Context, a, b *variant.List) (tensor.Box, error) {
	shape, err := a.Shape.Merge(b.Shape)
	if err != nil || a.DType != b.DType || a.Len() != b.Len() {
		return tensor.Box{}, errs.Invalid("a list of %d × %v%v can't be added to one of %d × %v%v",
			a.Len(), a.DType, a.Shape, b.Len(), b.DType, b.Shape)
	}
	sums, err := boxedTensors(c, a.Len(), func(i int) (*tensor.Tensor, error) { return addBoxedTensors(c, a.At(i), b.At(i)) })
	return tensor.Box{Value: variant.Collect(c, a.DType, shape, sums)}, err
}

func addOptionals(c *op.Context, a, b *variant.Optional) (tensor.Box, error) {
	if a.Present != b.Present || len(a.Components) != len(b.Components) {
		return tensor.Box{}, errs.Invalid("an optional of %d components can't be added to one of %d", len(a.Components), len(b.Components))
	}
	sums, err := boxedTensors(c, len(a.Components), func(i int) (*tensor.Tensor, error) {
		return addBoxedTensors(c, a.Components[i], b.Components[i])
	})
	return tensor.Box{Value: &variant.Optional{Present: a.Present, Components: sums}}, err
}

func addBoxedTensors(c *op.Context, a, b *tensor.Tensor) (*tensor.Tensor, error) {
	switch {
	case a == nil:
		return b, nil
	case b == nil:
		return a, nil
	case a.DType() != b.DType() || !a.Shape().Equal(b.Shape()):
		return nil, errs.Invalid("%v%v in one variant can't be added to %v%v in the other", a.DType(), a.Shape(), b.DType(), b.Shape())
	case a.DType() == tensor.Variant:
		others := tensor.MustData[tensor.Box](b)
		return mapBoxes(c, a, func(i int, box tensor.Box) (tensor.Box, error) { return AddVariants(c, box, others[i]) })
	}
	add := SumLoopFor(a.DType(), false)
	if add == nil {
		return nil, errs.Invalid("variants that hold %v can't be added", a.DType())
	}
	sum := c.Temp(a.DType(), a.Shape()).Keep()
	return sum, c.Parallel(sum.Size(), 1, func(first, end int) { add(sum, a, b, first, end) })
}

// ZerosLikeVariant returns a list or an optional with zeros for each tensor in
// the given one. Unset items stay unset. The box may be encoded.
func ZerosLikeVariant(c *op.Context, box tensor.Box) (tensor.Box, error) {
	value, err := variant.Open(box)
	if err != nil {
		return tensor.Box{}, err
	}
	switch v := value.(type) {
	case *variant.List:
		zeros, err := boxedTensors(c, v.Len(), func(i int) (*tensor.Tensor, error) { return boxedZeros(c, v.At(i)) })
		return tensor.Box{Value: variant.Collect(c, v.DType, v.Shape, zeros)}, err
	case *variant.Optional:
		zeros, err := boxedTensors(c, len(v.Components), func(i int) (*tensor.Tensor, error) { return boxedZeros(c, v.Components[i]) })
		return tensor.Box{Value: &variant.Optional{Present: v.Present, Components: zeros}}, err
	}
	return tensor.Box{}, errs.New(codes.Internal, "ZerosLike of a variant needs a list or an optional, not %s", variant.Describe(value))
}

func boxedZeros(c *op.Context, like *tensor.Tensor) (*tensor.Tensor, error) {
	switch {
	case like == nil:
		return nil, nil
	case like.DType() == tensor.Variant:
		return mapBoxes(c, like, func(_ int, box tensor.Box) (tensor.Box, error) { return ZerosLikeVariant(c, box) })
	case !like.DType().IsPlain():
		return nil, errs.Invalid("ZerosLike doesn't support a variant that holds %v", like.DType())
	}
	zeros := c.Temp(like.DType(), like.Shape()).Keep()
	Clear(c, zeros.Bytes())
	return zeros, nil
}

// boxedTensors makes the n tensors of a new list or optional.
func boxedTensors(c *op.Context, n int, produce func(i int) (*tensor.Tensor, error)) (tensors []*tensor.Tensor, err error) {
	c.Reserve(n, variant.ItemBytes)
	tensors = make([]*tensor.Tensor, n)
	for i := range tensors {
		c.Poll()
		if tensors[i], err = produce(i); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

func mapBoxes(c *op.Context, t *tensor.Tensor, f func(int, tensor.Box) (tensor.Box, error)) (mapped *tensor.Tensor, err error) {
	mapped = c.Temp(tensor.Variant, t.Shape()).Keep()
	boxes := tensor.MustData[tensor.Box](mapped)
	for i, box := range tensor.MustData[tensor.Box](t) {
		c.Poll()
		if boxes[i], err = f(i, box); err != nil {
			return nil, err
		}
	}
	return mapped, nil
}
