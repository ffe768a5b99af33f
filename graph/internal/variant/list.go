// Package variant holds the values that variant tensors carry: lists and optionals.
//
// A value never changes once it is boxed. The tensors in it are never released,
// so each must come from [tensor.Tensor.Keep]. No kernel then finds one exclusive.
package variant

import (
	"encoding/binary"
	"iter"
	"unsafe"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

const (
	listType = "tensorflow::TensorList"

	// NoLimit is the Limit of a list that may be pushed to freely.
	NoLimit = -1

	// ItemBytes is about the memory that a list takes for an item that is set, beside its elements.
	ItemBytes = 128 + int(unsafe.Sizeof(tensor.Tensor{}))
	// maxLength bounds a list, whose unset items are free only until it is encoded.
	maxLength = 1 << 26
)

// List is a sequence of tensors, any of which may be unset. Its methods leave it
// as it is, and those that return another list take logarithmic time.
type List struct {
	DType tensor.DType
	Shape tensor.PartialShape // of each item
	Limit int                 // the length at which a push is refused

	length int
	items  *trie
}

// CheckLength returns an error unless a list can have so many items.
func CheckLength(length int) error {
	switch {
	case length < 0:
		return errs.Invalid("a list can't have %d items", length)
	case length > maxLength:
		return errs.New(codes.ResourceExhausted, "a list of %d items is over the limit of %d", length, maxLength)
	}
	return nil
}

// NewList returns a list of items, with nil for each that is unset.
func NewList(dtype tensor.DType, shape tensor.PartialShape, items []*tensor.Tensor) *List {
	return &List{DType: dtype, Shape: shape, Limit: NoLimit, length: len(items), items: trieOf(items, 0, 1, func() {})}
}

// Collect is [NewList] for a kernel, which it ends if the step is aborted.
func Collect(c *op.Context, dtype tensor.DType, shape tensor.PartialShape, items []*tensor.Tensor) *List {
	l := NewList(dtype, shape, nil)
	l.length, l.items = len(items), trieOf(items, 0, 1, c.Poll)
	return l
}

// Len returns the number of items, set or not.
func (l *List) Len() int { return l.length }

// At returns an item, or nil if it is unset.
func (l *List) At(i int) *tensor.Tensor { return l.items.at(i) }

// SetItems yields the items that are set, in an order that is fixed but not the list's.
func (l *List) SetItems() iter.Seq[*tensor.Tensor] {
	return func(yield func(*tensor.Tensor) bool) { l.items.walk(yield) }
}

// With returns the list with item at index i, and long enough for that.
func (l *List) With(i int, item *tensor.Tensor) *List {
	changed := *l
	changed.length, changed.items = max(l.length, i+1), l.items.with(i, item)
	return &changed
}

// WithAll is [List.With] for each index and its item in turn, which give a list of some length.
func (l *List) WithAll(c *op.Context, indices []int32, items []*tensor.Tensor, length int) *List {
	const worthRebuilding = 8 // Each With copies a path of the trie.
	if len(items) < max(length/worthRebuilding, worthRebuilding) {
		for i, index := range indices {
			c.Poll()
			l = l.With(int(index), items[i])
		}
		return l
	}
	all := op.Scratch[*tensor.Tensor](c, length)
	for i := range l.length {
		c.Poll()
		all[i] = l.At(i)
	}
	for i, index := range indices {
		c.Poll()
		all[index] = items[i]
	}
	rebuilt := Collect(c, l.DType, l.Shape, all)
	rebuilt.Limit = l.Limit
	return rebuilt
}

// Resized returns the list cut short, which takes time for each item cut, or extended with unset items.
func (l *List) Resized(length int) *List {
	resized := *l
	resized.length = length
	for i := length; i < l.length; i++ {
		if l.At(i) != nil {
			resized.items = resized.items.with(i, nil)
		}
	}
	return &resized
}

// Encode returns the items that are set. The metadata is a run of varints (the count
// of unset items, their indices, the dtype and the limit), and then the shape's proto.
func (l *List) Encode() *tensor.Encoded {
	var (
		set   []*tensor.Tensor
		unset []byte
	)
	for i := range l.length {
		if item := l.At(i); item != nil {
			set = append(set, item)
		} else {
			unset = binary.AppendUvarint(unset, uint64(i))
		}
	}
	metadata := append(binary.AppendUvarint(nil, uint64(l.length-len(set))), unset...)
	metadata = binary.AppendUvarint(metadata, uint64(l.DType))
	metadata = binary.AppendUvarint(metadata, uint64(l.Limit))
	metadata, _ = proto.MarshalOptions{}.MarshalAppend(metadata, l.Shape.Proto()) // Only bad text can fail, and it has none.
	return &tensor.Encoded{Type: listType, Metadata: metadata, Tensors: set}
}

func decodeList(e *tensor.Encoded) (*List, error) {
	metadata, intact := e.Metadata, true
	next := func() int {
		value, width := binary.Uvarint(metadata)
		metadata, intact = metadata[max(width, 0):], intact && width > 0
		return int(value)
	}
	unset := next()
	if unset < 0 || unset > len(metadata) {
		return nil, errs.Invalid("the list's %d bytes of metadata can't name %d unset items", len(e.Metadata), unset)
	}
	length := unset + len(e.Tensors)
	if err := CheckLength(length); err != nil {
		return nil, err
	}
	items, set := make([]*tensor.Tensor, 0, length), e.Tensors
	for range unset {
		index := next()
		if index < len(items) || index-len(items) > len(set) {
			return nil, errs.Invalid("the index %d of an unset item is out of order or out of range", index)
		}
		run := index - len(items)
		items, set = append(append(items, set[:run]...), nil), set[run:]
	}
	dtype, limit := tensor.DType(next()), next()
	var shape tfpb.TensorShapeProto
	if !intact || proto.Unmarshal(metadata, &shape) != nil || len(shape.GetDim()) > tensor.MaxRank {
		return nil, errs.Invalid("the list's metadata doesn't end in a dtype, a limit and a shape")
	}
	for _, item := range e.Tensors {
		if item.DType() != dtype {
			return nil, errs.Invalid("a list of %v holds %v", dtype, item.DType())
		}
	}
	list := NewList(dtype, tensor.ShapeFromProto(&shape), append(items, set...))
	list.Limit = limit
	return list, nil
}
