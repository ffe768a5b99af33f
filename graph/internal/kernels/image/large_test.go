package image

import (
	"errors"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

type largeCall struct {
	op     string
	attrs  op.Attrs
	inputs []*tensor.Tensor
}

// longRows are calls with all their work in one row of one image, so polling between rows would not stop them.
func longRows() []largeCall {
	const n = 1 << 20
	dot, row, long, one := strip[float32](1), strip(make([]float32, n)...), ints(1, n), ints(1, 1)
	of := func(name string, inputs ...*tensor.Tensor) largeCall { return largeCall{name, nil, inputs} }
	return []largeCall{
		of("ResizeBilinear", dot, long), of("ResizeBicubic", dot, long), of("ResizeNearestNeighbor", dot, long), of("ResizeArea", row, one),
		of("ResizeBilinearGrad", row, dot), of("ResizeBicubicGrad", row, dot), of("ResizeNearestNeighborGrad", row, one),
		of("ScaleAndTranslate", row, one, floats(1, 1.0/n), floats(0, 0)), of("ScaleAndTranslateGrad", dot, row, floats(1, 1.0/n), floats(0, 0)),
		of("CropAndResize", dot, tensor.Of([]float32{0, 0, 1, 1}, 1, 4), ints(0), long),
		{"ImageProjectiveTransformV2", op.With("interpolation", "BILINEAR"), []*tensor.Tensor{dot, tensor.Of(make([]float32, 8), 1, 8), long}},
		of("AdjustContrastv2", row, scalar(2)), of("RGBToHSV", tensor.Of(make([]float32, 3*n), n, 3)), of("EncodePng", strip(make([]uint8, n)...)),
		of("NonMaxSuppression", tensor.Of(make([]float32, 4*2000), 2000, 4), floats(make([]float32, 2000)...), tensor.Scalar[int32](2000)),
		of("CombinedNonMaxSuppression", tensor.Of(make([]float32, 4), 1, 1, 1, 4), tensor.Of(make([]float32, n), 1, 1, n),
			tensor.Scalar[int32](1), tensor.Scalar[int32](1), scalar(0.5), scalar(1)),
	}
}

func TestLargeCallsAreCostlyAndStopAtAnAbort(t *testing.T) {
	d, calls := kerneltest.New(t, Ops()), longRows()
	d.Aborted.Store(true)
	for _, file := range declaringMuch(t) {
		calls = append(calls, largeCall{"DecodeImage", nil, []*tensor.Tensor{tensor.Scalar(string(file))}})
	}
	for _, call := range calls {
		node, kernel, err := d.Prepare(call.op, call.attrs, call.inputs...)
		if err != nil {
			t.Fatal(err)
		}
		if cost := node.Def.Cost(call.inputs); cost < 2e6 {
			t.Errorf("%s: the cost is only %d", call.op, cost)
		}
		err = (&op.Context{Env: d.Env}).Call(kernel, call.inputs, make([]*tensor.Tensor, len(node.OutputTypes)))
		if !errors.Is(err, op.ErrAborted) {
			t.Errorf("%s: got %v after an abort", call.op, err)
		}
	}
}

func TestDecodersStopAtAnAbortAfterTheHeader(t *testing.T) {
	d := kerneltest.New(t, Ops())
	d.Pool.Limit = func(bytes int, allocate func()) error {
		allocate()
		if bytes > 1<<20 {
			d.Aborted.Store(true)
		}
		return nil
	}
	for name, file := range declaringMuch(t) {
		d.Aborted.Store(false)
		if _, err := d.Try("DecodeImage", nil, tensor.Scalar(string(file))); !errors.Is(err, op.ErrAborted) {
			t.Errorf("%s: got %v after an abort", name, err)
		}
	}
}

func TestTablesOfAResizeAreCheckedAgainstTheBudget(t *testing.T) {
	const n = 1 << 20
	d, dot := withBudget(t, 5*n), strip[float32](1) // The output has room.
	for _, name := range []string{"ResizeBilinear", "ResizeBicubic", "ResizeArea", "ResizeNearestNeighbor"} {
		d.Fails(codes.ResourceExhausted, "budget", name, nil, dot, ints(1, n))
	}
	d.Fails(codes.ResourceExhausted, "budget", "ScaleAndTranslate", nil, dot, ints(1, n), floats(1, n), floats(0, 0))
}

func TestRowsThatThreadsShareAreWhole(t *testing.T) {
	const width = 20_001
	d, ramp := kerneltest.New(t, Ops()), generated(2*3*width, func(i int) float32 { return float32(i / 2) })
	doubled := tensor.Of(generated(2*len(ramp), func(i int) float32 { return ramp[i/2] }), 2, 3, 2*width, 1)
	d.Gives(doubled, "ResizeNearestNeighbor", nil, tensor.Of(ramp, 2, 3, width, 1), ints(3, 2*width))
	inColor := func(gray *tensor.Tensor) *tensor.Tensor {
		levels := tensor.MustData[float32](gray)
		return tensor.Of(generated(3*len(levels), func(i int) float32 { return levels[i/3] * float32(i%3) }), 2, 3, len(levels)/6, 3)
	}
	for _, name := range []string{"ResizeBilinear", "ResizeBicubic", "ResizeArea"} {
		d.Gives(tensor.Of(ramp, 2, 3, width, 1), name, nil, doubled, ints(3, width))
		d.Gives(inColor(tensor.Of(ramp, 2, 3, width, 1)), name, nil, inColor(doubled), ints(3, width))
	}
}
