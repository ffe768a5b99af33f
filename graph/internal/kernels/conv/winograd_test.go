package conv

import (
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
		want := d.Run("Conv2D", r.attrs(), widened(input), widened(filter))[0]
		residual := r.filled(want.Shape()...)

		node, _, err := d.Prepare("Conv2D", r.attrs(), input.Tensor, filter.Tensor)
		if err != nil {
			t.Fatal(err)
		}
		s, kernel, err := convolveAndFinish[float32](node)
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
		plan := func(*op.Context, *tensor.Tensor) gemm.Epilogue {
			return gemm.Epilogue{{Action: gemm.Add, Data: added, Whole: true}}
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
