package array

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/race"
)

// trial checks ops on one tensor against their definitions, an element at a time.
type trial struct {
	*kerneltest.Device
	*rand.Rand
	t *testing.T
	x *tensor.Tensor
}

// check compares got with the tensor of this shape whose element at each position
// is that of x at where(position), or zero if that is nil.
func (r trial) check(name string, got *tensor.Tensor, shape tensor.Shape, where func(at []int) []int) {
	r.t.Helper()
	want, err := tensor.New(r.x.DType(), shape)
	if err != nil {
		r.t.Fatal(err)
	}
	at := make([]int, len(shape))
	for i := range want.Size() {
		for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
			at[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		if position := where(at); position != nil {
			tensor.Copy(want, i, r.x, offsetIn(r.x.Shape(), position), 1)
		}
	}
	if !got.Shape().Equal(shape) || !want.DType().IsPlain() || string(got.Bytes()) != string(want.Bytes()) {
		if kerneltest.Near(r.t, got, want, 0); r.t.Failed() {
			r.t.Fatalf("%s of %v%v is wrong", name, r.x.DType(), r.x.Shape())
		}
	}
}

func offsetIn(shape tensor.Shape, position []int) (offset int) {
	for axis, size := range shape {
		offset = offset*size + position[axis]
	}
	return offset
}

func indices(values []int, dims ...int) *tensor.Tensor {
	wide := make([]int64, len(values))
	for i, value := range values {
		wide[i] = int64(value)
	}
	return tensor.Of(wide, dims...)
}

func (r trial) transpose() {
	perm := r.Perm(r.x.Rank())
	shape, source := make([]int, len(perm)), make([]int, len(perm))
	for i, axis := range perm {
		shape[i] = r.x.Shape()[axis]
	}
	r.check("Transpose", r.Run("Transpose", nil, r.x, indices(perm))[0], shape, func(at []int) []int {
		for i, axis := range perm {
			source[axis] = at[i]
		}
		return source
	})
}

func (r trial) reverse() {
	axes := r.Perm(r.x.Rank())[r.IntN(r.x.Rank()):]
	r.check("ReverseV2", r.Run("ReverseV2", nil, r.x, indices(axes))[0], r.x.Shape(), func(at []int) []int {
		for _, axis := range axes {
			at[axis] = r.x.Shape()[axis] - 1 - at[axis]
		}
		return at
	})
}

func (r trial) tile() {
	shape, multiples := slices.Clone(r.x.Shape()), slices.Repeat([]int{1}, r.x.Rank())
	for range 2 {
		axis := r.IntN(len(shape))
		multiples[axis] += 1 + r.IntN(1+20/shape[axis])
		shape[axis] = multiples[axis] * r.x.Shape()[axis]
	}
	r.check("Tile", r.Run("Tile", nil, r.x, indices(multiples))[0], shape, func(at []int) []int {
		for axis, size := range r.x.Shape() {
			at[axis] %= size
		}
		return at
	})
}

func (r trial) pad() {
	var shape, margins []int
	for _, size := range r.x.Shape() {
		before, after := r.IntN(2), r.IntN(2)*r.IntN(3)
		shape, margins = append(shape, before+size+after), append(margins, before, after)
	}
	r.check("Pad", r.Run("Pad", nil, r.x, indices(margins, len(shape), 2))[0], shape, func(at []int) []int {
		for axis, size := range r.x.Shape() {
			if at[axis] -= margins[2*axis]; at[axis] < 0 || at[axis] >= size {
				return nil
			}
		}
		return at
	})
}

func (r trial) slice() {
	var shape, begin, steps []int
	for _, size := range r.x.Shape() {
		step, first := []int{1, 1, 1, 2, -1, -3}[r.IntN(6)], r.IntN(min(size, 2))
		shape = append(shape, (size-1-first)/abs(step)+1)
		if step < 0 {
			first = size - 1 - first
		}
		begin, steps = append(begin, first), append(steps, step)
	}
	toEnd, bounds := op.With("end_mask", -1), tensors{indices(begin), indices(begin), indices(steps)}
	part := r.Run("StridedSlice", toEnd, append(tensors{r.x}, bounds...)...)[0]
	r.check("StridedSlice", part, shape, func(at []int) []int {
		for axis := range at {
			at[axis] = begin[axis] + at[axis]*steps[axis]
		}
		return at
	})
	restored := r.Run("StridedSliceGrad", toEnd, slices.Concat(tensors{indices(r.x.Shape())}, bounds, tensors{part})...)[0]
	r.check("StridedSliceGrad", restored, r.x.Shape(), func(at []int) []int {
		for axis, step := range steps {
			if distance := at[axis] - begin[axis]; distance%step != 0 || distance/step < 0 {
				return nil
			}
		}
		return at
	})
}

func (r trial) concatAndSplit() {
	axis, shape := r.IntN(r.x.Rank()), slices.Clone(r.x.Shape())
	shape[axis] *= 2
	mirror := r.Run("ReverseV2", nil, r.x, vec(int32(axis)))[0]
	both := r.Run("ConcatV2", nil, mirror, r.x, num(int32(axis)))[0]
	r.check("ConcatV2", both, shape, func(at []int) []int {
		size := r.x.Shape()[axis]
		at[axis] = max(at[axis]-size, size-1-at[axis])
		return at
	})
	halves := r.Run("Split", op.With("num_split", 2), num(int32(axis)), both)
	r.check("Split", halves[1], r.x.Shape(), func(at []int) []int { return at })
}

func (r trial) gather() {
	dims, axis := r.x.Shape(), r.IntN(r.x.Rank())
	batch, shape := r.IntN(axis+1), slices.Clone(dims)
	shape[axis] = 1 + r.IntN(2*dims[axis])
	picksShape := slices.Concat(dims[:batch], shape[axis:axis+1])
	picks := numbered(func(int) int32 { return r.Int32N(int32(dims[axis])) }, picksShape...)
	got := r.Run("GatherV2", op.With("batch_dims", batch), r.x, picks, num(int32(axis)))[0]
	r.check("GatherV2", got, shape, func(at []int) []int {
		at[axis] = int(tensor.MustData[int32](picks)[offsetIn(dims[:batch], at)*shape[axis]+at[axis]])
		return at
	})
}

func (r trial) roll() {
	shape, axes := r.x.Shape(), r.Perm(r.x.Rank())
	shifts := make([]int, len(axes))
	for i := range shifts {
		shifts[i] = r.IntN(200) - 100
	}
	r.check("Roll", r.Run("Roll", nil, r.x, indices(shifts), indices(axes))[0], shape, func(at []int) []int {
		for i, axis := range axes {
			at[axis] = (at[axis] - shifts[i] + 100*shape[axis]) % shape[axis]
		}
		return at
	})
}

func (r trial) mirror() {
	shape, margins := slices.Clone(r.x.Shape()), make([]int, 2*r.x.Rank())
	for i := range margins {
		margins[i] = r.IntN(min(r.x.Shape()[i/2], 4))
		shape[i/2] += margins[i]
	}
	got := r.Run("MirrorPad", op.With("mode", "REFLECT"), r.x, indices(margins, len(shape), 2))[0]
	r.check("MirrorPad", got, shape, func(at []int) []int {
		for axis, size := range r.x.Shape() {
			at[axis] = size - 1 - abs(size-1-abs(at[axis]-margins[2*axis]))
		}
		return at
	})
}

func (r trial) blocks() {
	if r.x.Rank() < 2 {
		return
	}
	shape, block, before := slices.Clone(r.x.Shape()), 1+r.IntN(3), r.IntN(4)
	batch, side := shape[0], shape[1]
	shape[0], shape[1] = batch*block, (before+side)/block+1
	margins := indices([]int{before, shape[1]*block - side - before}, 1, 2)
	got := r.Run("SpaceToBatchND", nil, r.x, indices([]int{block}), margins)[0]
	r.check("SpaceToBatchND", got, shape, func(at []int) []int {
		if at[0], at[1] = at[0]%batch, at[1]*block+at[0]/batch-before; at[1] < 0 || at[1] >= side {
			return nil
		}
		return at
	})
	r.check("BatchToSpaceND", r.Run("BatchToSpaceND", nil, got, indices([]int{block}), margins)[0], r.x.Shape(), slices.Clone)
}

func (r trial) all() {
	for _, check := range []func(){r.transpose, r.reverse, r.tile, r.pad, r.slice, r.concatAndSplit, r.gather, r.roll, r.mirror, r.blocks} {
		check()
	}
}

func maker[T tensor.Element](element func(int) T) func(...int) *tensor.Tensor {
	return func(dims ...int) *tensor.Tensor { return numbered(element, dims...) }
}

func TestEveryKindOfElementMovesAsDefined(t *testing.T) {
	r := trial{Device: kerneltest.New(t, Ops()), Rand: rand.New(rand.NewPCG(1, 1)), t: t}
	for _, numberedAs := range []func(...int) *tensor.Tensor{
		maker(func(i int) int8 { return int8(i) }),
		maker(func(i int) tensor.BF16 { return tensor.BF16(i) }),
		maker(func(i int) float32 { return float32(i) }),
		maker(func(i int) complex64 { return complex(float32(i), 1) }),
		maker(func(i int) complex128 { return complex(1, float64(i)) }),
		maker(strconv.Itoa),
		maker(func(i int) tensor.Handle { return tensor.Handle{Name: strconv.Itoa(i)} }),
		maker(func(i int) tensor.Box { return tensor.Box{Value: &tensor.Encoded{Type: strconv.Itoa(i)}} }),
	} {
		for range 20 {
			dims := []int{1 + r.IntN(80)}
			for range r.IntN(5) {
				dims = slices.Insert(dims, r.IntN(len(dims)+1), 1+r.IntN(min(10, 400/tensor.Shape(dims).Size())))
			}
			r.x = numberedAs(dims...)
			r.all()
		}
	}
}

func TestLargeAndDeepTensorsMoveAsDefined(t *testing.T) {
	r := trial{Device: kerneltest.New(t, Ops()), Rand: rand.New(rand.NewPCG(2, 2)), t: t}
	for _, dims := range []tensor.Shape{{20_001}, {131, 157}, {2, 67, 150}, {7001, 3}, {3, 70, 5, 21}, {2, 2, 1, 2, 2, 2, 2, 1, 2, 2}} {
		r.x = numbered(func(i int) complex128 { return complex(float64(i), 1) }, dims...)
		r.all()
		for range 3 {
			r.transpose()
		}
	}
}

// These shapes are those that vectors serve: a few channels, long lines, and planes with two long sides.
func TestNarrowAndWideTensorsMoveAsDefined(t *testing.T) {
	r := trial{Device: kerneltest.New(t, Ops()), Rand: rand.New(rand.NewPCG(3, 3)), t: t}
	for _, numberedAs := range []func(...int) *tensor.Tensor{
		maker(func(i int) uint8 { return uint8(i % 251) }),
		maker(func(i int) uint16 { return uint16(i) }),
		maker(func(i int) float32 { return float32(i) }),
		maker(func(i int) int64 { return int64(i)<<32 + 1 }),
	} {
		for _, dims := range []tensor.Shape{{301, 2}, {3, 301}, {2, 97, 3}, {300, 1}, {7, 131}, {70, 83}, {150, 2, 3}, {2, 3, 4, 50}} {
			r.x = numberedAs(dims...)
			for range 3 {
				r.all()
			}
		}
	}
}

func smallCalls() []call {
	x := count(2, 3, 2, 4)
	return []call{
		of("Shape", nil, x),
		of("Fill", nil, vec(4, 4), num(1)),
		of("ZerosLike", nil, x),
		of("Pack", nil, num(1), num(2), num(3)),
		of("ConcatV2", nil, x, x, num(1)),
		of("Split", op.With("num_split", 2), num(3), x),
		of("StridedSlice", nil, x, vec(0, 1), vec(2, 2), vec(1, 1)),
		of("GatherV2", nil, x, vec(1, 0), num(0)),
		of("Pad", nil, x, shaped(tensor.Shape{4, 2}, 0, 0, 1, 1, 1, 1, 0, 0)),
		of("Tile", nil, x, vec(1, 2, 1, 1)),
		of("Transpose", nil, x, vec(0, 3, 1, 2)),
		of("ReverseV2", nil, x, vec(1)),
		of("DepthToSpace", op.With("block_size", 2), x),
		of("Reshape", nil, x, vec(-1)),
		of("ExpandDims", nil, count(2, 3), num(0)),
		of("StridedSlice", op.With("shrink_axis_mask", 1), vec(8, 9), vec(0), vec(1), vec(1)),
		of("Unpack", op.With("num", 2), x),
		of("Slice", nil, x, vec(0, 1, 0, 0), vec(2, 1, 2, 4)),
		of("SplitV", op.With("num_split", 2), x, vec(1, 3), num(3)),
		of("BroadcastTo", nil, count(4), vec(3, 4)),
		of("BroadcastGradientArgs", nil, vec(3, 4), vec(4)),
		of("GatherNd", nil, x, count(1, 2)),
		of("TensorScatterAdd", nil, count(3), count(2, 1), count(2)),
		of("OneHot", nil, vec(1), num(3), num(1), num(0)),
	}
}

func TestSmallCallsDoNotAllocate(t *testing.T) {
	if race.Enabled {
		t.Skip("under the race detector, pools drop what they are given")
	}
	for _, test := range smallCalls() {
		if allocations := testing.AllocsPerRun(20, test.prepared(t, func(tensors) {})); allocations > 0 {
			t.Errorf("%s allocates %v times", test.name, allocations)
		}
	}
}

func BenchmarkOps(b *testing.B) {
	matrix, images := count(1024, 1024), count(8, 64, 64, 32)
	for _, test := range append(smallCalls(),
		of("Transpose", nil, matrix, vec(1, 0)),
		of("Transpose", nil, images, vec(0, 3, 1, 2)),
		of("Transpose", nil, count(8, 224, 224, 3), vec(0, 3, 1, 2)),
		of("ConcatV2", nil, images, images, num(3)),
		of("Pad", nil, images, shaped(tensor.Shape{4, 2}, 0, 0, 1, 1, 1, 1, 0, 0)),
		of("GatherV2", nil, matrix, count(1024), num(0)),
	) {
		b.Run(test.name+test.inputs[0].Shape().String(), func(b *testing.B) {
			run := test.prepared(b, func(tensors) {})
			for b.Loop() {
				run()
			}
		})
	}
}
