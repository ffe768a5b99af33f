package conv

import (
	"math"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
)

func widened(g grid) *tensor.Tensor {
	wide := make([]float64, g.Size())
	for i, value := range tensor.MustData[float32](g.Tensor) {
		wide[i] = float64(value)
	}
	return tensor.Of(wide, g.Shape()...)
}

// Float64 is never tiled, and both ways are exact for small integers.
func TestTilesAgreeWithPatches(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), newRandom()
	for i := range 12 {
		r := trial{random: random, images: 1 + i%3, stride: [2]int{1, 1}, padding: "EXPLICIT", format: "NHWC"}
		for axis := range 2 {
			r.in[axis], r.before[axis], r.after[axis] = 14+random.IntN(9), random.IntN(5), random.IntN(5)
		}
		depth, filters := minChannels+random.IntN(9), minChannels+random.IntN(9)
		input, filter := r.input(depth), r.filled(3, 3, depth, filters)
		if i%2 == 1 { // Some lines then get their epilogue by way of patches.
			tensor.MustData[float32](input.Tensor)[input.Size()/3] = 1 << 19
		}
		want := d.Run("Conv2D", r.attrs(), widened(input), widened(filter))[0]
		residual := r.filled(want.Shape()...)

		node, _, err := d.Prepare("Conv2D", r.attrs(), input.Tensor, filter.Tensor)
		if err != nil {
			t.Fatal(err)
		}
		s, kernel, err := convolve[float32](node)
		if err != nil {
			t.Fatal(err)
		}
		v, _ := s.convolution(input.Shape(), filter.Shape())
		if _, worthwhile := v.tiling(); !worthwhile {
			t.Fatalf("%v is not tiled", input.Shape())
		}
		added, sums := tensor.MustData[float32](residual.Tensor), tensor.MustData[float64](want)
		for j, value := range added {
			sums[j] += float64(value)
		}
		plan := func(*op.Context, *tensor.Tensor, int) *gemm.Epilogue {
			return &gemm.Epilogue{Steps: []gemm.Step{{Action: gemm.Add, Data: added, Whole: true}}}
		}
		for _, threads := range []int{1, 2, 9} { // The later calls find the filter in the cache.
			c, outputs := op.Context{Env: &op.Env{Pool: new(tensor.Pool), Threads: parallel.NewPool(threads)}}, make([]*tensor.Tensor, 1)
			if err := c.Call(func(c *op.Context) error { return kernel(c, plan) }, []*tensor.Tensor{input.Tensor, filter.Freeze()}, outputs); err != nil {
				t.Fatal(err)
			}
			kerneltest.Near(t, widened(grid{outputs[0]}), want, 0)
		}
	}
}

func TestAFiltersGradientByTilesAgreesWithPatches(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), newRandom()
	for range 6 {
		r := trial{random: random, images: 4, stride: [2]int{1, 1}, padding: "EXPLICIT", format: "NHWC"}
		for axis := range 2 { // Even with no padding, that makes enough tiles.
			r.in[axis], r.before[axis], r.after[axis] = 14+random.IntN(4), random.IntN(5), random.IntN(5)
		}
		depth, filters := minChannels+random.IntN(9), minChannels+random.IntN(9)
		input, sizes := r.input(depth), tensor.Of([]int32{3, 3, int32(depth), int32(filters)})
		gradient := r.filled(d.Run("Conv2D", r.attrs(), input.Tensor, blank(3, 3, depth, filters))[0].Shape()...)
		want := d.Run("Conv2DBackpropFilter", r.attrs(), widened(input), sizes, widened(gradient))[0]
		kerneltest.Near(t, widened(grid{d.Run("Conv2DBackpropFilter", r.attrs(), input.Tensor, sizes, gradient.Tensor)[0]}), want, 0)
	}
}

// closeTo compares with float64, which is never tiled. An element may be off by a small share of the sum of its terms' magnitudes.
func closeTo(t *testing.T, d *kerneltest.Device, name string, attrs op.Attrs, inputs ...*tensor.Tensor) {
	t.Helper()
	exact, magnitudes := slices.Clone(inputs), slices.Clone(inputs)
	for i, input := range inputs {
		if input.DType() == tensor.Float32 {
			exact[i], magnitudes[i] = widened(grid{input}), widened(grid{input})
			for j, value := range tensor.MustData[float64](exact[i]) {
				tensor.MustData[float64](magnitudes[i])[j] = math.Abs(value)
			}
		}
	}
	want, bounds := tensor.MustData[float64](d.Run(name, attrs, exact...)[0]), tensor.MustData[float64](d.Run(name, attrs, magnitudes...)[0])
	for i, got := range tensor.MustData[float64](widened(grid{d.Run(name, attrs, inputs...)[0]})) {
		same := got == want[i] || math.IsNaN(got) && math.IsNaN(want[i])
		if !same && !(math.Abs(got-want[i]) <= 1e-5*bounds[i]+1e-5 && !math.IsInf(bounds[i], 0)) {
			t.Fatalf("%s: element %d is %v, not %v", name, i, got, want[i])
		}
	}
}

func TestAnOutlierSparesItsNeighbours(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), newRandom()
	const depth, filters = minChannels + 3, minChannels
	fractions := func(scale float32, dims ...int) *tensor.Tensor {
		values := make([]float32, tensor.Shape(dims).Size())
		for i := range values {
			values[i] = scale * max(random.Float32()-0.3, 0)
		}
		return tensor.Of(values, dims...)
	}
	for _, outlier := range []float32{float32(math.Inf(1)), float32(math.NaN()), -1e9, -99999, math.MaxFloat32 / 2} {
		for spoiled := range 3 {
			r := trial{random: random, images: 4, stride: [2]int{1, 1}, padding: "EXPLICIT", format: "NHWC"}
			for axis := range 2 {
				r.in[axis], r.before[axis], r.after[axis] = 14+random.IntN(2), random.IntN(5), random.IntN(5)
			}
			input, filter := fractions(1, r.images, r.in[0], r.in[1], depth), fractions(0.1, 3, 3, depth, filters)
			clear(tensor.MustData[float32](filter)[4*depth*filters:]) // A causal mask.
			gradient := fractions(1, d.Run("Conv2D", r.attrs(), input, filter)[0].Shape()...)
			values := tensor.MustData[float32]([]*tensor.Tensor{input, filter, gradient}[spoiled])
			values[random.IntN(len(values))] = outlier
			closeTo(t, d, "Conv2D", r.attrs(), input, filter)
			closeTo(t, d, "Conv2DBackpropInput", r.attrs(), tensor.Of([]int32{4, int32(r.in[0]), int32(r.in[1]), depth}), filter, gradient)
			closeTo(t, d, "Conv2DBackpropFilter", r.attrs(), input, tensor.Of([]int32{3, 3, depth, filters}), gradient)
		}
	}
}

func TestOnlyTheLinesRoundAnOutlierLeaveTheFastPath(t *testing.T) {
	const side, lines = 12, 6
	along := axis{in: side, out: lines, taps: pointSide, stride: tileSide, dilation: 1, before: 1}
	tiles := geometry{rank: 4, images: 2, channels: minChannels, axes: [...]axis{unitAxis, along, along}}
	for _, test := range []struct {
		name  string
		pixel func(row, col int) float64
		want  []int
	}{
		{"large", func(row, col int) float64 { return 1e4 + float64(row*col) }, nil},
		{"tiny", func(row, col int) float64 { return 1e-20 * float64(1+row*col) }, nil},
		{"sparse", func(row, col int) float64 { return float64(row * col % 3 * 100) }, nil},
		{"a steep slope", func(_, col int) float64 { return math.Pow(2.5, float64(col)) }, nil},
		{"a spike among zeros", func(row, col int) float64 { return map[[2]int]float64{{13, 0}: 1e4}[[2]int{row, col}] }, []int{6, 7}},
		{"a spike among tiny", func(row, col int) float64 { return 1e-9 + map[[2]int]float64{{11, 11}: 1}[[2]int{row, col}] }, []int{5}},
	} {
		images := make([]float32, 2*side*side*minChannels)
		for pixel := range 2 * side * side {
			images[pixel*minChannels+pixel%minChannels] = float32(test.pixel(pixel/side, pixel%side))
		}
		var got []int
		for f, line := (outlierFinder{tiles: &tiles, images: images}), 0; line < 2*lines; line++ {
			if f.hasOutlier(line) {
				got = append(got, line)
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: lines %v have outliers, not %v", test.name, got, test.want)
		}
	}
}
