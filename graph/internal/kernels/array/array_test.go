package array

import (
	"math"
	"strconv"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

type (
	tensors = []*tensor.Tensor
	dims    = tensor.Shape
)

func vec(values ...int32) *tensor.Tensor { return tensor.Of(values) }

func vec64(values ...int64) *tensor.Tensor { return tensor.Of(values) }

func num(value int32) *tensor.Tensor { return tensor.Scalar(value) }

func shaped(dims tensor.Shape, values ...int32) *tensor.Tensor { return tensor.Of(values, dims...) }

// numbered returns a tensor whose elements are made from their positions.
func numbered[T tensor.Element](element func(int) T, dims ...int) *tensor.Tensor {
	data := make([]T, tensor.Shape(dims).Size())
	for i := range data {
		data[i] = element(i)
	}
	return tensor.Of(data, dims...)
}

// count returns a tensor of 0, 1, 2 and so on.
func count(dims ...int) *tensor.Tensor {
	return numbered(func(i int) int32 { return int32(i) }, dims...)
}

type call struct {
	name   string
	attrs  op.Attrs
	inputs tensors
}

func of(name string, attrs op.Attrs, inputs ...*tensor.Tensor) call { return call{name, attrs, inputs} }

type answer struct {
	call
	want tensors
}

func TestAnswers(t *testing.T) {
	checkAnswers(t, []answer{
		{of("Shape", nil, num(1)), tensors{vec()}},
		{of("ShapeN", op.With("out_type", tensor.Int64), count(2, 0), count(3)), tensors{vec64(2, 0), vec64(3)}},
		{of("Reshape", nil, count(2, 3), vec(-1, 2)), tensors{count(3, 2)}},
		{of("Reshape", nil, count(2, 3), num(-1)), tensors{count(6)}},
		{of("Reshape", nil, count(1, 1), vec()), tensors{num(0)}},
		{of("Reshape", nil, count(0, 6), vec(4, -1)), tensors{count(4, 0)}},
		{of("Reshape", nil, count(0, 6), vec(0, 2, -1)), tensors{count(0, 2, 3)}},
		{of("Squeeze", nil, count(1, 2, 1)), tensors{count(2)}},
		{of("Squeeze", op.With("squeeze_dims", []int{-1, 2}), count(1, 2, 1)), tensors{count(1, 2)}},
		{of("Fill", nil, vec(1, 2), tensor.Scalar("a")), tensors{tensor.Of([]string{"a", "a"}, 1, 2)}},
		{of("Fill", nil, vec(), vec(7)), tensors{num(7)}},
		{of("Fill", nil, vec(100_001), num(7)), tensors{numbered(func(int) int32 { return 7 }, 100_001)}},
		{of("ZerosLike", nil, count(100_001)), tensors{tensor.Of(make([]int32, 100_001))}},
		{of("ZerosLike", nil, tensor.Scalar("a")), tensors{tensor.Scalar("")}},
		{of("Pack", nil, num(4), num(5)), tensors{vec(4, 5)}},
		{of("Pack", op.With("axis", -1), vec(0, 2), vec(1, 3)), tensors{count(2, 2)}},
		{of("Pack", op.With("axis", 1), count(0), count(0)), tensors{count(0, 2)}},
		{of("ConcatV2", nil, count(2, 1), count(2, 0), count(2, 2), num(-1)), tensors{shaped(dims{2, 3}, 0, 0, 1, 1, 2, 3)}},
		{of("Unpack", op.With("num", 2, "axis", 1), count(3, 2)), tensors{vec(0, 2, 4), vec(1, 3, 5)}},
		{of("Unpack", op.With("num", 2), vec(8, 9)), tensors{num(8), num(9)}},
		{of("Unpack", op.With("num", 0), count(0, 2)), nil},
		{of("Split", op.With("num_split", 2), num(-1), count(2, 2)), tensors{shaped(dims{2, 1}, 0, 2), shaped(dims{2, 1}, 1, 3)}},
		{of("StridedSlice", nil, count(6), vec(-2), vec(0), vec(-2)), tensors{vec(4, 2)}},
		{of("StridedSlice", nil, count(3), vec64(math.MaxInt64), vec64(math.MinInt64), vec64(-1)), tensors{vec(2, 1, 0)}},
		{of("StridedSlice", nil, count(3, 2), vec64(2), vec64(0), vec64(math.MinInt64)), tensors{shaped(dims{1, 2}, 4, 5)}},
		{of("StridedSlice", op.With("begin_mask", 1, "end_mask", 1), count(3), vec(1), vec(1), vec(-1)), tensors{vec(2, 1, 0)}},
		{of("StridedSlice", op.With("new_axis_mask", 1), num(3), vec(0), vec(0), vec(1)), tensors{vec(3)}},
		{
			of("StridedSlice", op.With("ellipsis_mask", 1, "new_axis_mask", 2, "shrink_axis_mask", 4),
				count(2, 1, 3), vec(0, 0, -1), vec(0, 0, 0), vec(1, 1, 1)),
			tensors{shaped(dims{2, 1, 1}, 2, 5)},
		},
		{of("StridedSliceGrad", nil, vec(5), vec(3), vec(0), vec(-2), vec(8, 9)), tensors{vec(0, 9, 0, 8, 0)}},
		{of("GatherV2", nil, vec(7, 8, 9), vec(2, 0), num(0)), tensors{vec(9, 7)}},
		{of("GatherV2", nil, count(2, 3), tensor.Scalar[int16](1), num(-1)), tensors{vec(1, 4)}},
		{of("GatherV2", op.With("batch_dims", -1), count(2, 3), shaped(dims{2, 1}, 2, 0), num(1)), tensors{shaped(dims{2, 1}, 2, 3)}},
		{of("GatherV2", nil, count(2, 0), vec(5), num(0)), tensors{count(1, 0)}},
		{of("Pad", nil, shaped(dims{1, 2}, 8, 9), shaped(dims{2, 2}, 1, 0, 0, 1)), tensors{shaped(dims{2, 3}, 0, 0, 0, 8, 9, 0)}},
		{of("Pad", nil, count(0), shaped(dims{1, 2}, 1, 1)), tensors{vec(0, 0)}},
		{of("Tile", nil, count(2, 1), vec(2, 2)), tensors{shaped(dims{4, 2}, 0, 0, 1, 1, 0, 0, 1, 1)}},
		{of("Tile", nil, count(2, 1), vec(2, 0)), tensors{count(4, 0)}},
		{of("Transpose", nil, count(2, 3), vec(-1, 0)), tensors{shaped(dims{3, 2}, 0, 3, 1, 4, 2, 5)}},
		{of("ReverseV2", nil, count(2, 2), vec(-1)), tensors{shaped(dims{2, 2}, 1, 0, 3, 2)}},
		{of("DepthToSpace", op.With("block_size", 2), count(1, 1, 2, 4)), tensors{shaped(dims{1, 2, 4, 1}, 0, 1, 4, 5, 2, 3, 6, 7)}},
	})
}

func checkAnswers(t *testing.T, answers []answer) {
	t.Helper()
	for i, test := range answers {
		t.Run(test.name+strconv.Itoa(i), func(t *testing.T) {
			got := kerneltest.New(t, Ops()).Run(test.name, test.attrs, test.inputs...)
			if len(got) != len(test.want) {
				t.Fatalf("got %v, want %v", got, test.want)
			}
			for i, want := range test.want {
				kerneltest.Near(t, got[i], want, 0)
			}
		})
	}
}

// checkRefusals checks that each call fails, with its words in the message.
func checkRefusals(t *testing.T, calls map[string]call) {
	t.Helper()
	d := kerneltest.New(t, Ops())
	for words, test := range calls {
		d.Fails(codes.InvalidArgument, words, test.name, test.attrs, test.inputs...)
	}
}

func TestBadInputs(t *testing.T) {
	const huge = math.MaxInt64
	checkRefusals(t, map[string]call{
		"doesn't fit in int32":     of("Shape", nil, count(0, 1<<40)),
		"don't fit shape [4,2]":    of("Reshape", nil, count(6), vec(4, 2)),
		"don't fit shape [4,-1]":   of("Reshape", nil, count(6), vec(4, -1)),
		"don't fit shape [0,-1]":   of("Reshape", nil, count(6), vec(0, -1)),
		"only one size":            of("Reshape", nil, count(6), vec(-1, -1)),
		"shape must be a vector":   of("Reshape", nil, count(6), count(1, 1)),
		"can't be squeezed":        of("Squeeze", op.With("squeeze_dims", []int{0}), count(2)),
		"negative size":            of("Fill", nil, vec(2, -3), num(1)),
		"value must be a scalar":   of("Fill", nil, vec(2), vec(1, 2)),
		"one shape":                of("Pack", nil, count(2), count(3)),
		"one rank":                 of("ConcatV2", nil, count(2, 3), count(3), num(0)),
		"must agree on axis 0":     of("ConcatV2", nil, count(2, 3), count(3, 3), num(1)),
		"axis 2 is not in":         of("ConcatV2", nil, count(2, 3), count(2, 3), num(2)),
		"num is 2":                 of("Unpack", op.With("num", 2), count(3)),
		"2 equal parts":            of("Split", op.With("num_split", 2), num(0), count(3)),
		"must not be 0":            of("StridedSlice", nil, count(4), vec(0), vec(4), vec(0)),
		"one length":               of("StridedSlice", nil, count(4), vec(0), vec(), vec(1)),
		"too many for":             of("StridedSlice", nil, count(4), vec(0, 0), vec(1, 1), vec(1, 1)),
		"index 4 is outside":       of("StridedSlice", op.With("shrink_axis_mask", 1), count(4), vec(4), vec(5), vec(1)),
		"one ellipsis":             of("StridedSlice", op.With("ellipsis_mask", 3), count(4), vec(0, 0), vec(1, 1), vec(1, 1)),
		"dy has shape [3]":         of("StridedSliceGrad", nil, vec(4), vec(0), vec(2), vec(1), count(3)),
		"is -1, which is not in":   of("GatherV2", nil, count(3), vec(0, -1), num(0)),
		"is 3, which is not in":    of("GatherV2", nil, count(3), vec64(3), num(0)),
		"must follow them":         of("GatherV2", op.With("batch_dims", 1), count(2, 2), count(2), num(0)),
		"batch axis 0 has size":    of("GatherV2", op.With("batch_dims", 1), count(3, 2), count(2), num(1)),
		"paddings must not be":     of("Pad", nil, count(2), tensor.Of([]int64{0, math.MinInt64}, 1, 2)),
		"a pair for each axis":     of("Pad", nil, count(2, 2), count(1, 2)),
		"a size of 2 + ":           of("Pad", nil, count(2), tensor.Of([]int64{huge, huge}, 1, 2)),
		"a size of 4 × ":           of("Tile", nil, count(4), vec64(1<<62)),
		"too many elements":        of("Tile", nil, count(1, 1), vec64(1<<32, 1<<32)),
		"multiples must not be":    of("Tile", nil, count(2), vec(-1)),
		"multiples must have":      of("Tile", nil, count(2, 2), vec(2)),
		"perm must have":           of("Transpose", nil, count(2, 3), vec(0)),
		"axis 0 is given twice":    of("Transpose", nil, count(2, 3), vec(0, 0)),
		"axis 1 is given twice":    of("ReverseV2", nil, count(2, 3), vec(1, -1)),
		"the square of block_size": of("DepthToSpace", op.With("block_size", 2), count(1, 1, 1, 6)),
		"must have rank 4":         of("DepthToSpace", op.With("block_size", 2), count(4, 4)),
	})
	d := kerneltest.New(t, Ops())
	d.Fails(codes.NotFound, "must be NHWC", "DepthToSpace", op.With("block_size", 2, "data_format", "NCHW"), count(1, 4, 1, 1))
	d.Fails(codes.ResourceExhausted, "over the limit", "Fill", nil, vec64(huge), num(1))
	d.Fails(codes.ResourceExhausted, "over the limit", "Tile", nil, count(2), vec64(1<<40))
}

func TestZerosLikeReachesIntoVariants(t *testing.T) {
	optional := tensor.Scalar(tensor.Box{Value: &variant.Optional{Present: true, Components: tensors{vec(1, 2)}}})
	output := kerneltest.New(t, Ops()).Run("ZerosLike", nil, optional)[0]
	kerneltest.Near(t, tensor.MustData[tensor.Box](output)[0].Value.(*variant.Optional).Components[0], vec(0, 0), 0)
}

// prepared returns a function that runs the call as an executor would, and shows look the outputs.
func (test call) prepared(t testing.TB, look func(outputs tensors)) func() {
	d := kerneltest.New(t, Ops())
	node, kernel, err := d.Prepare(test.name, test.attrs, test.inputs...)
	if err != nil {
		t.Fatal(err)
	}
	c, outputs := &op.Context{Env: d.Env}, make(tensors, len(node.OutputTypes))
	return func() {
		if err := c.Call(kernel, test.inputs, outputs); err != nil {
			t.Fatal(err)
		}
		look(outputs)
		for _, output := range outputs {
			output.Release()
		}
		clear(outputs)
	}
}

func TestConsecutiveElementsAreNotCopied(t *testing.T) {
	x := count(4, 1, smallView)
	for _, test := range []call{
		of("Reshape", nil, x, vec(-1)),
		of("Squeeze", nil, x),
		of("Pack", nil, x),
		of("ConcatV2", nil, count(0, 1, smallView), x, num(0)),
		of("Unpack", op.With("num", 4), x),
		of("Split", op.With("num_split", 2), num(0), x),
		of("StridedSlice", nil, x, vec(1), vec(3), vec(1)),
		of("StridedSlice", nil, x, vec(1, 0), vec(3, 1), vec(1, 1)),
		of("Slice", nil, x, vec(1, 0, 0), vec(2, -1, -1)),
		of("SplitV", op.With("num_split", 2), x, vec(1, 3), num(0)),
		of("ExpandDims", nil, x, num(0)),
		of("BroadcastTo", nil, x, vec(1, 4, 1, smallView)),
		of("Pad", nil, x, tensor.Of(make([]int32, 6), 3, 2)),
		of("Tile", nil, x, vec(1, 1, 1)),
		of("Transpose", nil, x, vec(1, 0, 2)),
		of("ReverseV2", nil, x, vec(1)),
	} {
		test.prepared(t, func(outputs tensors) {
			first := &tensor.MustData[int32](outputs[len(outputs)-1])[0]
			if first != &tensor.MustData[int32](x)[*first] {
				t.Errorf("%s made a copy", test.name)
			}
		})()
	}
}
