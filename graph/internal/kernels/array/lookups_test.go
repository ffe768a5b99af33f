package array

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestWhereListsEveryNonzeroElement(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2))
	for _, shape := range []tensor.Shape{{0, 3}, {63}, {70_001}, {700, 101}, {11, 3001, 2}, {2, 3, 5, 7}} {
		for _, rarity := range []int{1, 3, 500} {
			bytes, singles, want := make([]uint8, shape.Size()), make([]float32, shape.Size()), []int64{}
			for i := range bytes {
				if random.IntN(rarity) > 0 {
					continue
				}
				bytes[i], singles[i] = 1<<random.IntN(8), random.Float32()+1
				for axis, size := range shape {
					want = append(want, int64(i/shape[axis+1:].Size()%size))
				}
			}
			d.Gives(tensor.Of(want, len(want)/len(shape), len(shape)), "Where", nil, tensor.Of(bytes, shape...))
			d.Gives(tensor.Of(want, len(want)/len(shape), len(shape)), "Where", nil, tensor.Of(singles, shape...))
		}
	}
}

func TestABadIndexIsFoundAmongMany(t *testing.T) {
	d, places := kerneltest.New(t, Ops()), make([]int32, 2*40_000)
	for _, bad := range []int32{-1, 3} {
		places[70_001] = bad
		d.Fails(codes.InvalidArgument, "indices[70001]", "GatherV2", nil, count(3), tensor.Of(places), num(0))
		d.Fails(codes.InvalidArgument, "index 35000 is", "GatherNd", nil, count(3, 3), tensor.Of(places, 40_000, 2))
	}
}

func TestUniqueNumbersAsAMapDoes(t *testing.T) {
	checkUnique(t, func(n int) int32 { return int32(n - 100) })
	checkUnique(t, func(n int) int64 { return int64(n) << 40 })
	checkUnique(t, strconv.Itoa)
	checkUnique(t, func(n int) float64 { return [...]float64{math.NaN(), 0, math.Copysign(0, -1), float64(n)}[min(n%8, 3)] })
}

func checkUnique[T int32 | int64 | float64 | string](t *testing.T, element func(int) T) {
	t.Helper()
	random, seen := rand.New(rand.NewPCG(1, 2)), map[T]int32{}
	var x []T
	var numbers, counts []int32
	for range 60_000 {
		value := element(random.IntN(50_000))
		number, ok := seen[value]
		if !ok {
			number, counts = int32(len(counts)), append(counts, 0)
			seen[value] = number
		}
		x, numbers = append(x, value), append(numbers, number)
		counts[number]++
	}
	got := kerneltest.New(t, Ops()).Run("UniqueWithCounts", nil, tensor.Of(x))
	expect.Equal(t, "whether the numbers agree", slices.Equal(tensor.MustData[int32](got[1]), numbers), true)
	expect.Equal(t, "whether the counts agree", slices.Equal(tensor.MustData[int32](got[2]), counts), true)
}
