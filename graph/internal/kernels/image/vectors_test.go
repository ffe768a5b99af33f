package image

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

var nan, inf = float32(math.NaN()), float32(math.Inf(1))

// onEveryPath returns an op's first output, after checking that each path gives the bits that plain Go does.
func onEveryPath(t *testing.T, name string, attrs op.Attrs, inputs ...*tensor.Tensor) *tensor.Tensor {
	t.Helper()
	defer func(chosen simd.Path) { path = chosen }(path)
	d := kerneltest.New(t, Ops())
	path = simd.Go
	want := d.Run(name, attrs, inputs...)[0]
	for _, path = range simd.Supported()[1:] {
		if got := d.Run(name, attrs, inputs...)[0]; !bytes.Equal(got.Bytes(), want.Bytes()) {
			kerneltest.Near(t, got, want, 0) // Only a NaN's bits may differ.
		}
	}
	return want
}

// eachTap visits the pairs of a new element and an old one, with the product of their row's and column's weights.
func eachTap(f filter, from, to batch, visit func(fresh, old int, weight float32)) {
	s := sampling{}
	for i := range to.shape().Size() {
		image, row, col, channel := i/to.line()/to.height, i/to.line()%to.height, i/to.channels%to.width, i%to.channels
		for _, y := range f(nil, s.along(from.height, to.height), row) {
			for _, x := range f(nil, s.along(from.width, to.width), col) {
				visit(i, (image*from.height+int(y.pixel))*from.line()+int(x.pixel)*from.channels+channel, y.weight*x.weight)
			}
		}
	}
}

func TestResizesAndGradientsAreSumsOverTaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, channels := range []int{1, 2, 3, 4, 5, 8, 9, 21, 83, 400} {
		for _, sides := range [][4]int{{1, 1, 3, 2}, {7, 23, 3, 10}, {5, 4, 19, 11}, {9, 3, 4, 13}, {2, 17, 5, 1}} {
			from, to := batch{2, sides[0], sides[1], channels}, batch{2, sides[2], sides[3], channels}
			samples := generated(from.shape().Size(), func(int) uint8 { return uint8(random.IntN(8)) })
			levels := generated(len(samples), func(i int) float32 { return float32(samples[i]) })
			grads := generated(to.shape().Size(), func(int) float32 { return random.Float32() })
			images, size := tensor.Of(levels, from.shape()...), ints(int32(to.height), int32(to.width))
			for name, f := range map[string]filter{"Bilinear": linearTaps, "Bicubic": cubicTaps, "Area": areaTaps, "NearestNeighbor": nearestTaps} {
				t.Run(fmt.Sprint(name, from, to), func(t *testing.T) {
					forward, backward := make([]float32, len(grads)), make([]float32, len(levels))
					eachTap(f, from, to, func(fresh, old int, weight float32) {
						forward[fresh] += levels[old] * weight
						backward[old] += grads[fresh] * weight
					})
					check := func(want *tensor.Tensor, name string, inputs ...*tensor.Tensor) {
						kerneltest.Near(t, onEveryPath(t, "Resize"+name, nil, inputs...), want, 1e-5)
					}
					resized, gradient := tensor.Of(forward, to.shape()...), tensor.Of(backward, from.shape()...)
					check(resized, name, images, size)
					if name == "NearestNeighbor" {
						check(gradient, name+"Grad", tensor.Of(grads, to.shape()...), ints(int32(from.height), int32(from.width)))
						return
					}
					if check(resized, name, tensor.Of(samples, from.shape()...), size); name != "Area" {
						check(gradient, name+"Grad", tensor.Of(grads, to.shape()...), images)
					}
				})
			}
		}
	}
}

func TestCropsOfARampAreTheirPositions(t *testing.T) {
	const side, height, width = 9, 37, 21
	boxes := []float32{0.11, 0.21, 0.83, 0.9, 1.31, 0.7, -0.2, 0.13, -0.4, 1.42, 0.6, -0.31, 2, 2, 3, 3}
	for _, channels := range []int{1, 3, 200} {
		ramp := tensor.Of(generated(side*side*channels, func(i int) uint8 { return uint8(i/channels + i%channels%7) }), 1, side, side, channels)
		for method, snap := range map[string]func(float32) float32{"bilinear": func(x float32) float32 { return x }, "nearest": func(x float32) float32 { return float32(round(x)) }} {
			want := generated(4*height*width*channels, func(i int) float32 {
				b := boxes[i/channels/width/height*4:]
				y, isRowInside := cropPosition(b[0], b[2], i/channels/width%height, height, side)
				x, isColInside := cropPosition(b[1], b[3], i/channels%width, width, side)
				if !isRowInside || !isColInside {
					return -1
				}
				return side*snap(y) + snap(x) + float32(i%channels%7)
			})
			attrs := op.With("method", method, "extrapolation_value", float32(-1))
			got := onEveryPath(t, "CropAndResize", attrs, ramp, tensor.Of(boxes, 4, 4), ints(0, 0, 0, 0), ints(height, width))
			kerneltest.Near(t, got, tensor.Of(want, 4, height, width, channels), 1e-5)
		}
	}
}

func TestColorsAreTheSameOnEveryPath(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, count := range []int{16, 17, 50, 9000} {
		colors := generated(3*count, func(int) float32 {
			return []float32{0, 0.5, nan, inf, -inf, -1, random.Float32()}[min(random.IntN(20), 6)]
		})
		onEveryPath(t, "RGBToHSV", nil, tensor.Of(colors, count, 3))
		onEveryPath(t, "HSVToRGB", nil, tensor.Of(colors, count, 3))
	}
}

func TestContrastIsAboutEachChannelsMean(t *testing.T) {
	random, d := rand.New(rand.NewPCG(5, 6)), kerneltest.New(t, Ops())
	for _, b := range []batch{{2, 31, 37, 3}, {3, 2, 3, 1}, {2, 3, 2, runLength + 5}, {1, 400, 401, 1}} {
		levels, size := generated(b.shape().Size(), func(int) float32 { return random.Float32() }), b.height*b.line()
		means, meanOf := make([]float64, b.count*b.channels), func(i int) int { return i/size*b.channels + i%b.channels }
		for i, level := range levels {
			means[meanOf(i)] += float64(level) / float64(b.height*b.width)
		}
		want := generated(len(levels), func(i int) float32 { return 3*levels[i] - 2*float32(means[meanOf(i)]) })
		d.Gives(tensor.Of(want, b.shape()...), "AdjustContrastv2", nil, tensor.Of(levels, b.shape()...), scalar(3))
	}
}

func TestSuppressionIsGreedy(t *testing.T) {
	const n, maxOverlap = 500, 0.25
	random := rand.New(rand.NewPCG(7, 8))
	var corners []float32
	for range n {
		y, x := float32(random.IntN(60)), float32(random.IntN(60))
		corners = append(corners, y, x, y+float32(1+random.IntN(8)), x+float32(1+random.IntN(8)))
	}
	overlap := func(a, b []float32) float32 {
		shared := max(min(a[2], b[2])-max(a[0], b[0]), 0) * max(min(a[3], b[3])-max(a[1], b[1]), 0)
		return shared / ((a[2]-a[0])*(a[3]-a[1]) + (b[2]-b[0])*(b[3]-b[1]) - shared)
	}
	for _, sigma := range []float32{0, 0.5} {
		scores := generated(n, func(int) float32 { return random.Float32() })
		got := onEveryPath(t, "NonMaxSuppressionV5", nil, tensor.Of(corners, n, 4), floats(scores...), tensor.Scalar[int32](n), scalar(maxOverlap), scalar(0.1), scalar(sigma))
		var want []int32
		for slices.Max(scores) > 0.1 {
			best := slices.Index(scores, slices.Max(scores))
			want, scores[best] = append(want, int32(best)), 0
			for i := range scores {
				if shared := overlap(corners[4*best:], corners[4*i:]); sigma > 0 {
					scores[i] *= float32(math.Exp(float64(-0.5 / sigma * shared * shared)))
				} else if shared > maxOverlap {
					scores[i] = 0
				}
			}
		}
		expect.Equal(t, "chosen boxes", tensor.MustData[int32](got), want)
	}
}

func TestWarpsAreTheSameOnEveryPathAndForEveryType(t *testing.T) {
	transforms := tensor.Of([]float32{0.9, 0.3, -20, -0.3, 0.9, 4.5, 0, 0, 2, 0.5, -7.5, 0.25, 1, 3, -0.125, 0}, 2, 8)
	for _, channels := range []int{1, 3, 19} {
		levels, shape := generated(2*9*40*channels, func(i int) uint8 { return uint8(i * 47) }), []int{2, 9, 40, channels}
		for _, mode := range fillModes {
			for _, interpolation := range []string{"NEAREST", "BILINEAR"} {
				warped := func(images *tensor.Tensor) *tensor.Tensor {
					attrs := op.With("interpolation", interpolation, "fill_mode", mode)
					return onEveryPath(t, "ImageProjectiveTransformV3", attrs, images, transforms, ints(7, warpRun+21), scalar(9))
				}
				want := tensor.MustData[float64](warped(tensor.Of(generated(len(levels), func(i int) float64 { return float64(levels[i]) }), shape...)))
				singles := warped(tensor.Of(generated(len(levels), func(i int) float32 { return float32(levels[i]) }), shape...))
				expect.Equal(t, "floats", tensor.MustData[float32](singles), generated(len(want), func(i int) float32 { return float32(want[i]) }))
				expect.Equal(t, "bytes", warped(tensor.Of(levels, shape...)).Bytes(), generated(len(want), func(i int) uint8 { return uint8(want[i]) }))
			}
		}
	}
}

// The expected results are TensorFlow's.
func TestNaNGoesWhereItDoesInTensorFlow(t *testing.T) {
	d, row := kerneltest.New(t, Ops()), strip(1, 2, 3, nan, 5, 6)
	d.Gives(strip(1, nan, nan, nan, nan, 6), "ResizeBicubic", nil, row, ints(1, 6))
	d.Gives(strip(1, 2, nan, nan, nan, 6), "ScaleAndTranslate", op.With("kernel_type", "triangle"), row, ints(1, 6), floats(1, 1), floats(0, 0))
	d.Gives(tensor.Of([]float32{nan, 0.6, 0.5, 0, 0, 0.2}, 2, 3), "RGBToHSV", nil, tensor.Of([]float32{nan, 0.5, 0.2, 0.5, nan, 0.2}, 2, 3))
	boxes := tensor.Of([]float32{0, 0, 1, 1, nan, 0, 1, 1, 2, 2, nan, 3}, 3, 4)
	d.Gives(ints(0, 2), "NonMaxSuppressionV3", nil, boxes, floats(0.9, 0.8, 0.7), tensor.Scalar[int32](3), scalar(0.5), scalar(0))
}
