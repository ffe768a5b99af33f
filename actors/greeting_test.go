package actors_test

import (
	"testing"
	"time"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestALargeTensorCannotOvertakeTheGreetingOfItsLink(t *testing.T) {
	const size = 1 << 16 // so that it takes the bulk lane
	w := newWorld(t, 1, 2)
	w.network.Delay = func(_ string, frame network.Frame) time.Duration {
		if frame.GetHello().GetTask() == worker(0) {
			return 100 * latency
		}
		return latency
	}
	b := w.builder()
	b.Op("Neg", b.Op("Square", b.Placeholder("x", tensor.Int32)).On(worker(0))).On(worker(1)).Named("y")
	results, err := w.program(b).Run(t.Context(), []*tensor.Tensor{tensor.Of(make([]int32, size))}, nil)
	expect.OK(t, err)
	expect.Equal(t, "the size of y", results[0].Size(), size)
}
