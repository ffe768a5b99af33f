package systemtest

import (
	"math"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestOnlyOneOfTwoSoftmaxesFusesWithTheirProduct(t *testing.T) {
	b := newBuilder(t)
	x := b.Placeholder("x", tensor.Float32)
	weights := func(flipped string) graph.Value {
		return b.Op("Softmax", b.Op("BatchMatMulV2", x, x).With(flipped, true))
	}
	b.Op("BatchMatMulV2", weights("adj_x"), weights("adj_y")).Named("y")
	// The scores are [[0 0] [0 ln 3]] and [[ln 3 0] [0 0]].
	feeds := troupe.Tensors{"x": tensor.Of([]float32{0, float32(math.Sqrt(math.Log(3))), 0, 0}, 1, 2, 2)}
	y := fetch(t, load(t, newRuntime(t), b), "y", feeds)
	expect.Equal(t, "the elements", y.Size(), 4)
	for i, want := range []float64{10. / 16, 6. / 16, 9. / 16, 7. / 16} {
		if got := tensor.MustData[float32](y)[i]; math.Abs(float64(got)-want) > 1e-5 {
			t.Errorf("element %d is %v, want %v", i, got, want)
		}
	}
}
