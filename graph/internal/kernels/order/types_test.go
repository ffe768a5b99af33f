package order

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestEveryTypeIsOrderedAsDefined(t *testing.T) {
	defer func(chosen simd.Path) { path = chosen }(path)
	for _, path = range simd.Supported() {
		for _, check := range []func(*testing.T){
			checkType[int8], checkType[uint8], checkType[int16], checkType[uint16], checkType[int32], checkType[uint32],
			checkType[int64], checkType[uint64], checkType[float32], checkType[float64],
		} {
			t.Run(path.String(), check)
		}
	}
}

func checkType[T kernelutil.Real](t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2))
	least, greatest := kernelutil.Extremes[T]()
	special := []T{least, least, 0, greatest}
	if isFloat[T]() {
		special[1], special = T(math.NaN()), append(special, T(math.Copysign(0, -1)))
	}
	for _, shape := range [][2]int{{1, 1}, {7, 3}, {5, 37}, {131, 70}, {5, 700}, {1, pieceLength + 50}, {pieceLength + 50, 2}} {
		// Either any numbers, or many ties, or almost nothing but the worst.
		for _, draw := range []func() T{
			func() T {
				if isFloat[T]() {
					return T(random.NormFloat64())
				}
				return T(random.Uint64())
			},
			func() T { return special[random.IntN(len(special))] },
			func() T { return special[random.IntN(2)+oneIf(random.IntN(300) == 0)] },
		} {
			x := make([]T, shape[0]*shape[1])
			for i := range x {
				x[i] = draw()
			}
			checkExtremes(d, x, shape)
			if shape[0]*shape[1] < pieceLength || shape[0] == 1 && path == simd.Go {
				checkTopK(t, d, x, shape)
			}
			if shape[0]*shape[1] < 1000 {
				checkBounds(d, x, shape)
			}
		}
	}
}

func checkExtremes[T kernelutil.Real](d *kerneltest.Device, x []T, shape [2]int) {
	least, greatest := kernelutil.Extremes[T]()
	for axis := range 2 {
		outputs := shape[1-axis]
		maxima, minima := slices.Repeat([]T{least}, outputs), slices.Repeat([]T{greatest}, outputs)
		highest, lowest := make([]int64, outputs), make([]int64, outputs)
		for i, value := range x {
			at := [2]int{i / shape[1], i % shape[1]}
			if j := at[1-axis]; value > maxima[j] {
				maxima[j], highest[j] = value, int64(at[axis])
			}
			if j := at[1-axis]; value < minima[j] {
				minima[j], lowest[j] = value, int64(at[axis])
			}
		}
		d.Gives(tensor.Of(highest), "ArgMax", nil, tensor.Of(x, shape[:]...), tensor.Scalar(int32(axis)))
		d.Gives(tensor.Of(lowest), "ArgMin", nil, tensor.Of(x, shape[:]...), tensor.Scalar(int32(axis)))
	}
}

func checkTopK[T kernelutil.Real](t *testing.T, d *kerneltest.Device, x []T, shape [2]int) {
	t.Helper()
	var rankings [][]int32
	for row := range slices.Chunk(x, shape[1]) {
		places := make([]int32, len(row))
		for i := range places {
			places[i] = int32(i)
		}
		slices.SortFunc(places, func(a, b int32) int { return cmp.Or(cmp.Compare(row[b], row[a]), cmp.Compare(a, b)) })
		rankings = append(rankings, places)
	}
	for _, k := range []int{1, 3, 5, 20, 60, shape[1]} {
		k = min(k, shape[1])
		var want []int32
		for _, places := range rankings {
			want = append(want, places[:k]...)
		}
		if got := d.Run("TopKV2", nil, tensor.Of(x, shape[:]...), tensor.Scalar(int32(k)))[1]; !slices.Equal(tensor.MustData[int32](got), want) {
			t.Errorf("the top %d of %v %T are at %v, not %v", k, shape, x, got, tensor.Of(want))
		}
	}
}

func checkBounds[T kernelutil.Real](d *kerneltest.Device, values []T, shape [2]int) {
	list := slices.DeleteFunc(slices.Sorted(slices.Values(values)), func(x T) bool { return math.IsNaN(float64(x)) })
	for length := range min(len(list), shape[1]) + 1 {
		var lower, upper []int32
		for _, value := range values {
			lower = append(lower, int32(sort.Search(length, func(i int) bool { return list[i] >= value || math.IsNaN(float64(value)) })))
			upper = append(upper, int32(sort.Search(length, func(i int) bool { return value < list[i] })))
		}
		d.Gives(tensor.Of(lower, 1, len(values)), "LowerBound", nil, tensor.Of(list[:length], 1, length), tensor.Of(values, 1, len(values)))
		d.Gives(tensor.Of(upper, 1, len(values)), "UpperBound", nil, tensor.Of(list[:length], 1, length), tensor.Of(values, 1, len(values)))
	}
}
