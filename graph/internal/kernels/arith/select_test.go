package arith_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestSelect(t *testing.T) {
	d, x, y := kerneltest.New(t, arith.Ops()), tensor.Of([]string{"a", "b", "c", "d"}, 2, 2), filled(tensor.Shape{2, 2}, "-")
	d.Gives(y, "Select", nil, tensor.Scalar(false), x, y)
	d.Gives(tensor.Of([]string{"a", "b", "-", "-"}, 2, 2), "Select", nil, vec(true, false), x, y)
	d.Gives(tensor.Of([]string{"a", "-", "c", "-"}, 2, 2), "SelectV2", nil, vec(true, false), x, y)
	d.Gives(zeros(0, 2), "SelectV2", nil, vec(true, false), zeros(0, 1), zeros())
	d.Fails(codes.InvalidArgument, "each row or element", "Select", nil, vec(true), x, y)
	d.Fails(codes.InvalidArgument, "each row or element", "Select", nil, vec(true), zeros(), zeros())
	d.Fails(codes.InvalidArgument, "one shape", "Select", nil, tensor.Scalar(true), zeros(2), zeros(1))
	d.Fails(codes.InvalidArgument, "don't broadcast", "SelectV2", nil, vec(true, true, true), x, y)
}

func TestSelectV2MatchesItsTwin(t *testing.T) {
	d, random := kerneltest.New(t, arith.Ops()), rand.New(rand.NewPCG(4, 4))
	for _, shape := range shapes(random) {
		sides := [3]tensor.Shape{slices.Clone(shape), slices.Clone(shape), slices.Clone(shape)}
		for axis := range shape {
			for _, side := range random.Perm(3)[:random.IntN(3)] {
				sides[side][axis] = 1
			}
		}
		condition := filled(sides[0], false)
		chosen := tensor.MustData[bool](condition)
		for i := range chosen {
			chosen[i] = random.IntN(2) == 0
		}
		left, x := randomInts(random, sides[1])
		right, y := randomInts(random, sides[2])
		want := make([]int32, shape.Size())
		for i := range want {
			if want[i] = y[project(i, shape, sides[2])]; chosen[project(i, shape, sides[0])] {
				want[i] = x[project(i, shape, sides[1])]
			}
		}
		checkInts(t, d.Run("SelectV2", nil, condition, left, right)[0], shape, want, sides)
	}
}
