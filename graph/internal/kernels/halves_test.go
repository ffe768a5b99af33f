package kernels_test

import (
	"math"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// The answers are TensorFlow's. A float16 has no odd number above 2048.
func TestHalvesAreRoundedAfterEachOperation(t *testing.T) {
	d := newDevice(t)
	halves := func(values ...float32) *tensor.Tensor {
		data := make([]tensor.F16, len(values))
		kernelutil.Narrow(tensor.Of(data), values)
		return tensor.Of(data)
	}
	inf := float32(math.Inf(1))
	terms, toOne := halves(2048, 1, 1), i32(0, 0, 0)
	d.Gives(halves(2048, 2048, 2048), "Cumsum", nil, terms, scalar(0))
	d.Gives(halves(300, inf, inf), "Cumprod", nil, halves(300, 300, 1.0/300), scalar(0))
	d.Gives(halves(inf), "AddN", nil, halves(65504), halves(65504), halves(-65504))
	d.Gives(halves(2048), "SegmentSum", nil, terms, toOne)
	d.Gives(halves(2048), "UnsortedSegmentSum", nil, terms, toOne, scalar(1))
	d.Gives(halves(2048), "ScatterNd", nil, filled[int32](0, 3, 1), terms, i32(1))
	d.Gives(halves(-10), "FloorDiv", nil, halves(1), halves(-0.1))
	expect.Equal(t, "steps of 0.1 in 1", d.Run("Range", nil, halves(0), halves(1), halves(0.1))[0].Size(), 10)
}
