package random

import (
	"math"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestDrawsMatchThoseOfOneWordAtATime(t *testing.T) {
	defer func(chosen simd.Path) { path = chosen }(path)
	for _, path = range simd.Supported() {
		for _, low := range []uint64{5, math.MaxUint32 - 100, math.MaxUint64 - 300} {
			for _, size := range []int{1, 18, 131, 2501} {
				start := philox{key: 0x1234567890abcdef, low: low, high: 0xfedcba9876543210}
				checkDraws(t, start, size, 1e-6, func(w *wordReader) float32 { return unitFloat(w.word()) })
				checkDraws(t, start, size, 1e-14, func(w *wordReader) float64 { return unitDouble(w.word(), w.word()) })
			}
		}
	}
}

func checkDraws[T kernelutil.Float](t *testing.T, start philox, size int, tolerance float64, unit func(*wordReader) T) {
	t.Helper()
	d := kerneltest.New(t, Ops())
	inputs := []*tensor.Tensor{ints(int32(size)), tensor.Of([]uint64{start.key}), tensor.Of([]uint64{start.low, start.high}), auto}
	check := func(name string, tolerance float64, want []T) {
		kerneltest.Near(t, d.Run(name, op.With("dtype", tensor.DTypeOf[T]()), inputs...)[0], tensor.Of(want[:size]), tolerance)
	}
	pair := func(w *wordReader) []T {
		radius := math.Sqrt(-2 * math.Log(float64(max(unit(w), 1e-7))))
		sin, cos := math.Sincos(float64(T(2 * math.Pi * float64(unit(w)))))
		return []T{T(sin * radius), T(cos * radius)}
	}
	var uniforms, normals, truncated []T
	for w := (wordReader{philox: start}); len(uniforms) < size; {
		uniforms = append(uniforms, unit(&w))
	}
	for w := (wordReader{philox: start}); len(normals) < size; {
		normals = append(normals, pair(&w)...)
	}
	for len(truncated) < size {
		w := wordReader{philox: start.skipped(uint64(len(truncated) * reservedBlocks / 4))}
		for end := len(truncated) + perBlock[T](); len(truncated) < end; {
			for _, x := range pair(&w) {
				if -2 < x && x < 2 && len(truncated) < end {
					truncated = append(truncated, x)
				}
			}
		}
	}
	check("StatelessRandomUniformV2", 0, uniforms)
	check("StatelessRandomNormalV2", tolerance, normals)
	check("StatelessTruncatedNormalV2", tolerance, truncated)

	for _, bounds := range [][2]int32{{3, 4}, {-7, 1000}, {math.MinInt32, math.MaxInt32}} {
		w, want := wordReader{philox: start}, make([]int32, size)
		for i := range want {
			want[i] = bounds[0] + int32(w.word()%uint32(bounds[1]-bounds[0]))
		}
		got := d.Run("StatelessRandomUniformIntV2", nil, append(inputs, tensor.Scalar(bounds[0]), tensor.Scalar(bounds[1]))...)[0]
		kerneltest.Near(t, got, tensor.Of(want), 0)
	}
}

// wordReader hands out a generator's blocks a word at a time.
type wordReader struct {
	philox
	block block
	used  uint
}

func (w *wordReader) word() uint32 {
	i := w.used % 4
	if i == 0 {
		w.block = w.next()
	}
	w.used++
	return w.block[i]
}
