package arith_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// shapes returns some that cross the edges of tiles and of threads' shares, and then small random ones.
func shapes(random *rand.Rand) []tensor.Shape {
	all := []tensor.Shape{{70001}, {3, 9001}, {9001, 5}, {300, 1, 130}, {2, 9, 2100}, {260, 2, 67}, slices.Repeat([]int{2}, 12)}
	all = slices.Repeat(all, 3)
	for range 150 {
		shape := make(tensor.Shape, random.IntN(6))
		for i := range shape {
			shape[i] = 1 + random.IntN(4)
		}
		all = append(all, shape)
	}
	return all
}

func randomInts(random *rand.Rand, shape tensor.Shape) (*tensor.Tensor, []int32) {
	t := filled[int32](shape, 0)
	data := tensor.MustData[int32](t)
	for i := range data {
		data[i] = random.Int32()
	}
	return t, data
}

// project returns the element of a tensor of shape small that is broadcast to element i of one of shape full.
func project(i int, full, small tensor.Shape) int {
	at, stride := 0, 1
	for back := 1; back <= len(small); back++ {
		size, kept := full[len(full)-back], small[len(small)-back]
		at, stride, i = at+i%size%kept*stride, stride*kept, i/size
	}
	return at
}

func checkInts(t *testing.T, got *tensor.Tensor, shape tensor.Shape, want []int32, inputs ...any) {
	t.Helper()
	if !got.Shape().Equal(shape) || !slices.Equal(tensor.MustData[int32](got), want) {
		t.Fatalf("%v: got %v, want %v", inputs, got, tensor.Of(want, shape...))
	}
}

func TestBroadcastingMatchesItsTwin(t *testing.T) {
	d, random := kerneltest.New(t, arith.Ops()), rand.New(rand.NewPCG(1, 1))
	for _, shape := range shapes(random) {
		sides := [2]tensor.Shape{slices.Clone(shape), slices.Clone(shape)}
		for axis := range shape {
			if side := random.IntN(3); side < 2 {
				sides[side][axis] = 1
			}
		}
		for side := random.IntN(2); len(sides[side]) > 0 && sides[side][0] == 1; {
			sides[side] = sides[side][1:]
		}
		left, x := randomInts(random, sides[0])
		right, y := randomInts(random, sides[1])
		want := make([]int32, shape.Size())
		for i := range want {
			want[i] = x[project(i, shape, sides[0])] - y[project(i, shape, sides[1])]
		}
		checkInts(t, d.Run("Sub", nil, left, right)[0], shape, want, sides)
	}
}

func TestSumMatchesItsTwin(t *testing.T) {
	d, random := kerneltest.New(t, arith.Ops()), rand.New(rand.NewPCG(2, 2))
	for _, shape := range shapes(random) {
		input, x := randomInts(random, shape)
		for range 3 {
			kept, axes := slices.Clone(shape), []int32{}
			for _, axis := range random.Perm(len(shape))[:random.IntN(len(shape)+1)] {
				kept[axis], axes = 1, append(axes, int32(axis))
			}
			want := make([]int32, kept.Size())
			for i, value := range x {
				want[project(i, shape, kept)] += value
			}
			checkInts(t, d.Run("Sum", op.With("keep_dims", true), input, i32(axes...))[0], kept, want, shape, axes)
		}
	}
}

func TestCumsumMatchesItsTwin(t *testing.T) {
	d, random := kerneltest.New(t, arith.Ops()), rand.New(rand.NewPCG(3, 3))
	for _, shape := range shapes(random) {
		if len(shape) == 0 {
			continue
		}
		input, x := randomInts(random, shape)
		axis, exclusive, reverse := random.IntN(len(shape)), random.IntN(2) == 0, random.IntN(2) == 0
		want, stride := make([]int32, len(x)), shape[axis+1:].Size()
		totals := make(map[int]int32) // by the first element of each lane
		for i := range x {
			if reverse {
				i = len(x) - 1 - i
			}
			lane := i - i/stride%shape[axis]*stride
			totals[lane] += x[i]
			if want[i] = totals[lane]; exclusive {
				want[i] -= x[i]
			}
		}
		attrs := op.With("exclusive", exclusive, "reverse", reverse)
		checkInts(t, d.Run("Cumsum", attrs, input, tensor.Scalar(int32(axis)))[0], shape, want, shape, axis, attrs)
	}
}

func TestLongFloat32SumsAreAccurate(t *testing.T) {
	d, tenths := kerneltest.New(t, arith.Ops()), filled[float32](tensor.Shape{500000, 2}, 0.1)
	kerneltest.Near(t, d.Run("Sum", nil, tenths, i32(0, 1))[0], tensor.Scalar[float32](100000), 0)
	kerneltest.Near(t, d.Run("Mean", nil, tenths, i32(0))[0], f32(0.1, 0.1), 0)
}
