package array

import (
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const unknown = op.UnknownInt

func sized(dims ...int) op.Fact { return op.Fact{Shape: tensor.Ranked(dims...)} }

func listing(values ...int) op.Fact { return op.Fact{Shape: tensor.Ranked(len(values)), Ints: values} }

func inferred(t *testing.T, name string, attrs op.Attrs, facts ...op.Fact) op.Fact {
	t.Helper()
	outputs, err := kerneltest.New(t, Ops()).Infer(name, attrs, slices.Repeat(tensors{num(0)}, len(facts)), facts...)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return outputs[0]
}

func TestShapeVectorsAreFollowed(t *testing.T) {
	images, zero := sized(-1, 28, 14, 3), op.FactOf(num(0))
	shape := inferred(t, "Shape", nil, images)
	batch := inferred(t, "StridedSlice", op.With("shrink_axis_mask", 1), shape, listing(0), listing(1), listing(1))
	depth := inferred(t, "GatherV2", nil, shape, op.FactOf(num(3)), zero)
	sides := inferred(t, "StridedSlice", nil, shape, listing(2), listing(0), listing(-1))
	outer := inferred(t, "Pack", nil, batch, depth)
	sizes := inferred(t, "ConcatV2", nil, outer, inferred(t, "Reshape", nil, sides, listing(-1)), zero)
	if want := []int{unknown, 3, 14, 28}; !slices.Equal(sizes.Ints, want) {
		t.Errorf("the sizes are %v, want %v", sizes.Ints, want)
	}
	if got := inferred(t, "Reshape", nil, images, sizes).Shape.String(); got != "[?,3,14,28]" {
		t.Errorf("the reshaped images have shape %s", got)
	}
}

func TestPartialShapes(t *testing.T) {
	var nothing op.Fact
	for _, test := range []struct {
		want  string
		name  string
		attrs op.Attrs
		facts []op.Fact
	}{
		{"[3,4]", "Reshape", nil, []op.Fact{sized(2, 6), listing(unknown, 4)}},
		{"[?,0]", "Reshape", nil, []op.Fact{sized(0, 6), listing(unknown, 0)}},
		{"[?,?]", "Reshape", nil, []op.Fact{nothing, sized(2)}},
		{"[...]", "Squeeze", nil, []op.Fact{sized(1, -1)}},
		{"[1]", "Squeeze", op.With("squeeze_dims", []int{1}), []op.Fact{sized(1, -1)}},
		{"[?,2]", "Fill", nil, []op.Fact{listing(unknown, 2), sized()}},
		{"[3,2,4]", "Pack", op.With("axis", 1), []op.Fact{sized(3, -1), sized(-1, 4)}},
		{"[2,7]", "ConcatV2", nil, []op.Fact{sized(-1, 3), sized(2, 4), op.FactOf(num(1))}},
		{"[2,?]", "ConcatV2", nil, []op.Fact{nothing, sized(2, 4), op.FactOf(num(1))}},
		{"[?,2]", "Split", op.With("num_split", 3), []op.Fact{op.FactOf(num(1)), sized(-1, 6)}},
		{"[?,3,5]", "StridedSlice", nil, []op.Fact{sized(4, 6, 5), listing(unknown, 0), listing(4, 6), listing(1, 2)}},
		{"[6]", "StridedSlice", op.With("shrink_axis_mask", 1), []op.Fact{sized(-1, 6), nothing, nothing, listing(1)}},
		{"[2,5,8]", "GatherV2", op.With("batch_dims", 1), []op.Fact{sized(-1, 9, 8), sized(2, 5), op.FactOf(num(1))}},
		{"[?,5]", "Pad", nil, []op.Fact{sized(-1, 0), op.FactOf(count(2, 2))}},
		{"[?,6,0]", "Tile", nil, []op.Fact{sized(2, 3, -1), listing(unknown, 2, 0)}},
		{"[3,?]", "Transpose", nil, []op.Fact{sized(-1, 3), listing(1, 0)}},
		{"[?,?,10,3]", "DepthToSpace", op.With("block_size", 2), []op.Fact{sized(-1, -1, 5, 12)}},
		{"[?,1,3]", "ExpandDims", nil, []op.Fact{sized(-1, 3), op.FactOf(num(1))}},
		{"[2,4]", "Slice", nil, []op.Fact{sized(-1, 5), listing(unknown, 1), listing(2, -1)}},
		{"[?,3]", "SplitV", op.With("num_split", 2), []op.Fact{sized(-1, 5), listing(-1, 2), op.FactOf(num(1))}},
		{"[?,3]", "BroadcastTo", nil, []op.Fact{sized(1, 3), sized(2)}},
		{"[?,7]", "GatherNd", nil, []op.Fact{sized(4, 5, 7), sized(-1, 2)}},
		{"[?,9]", "OneHot", nil, []op.Fact{sized(-1), op.FactOf(num(9)), nothing, nothing}},
		{"[?,2]", "Where", nil, []op.Fact{sized(-1, 3)}},
		{"[?,3]", "DynamicPartition", op.With("num_partitions", 2), []op.Fact{sized(5, 3), sized(5)}},
		{"[?,3,8]", "SpaceToBatchND", nil, []op.Fact{sized(-1, 5, 8), listing(2), op.FactOf(count(1, 2))}},
		{"[?,2,4]", "MatrixDiagPartV3", nil, []op.Fact{sized(-1, 4, 5), listing(0, 1), nothing}},
	} {
		if got := inferred(t, test.name, test.attrs, test.facts...).Shape.String(); got != test.want {
			t.Errorf("%s of %v has shape %s, want %s", test.name, test.facts, got, test.want)
		}
	}
}
