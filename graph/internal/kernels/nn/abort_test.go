package nn

import (
	"errors"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestOneLongRowStopsAtAnAbort(t *testing.T) {
	const length = 1 << 16
	d, row, pixel := kerneltest.New(t, Ops()), tensor.Of(make([]float64, length), 1, length), tensor.Of(make([]float32, length), 1, 1, 1, length)
	d.Aborted.Store(true)
	for name, inputs := range map[string][]*tensor.Tensor{
		"Softmax": {row}, "LogSoftmax": {row}, "LRN": {pixel}, "LRNGrad": {pixel, pixel, pixel},
		"SoftmaxCrossEntropyWithLogits": {row, row}, "SparseSoftmaxCrossEntropyWithLogits": {row, tensor.Of([]int32{0})},
	} {
		if _, err := d.Try(name, nil, inputs...); !errors.Is(err, op.ErrAborted) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
