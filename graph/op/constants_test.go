package op_test

import (
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestOnlyEqualConstantsAreSharedAndNoneIsKeptAlive(t *testing.T) {
	constants := new(op.Constants)
	filled := func(x float32, dims ...int) *tensor.Tensor {
		return tensor.Of(slices.Repeat([]float32{x}, 1024), dims...)
	}
	first := constants.Share(filled(0, 32, 32))
	for _, other := range []*tensor.Tensor{filled(1, 32, 32), filled(0, 16, 64), tensor.Of(make([]int32, 1024), 32, 32)} {
		if constants.Share(other) != other {
			t.Errorf("%v was taken for another constant", other)
		}
	}
	if constants.Share(filled(0, 32, 32)) != first {
		t.Error("an equal constant was not shared")
	}
	unused := weak.Make(first)
	if runtime.GC(); unused.Value() != nil {
		t.Error("an unused constant was kept")
	}
	runtime.KeepAlive(constants)
}
