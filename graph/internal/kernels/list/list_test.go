package list

import (
	"math"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

var (
	ofFloats = op.With("element_dtype", tensor.Float32)
	anyShape = scalar(-1)
)

func scalar(value int32) *tensor.Tensor       { return tensor.Scalar(value) }
func ints(values ...int32) *tensor.Tensor     { return tensor.Of(values) }
func floats(values ...float32) *tensor.Tensor { return tensor.Of(values) }
func pairs(values ...float32) *tensor.Tensor  { return tensor.Of(values, len(values)/2, 2) }

// device makes variants, and may send each through its encoded form.
type device struct {
	*kerneltest.Device
	t      *testing.T
	encode bool
}

func (d device) variant(name string, attrs op.Attrs, inputs ...*tensor.Tensor) *tensor.Tensor {
	d.t.Helper()
	made := d.Run(name, attrs, inputs...)[0]
	if !d.encode {
		return made
	}
	received, err := tensor.FromProto(made.Proto())
	if err != nil {
		d.t.Fatal(err)
	}
	return received
}

func inBothForms(t *testing.T, test func(*testing.T, device)) {
	for name, encode := range map[string]bool{"native": false, "encoded": true} {
		t.Run(name, func(t *testing.T) { test(t, device{kerneltest.New(t, Ops()), t, encode}) })
	}
}

func TestAListIsAValue(t *testing.T) {
	inBothForms(t, func(t *testing.T, d device) {
		start := d.variant("TensorListFromTensor", nil, pairs(1, 2, 3, 4), ints(2))
		pushed := d.variant("TensorListPushBack", nil, start, floats(5, 6))
		set := d.variant("TensorListSetItem", nil, start, scalar(0), floats(7, 8))
		grown := d.variant("TensorListSetItem", op.With("resize_if_index_out_of_bounds", true), start, scalar(3), floats(9, 9))
		popped := d.Run("TensorListPopBack", ofFloats, pushed, anyShape)
		kerneltest.Near(t, popped[1], floats(5, 6), 0)
		for list, want := range map[*tensor.Tensor]*tensor.Tensor{
			start: pairs(1, 2, 3, 4), pushed: pairs(1, 2, 3, 4, 5, 6), set: pairs(7, 8, 3, 4),
			grown: pairs(1, 2, 3, 4, 0, 0, 9, 9), popped[0]: pairs(1, 2, 3, 4),
		} {
			d.Gives(want, "TensorListStack", ofFloats, list, anyShape)
		}
		d.Gives(floats(3, 4), "TensorListGetItem", ofFloats, set, scalar(1), anyShape)
	})
}

func TestStackUndoesFromTensor(t *testing.T) {
	long := make([]int64, 3*2000)
	for i := range long {
		long[i] = int64(i)
	}
	inBothForms(t, func(_ *testing.T, d device) {
		for _, x := range []*tensor.Tensor{tensor.Of(long, 2000, 3), tensor.Of([]string{"a", "b"}), tensor.Of([]bool{}, 2, 0)} {
			attrs := op.With("element_dtype", x.DType(), "num_elements", x.Shape()[0])
			d.Gives(x, "TensorListStack", attrs, d.variant("TensorListFromTensor", nil, x, anyShape), anyShape)
		}
		d.Gives(pairs(), "TensorListStack", ofFloats, d.variant("TensorListFromTensor", nil, pairs(), ints(2)), anyShape)
	})
}

func TestUnsetItemsAreZeros(t *testing.T) {
	inBothForms(t, func(t *testing.T, d device) {
		unset := d.variant("TensorListReserve", ofFloats, ints(-1), scalar(2))
		d.Gives(floats(0, 0), "TensorListGetItem", ofFloats, unset, scalar(1), ints(2))
		d.Gives(pairs(0, 0, 0, 0), "TensorListStack", ofFloats, unset, ints(2))
		kerneltest.Near(t, d.Run("TensorListPopBack", ofFloats, unset, ints(1))[1], floats(0), 0)
		d.Fails(codes.InvalidArgument, "only as [?]", "TensorListGetItem", ofFloats, unset, scalar(1), anyShape)
		d.Fails(codes.InvalidArgument, "only as [?]", "TensorListStack", ofFloats, unset, anyShape)

		// A pop, unlike a get, doesn't take the shape of the other items.
		half := d.variant("TensorListSetItem", nil, unset, scalar(0), floats(1, 2, 3))
		d.Gives(floats(0, 0, 0), "TensorListGetItem", ofFloats, half, scalar(1), anyShape)
		d.Fails(codes.InvalidArgument, "only as [?]", "TensorListPopBack", ofFloats, half, anyShape)
	})
}

func TestListErrors(t *testing.T) {
	inBothForms(t, func(_ *testing.T, d device) {
		empty := d.variant("EmptyTensorList", ofFloats, ints(-1), scalar(2))
		full := d.variant("TensorListPushBack", nil, d.variant("TensorListPushBack", nil, empty, floats(1)), floats(2, 3))
		invalid := func(words, name string, attrs op.Attrs, inputs ...*tensor.Tensor) {
			d.t.Helper()
			d.Fails(codes.InvalidArgument, words, name, attrs, inputs...)
		}
		invalid("is full", "TensorListPushBack", nil, full, floats(1))
		invalid("doesn't fit", "TensorListPushBack", nil, empty, pairs(1, 2))
		invalid("not int32", "TensorListPushBack", nil, empty, ints(1))
		invalid("is empty", "TensorListPopBack", ofFloats, empty, anyShape)
		invalid("index 2", "TensorListGetItem", ofFloats, full, scalar(2), anyShape)
		invalid("index 2", "TensorListSetItem", nil, full, scalar(2), floats(1))
		invalid("index -1", "TensorListSetItem", op.With("resize_if_index_out_of_bounds", true), full, scalar(-1), floats(1))
		invalid("one has [2]", "TensorListStack", ofFloats, full, anyShape)
		invalid("element_shape is [1,1]", "TensorListStack", ofFloats, empty, ints(1, 1))
		invalid("num_elements is 3", "TensorListStack", op.With("element_dtype", tensor.Float32, "num_elements", 3), full, anyShape)
		invalid("holds an optional", "TensorListStack", ofFloats, d.variant("OptionalNone", nil), anyShape)
		invalid("holds nothing", "TensorListStack", ofFloats, tensor.Scalar(tensor.Box{}), anyShape)
		invalid("a scalar", "TensorListStack", ofFloats, tensor.Of([]tensor.Box{}), anyShape)
		invalid("-2 items", "TensorListReserve", ofFloats, anyShape, scalar(-2))
		invalid("element_shape", "TensorListReserve", ofFloats, scalar(3), scalar(1))
		invalid("element_shape", "TensorListReserve", ofFloats, ints(-2), scalar(1))
		invalid("no rows", "TensorListFromTensor", nil, scalar(1), anyShape)
		invalid("no rows", "TensorListFromTensor", nil, pairs(1, 2), ints(3))
		d.Fails(codes.ResourceExhausted, "limit", "TensorListReserve", ofFloats, anyShape, scalar(math.MaxInt32))
		d.Fails(codes.ResourceExhausted, "limit", "TensorListFromTensor", nil, tensor.Of([]bool{}, 1<<40, 0), anyShape)
	})
}

func TestOptionals(t *testing.T) {
	inBothForms(t, func(t *testing.T, d device) {
		asks := func(first tensor.DType, shapes ...tensor.Shape) op.Attrs {
			return op.With("output_types", []tensor.DType{first, tensor.Int32}, "output_shapes", shapes)
		}
		right, some := asks(tensor.Float32, tensor.Shape{2}, nil), d.variant("OptionalFromValue", nil, floats(1, 2), scalar(3))
		components := d.Run("OptionalGetValue", right, some)
		kerneltest.Near(t, components[0], floats(1, 2), 0)
		kerneltest.Near(t, components[1], scalar(3), 0)
		d.Fails(codes.InvalidArgument, "no value", "OptionalGetValue", right, d.variant("OptionalNone", nil))
		d.Fails(codes.InvalidArgument, "1 components", "OptionalGetValue", right, d.variant("OptionalFromValue", nil, floats()))
		d.Fails(codes.InvalidArgument, "not float32[3]", "OptionalGetValue", asks(tensor.Float32, tensor.Shape{3}, nil), some)
		d.Fails(codes.InvalidArgument, "not bool[2]", "OptionalGetValue", asks(tensor.Bool, tensor.Shape{2}, nil), some)
		d.Fails(codes.InvalidArgument, "1 output_shapes", "OptionalGetValue", asks(tensor.Float32, nil), some)
	})
}

func TestAListCarriesItsItemsShape(t *testing.T) {
	d := kerneltest.New(t, Ops())
	list := tensor.Scalar(tensor.Box{})
	infer := func(name string, examples []*tensor.Tensor, facts ...op.Fact) op.Fact {
		outputs, err := d.Infer(name, ofFloats, examples, facts...)
		if err != nil {
			t.Fatal(err)
		}
		return outputs[0]
	}
	fact := infer("TensorListReserve", []*tensor.Tensor{anyShape, scalar(0)}, op.FactOf(ints(-1, 3)), op.Fact{})
	fact = infer("TensorListPushBack", []*tensor.Tensor{list, floats()}, fact, op.Fact{})
	item := infer("TensorListGetItem", []*tensor.Tensor{list, scalar(0), anyShape}, fact, op.Fact{}, op.FactOf(ints(2, -1)))
	stacked := infer("TensorListStack", []*tensor.Tensor{list, anyShape}, fact, op.FactOf(anyShape))
	if item.Shape.String() != "[?,3]" || stacked.Shape.String() != "[?,?,3]" {
		t.Errorf("an item is %v, and the stack %v", item.Shape, stacked.Shape)
	}
}

func TestScatterGatherAndResize(t *testing.T) {
	inBothForms(t, func(_ *testing.T, d device) {
		l := d.variant("TensorListScatterV2", nil, pairs(1, 2, 3, 4), ints(2, 0), anyShape, scalar(4))
		d.Gives(scalar(4), "TensorListLength", nil, l)
		d.Gives(anyShape, "TensorListElementShape", op.With("shape_type", tensor.Int32), l)
		d.Gives(pairs(1, 2, 0, 0, 1, 2), "TensorListGather", ofFloats, l, ints(2, 1, 2), anyShape)
		d.Fails(codes.InvalidArgument, "index 4", "TensorListGather", ofFloats, l, ints(4), anyShape)
		d.Fails(codes.InvalidArgument, "index 2", "TensorListScatterV2", nil, pairs(1, 2), ints(2), anyShape, scalar(2))
		d.Fails(codes.InvalidArgument, "each row", "TensorListScatter", nil, pairs(1, 2), ints(0, 1), anyShape)
		d.Fails(codes.ResourceExhausted, "limit", "TensorListScatter", nil, pairs(1, 2), ints(math.MaxInt32), anyShape)

		short := d.variant("TensorListResize", nil, l, scalar(1))
		longer := d.variant("TensorListScatterIntoExistingList", nil, short, pairs(5, 6), ints(3))
		d.Gives(pairs(3, 4, 0, 0, 0, 0, 5, 6), "TensorListStack", ofFloats, longer, anyShape)
		d.Gives(pairs(3, 4, 3, 4), "TensorListStack", ofFloats, d.variant("TensorListConcatLists", ofFloats, short, short), anyShape)

		batch, _ := short.Reshape(tensor.Shape{1})
		pushed, _ := d.variant("TensorListPushBackBatch", nil, batch, pairs(7, 8)).Reshape(nil)
		d.Gives(pairs(3, 4, 7, 8), "TensorListStack", ofFloats, pushed, anyShape)
	})
}

func TestSplitAndConcat(t *testing.T) {
	longs := func(values ...int64) *tensor.Tensor { return tensor.Of(values) }
	inBothForms(t, func(t *testing.T, d device) {
		whole := pairs(1, 2, 3, 4, 5, 6)
		l := d.variant("TensorListSplit", nil, whole, ints(-1, 2), longs(1, 0, 2))
		joined := d.Run("TensorListConcat", ofFloats, l)
		kerneltest.Near(t, joined[0], whole, 0)
		kerneltest.Near(t, joined[1], longs(1, 0, 2), 0)
		d.Fails(codes.InvalidArgument, "add up to 2", "TensorListSplit", nil, whole, anyShape, longs(2))
		d.Fails(codes.InvalidArgument, "length 0 is -1", "TensorListSplit", nil, whole, anyShape, longs(-1, 4))

		gap := d.variant("TensorListResize", nil, l, scalar(4))
		d.Gives(pairs(1, 2, 3, 4, 5, 6, 0, 0), "TensorListConcatV2", ofFloats, gap, anyShape, longs(9, 9, 9, 1))
		d.Fails(codes.InvalidArgument, "item 3 is unset", "TensorListConcatV2", ofFloats, gap, anyShape, longs())
		alike := d.variant("TensorListResize", nil, d.variant("TensorListResize", nil, l, scalar(1)), scalar(2))
		d.Gives(pairs(1, 2, 0, 0), "TensorListConcatV2", ofFloats, alike, anyShape, longs())
	})
}

func TestOptionalHasValue(t *testing.T) {
	inBothForms(t, func(_ *testing.T, d device) {
		d.Gives(tensor.Scalar(false), "OptionalHasValue", nil, d.variant("OptionalNone", nil))
		d.Gives(tensor.Scalar(true), "OptionalHasValue", nil, d.variant("OptionalFromValue", nil, floats(1)))
	})
}

func TestAReceivedListIsDecodedOnce(t *testing.T) {
	d := device{kerneltest.New(t, Ops()), t, true}
	received := d.variant("TensorListFromTensor", nil, pairs(1, 2), anyShape)
	first, err := listIn(received, tensor.Float32)
	if second, _ := listIn(received, tensor.Float32); err != nil || first != second {
		t.Errorf("got two lists, or %v", err)
	}
}

func TestScatteringManyRowsKeepsTheOthers(t *testing.T) {
	inBothForms(t, func(_ *testing.T, d device) {
		old, want := make([]float32, 30), make([]float32, 41)
		for i := range old {
			old[i], want[i] = float32(-i), float32(-i)
		}
		indices, rows := []int32{40, 3, 7, 3, 29, 30, 0, 11, 35, 12}, []float32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}
		for i, index := range indices {
			want[index] = rows[i]
		}
		start := d.variant("TensorListFromTensor", nil, floats(old...), ints())
		d.Gives(floats(want...), "TensorListStack", ofFloats, d.variant("TensorListScatterIntoExistingList", nil, start, floats(rows...), ints(indices...)), anyShape)
		d.Gives(floats(old...), "TensorListStack", ofFloats, start, anyShape)
	})
}
