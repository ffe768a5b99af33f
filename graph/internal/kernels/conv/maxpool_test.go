package conv

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestWidenedPoolsAgreeWithThoseOfInt64(t *testing.T) {
	checkWidened[int8](t)
	checkWidened[uint8](t)
	checkWidened[int16](t)
	checkWidened[uint16](t)
	checkWidened[int32](t)
}

func checkWidened[T int8 | int16 | int32 | uint8 | uint16](t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2))
	narrow, wide := make([]T, 2*13*17*6), make([]int64, 2*13*17*6)
	for i := range narrow {
		narrow[i] = T(random.Uint32())
		wide[i] = int64(narrow[i])
	}
	for _, window := range [][]int{{1, 3, 2, 1}, {1, 1, 1, 3}, {1, 1, 1, 1}} {
		attrs := op.With("ksize", window, "strides", []int{1, 1, window[2], window[3]}, "padding", "SAME")
		got, want := d.Run("MaxPool", attrs, tensor.Of(narrow, 2, 13, 17, 6))[0], d.Run("MaxPool", attrs, tensor.Of(wide, 2, 13, 17, 6))[0]
		if !got.Shape().Equal(want.Shape()) || !slices.EqualFunc(tensor.MustData[T](got), tensor.MustData[int64](want), func(a T, b int64) bool { return int64(a) == b }) {
			t.Errorf("a window of %v gives %v, not %v", window, got, want)
		}
	}
}

func TestTiesAgreeWithALoop(t *testing.T) {
	for _, path := range simd.Supported() {
		checkTies[float32](t, path, tiesFloat32)
		checkTies[float64](t, path, tiesFloat64)
	}
}

func checkTies[T kernelutil.Float](t *testing.T, path simd.Path, routine int) {
	const windows, stride = 5, 2
	random, size, pixels := rand.New(rand.NewPCG(1, 2)), tensor.DTypeOf[T]().Size(), []int{0, 1, 2, 11}
	for _, channels := range []int{1, 7, 16, 37} {
		numbers := func(count int) []T {
			values := make([]T, count*channels)
			for i := range values {
				values[i] = T(random.IntN(3)) + []T{0, 4e-6, 1e-4}[random.IntN(3)]
			}
			return values
		}
		got, input, pooled, gradient := numbers(21), numbers(21), numbers(windows), numbers(windows)
		want := slices.Clone(got)
		a := tiesArgs{
			output: unsafe.Pointer(&got[0]), input: unsafe.Pointer(&input[0]), pooled: unsafe.Pointer(&pooled[0]), gradient: unsafe.Pointer(&gradient[0]),
			step: stride * channels * size, windows: windows, tapCount: len(pixels), channels: channels,
		}
		for _, pixel := range pixels {
			a.taps = append(a.taps, int64(pixel*channels*size))
		}
		runTies(path, routine, &a)
		for i, maximum := range pooled {
			for _, pixel := range pixels {
				if at := (i/channels*stride+pixel)*channels + i%channels; math.Abs(float64(input[at]-maximum)) < 1e-5 {
					want[at] += gradient[i]
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%v with %d channels gives %v, not %v", path, channels, got, want)
		}
	}
}
