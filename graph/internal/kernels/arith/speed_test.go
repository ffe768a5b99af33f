package arith_test

import (
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/race"
)

// caller returns a function that runs an op as an executor would, with a first input that is the kernel's alone.
func caller(t testing.TB, name string, attrs op.Attrs, inputs []*tensor.Tensor) func() {
	d := kerneltest.New(t, arith.Ops())
	d.Threads = parallel.NewPool(1)
	_, kernel, err := d.Prepare(name, attrs, inputs...)
	if err != nil {
		t.Fatal(err)
	}
	inputs[0] = inputs[0].Keep()
	c, outputs := &op.Context{Env: d.Env}, make([]*tensor.Tensor, 1)
	return func() {
		outputs[0] = nil
		if err := c.Call(kernel, inputs, outputs); err != nil {
			t.Fatal(err)
		}
		outputs[0].Release()
	}
}

func TestSmallCallsDoNotAllocate(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop their memory")
	}
	for name, inputs := range map[string][]*tensor.Tensor{
		"AddV2":       list(zeros(16), zeros(16)),
		"Mul":         list(zeros(4, 1), zeros(4)),
		"Less":        list(zeros(16), zeros()),
		"Tanh":        list(zeros(16)),
		"AddN":        list(zeros(16), zeros(16), zeros(16)),
		"BiasAdd":     list(zeros(4, 4), zeros(4)),
		"Sum":         list(zeros(2, 3, 4), i32(0, 2)),
		"Cumsum":      list(zeros(16), tensor.Scalar[int32](0)),
		"Range":       list(i32(0), i32(9), i32(1)),
		"Erfc":        list(zeros(16)),
		"ReluGrad":    list(zeros(16), zeros(16)),
		"BiasAddGrad": list(zeros(4, 4)),
		"SelectV2":    list(vec(true, false), zeros(4, 2), zeros()),
	} {
		if allocations := testing.AllocsPerRun(100, caller(t, name, nil, inputs)); allocations > 0 {
			t.Errorf("%s allocates %v times a call", name, allocations)
		}
	}
}

func BenchmarkKernels(b *testing.B) {
	big := func() *tensor.Tensor { return filled[float32](tensor.Shape{256, 256}, 0.5) }
	for _, test := range []struct {
		name, op string
		attrs    op.Attrs
		inputs   []*tensor.Tensor
	}{
		{"16", "AddV2", nil, list(zeros(16), zeros(16))},
		{"16_scalar", "Mul", nil, list(zeros(16), zeros())},
		{"16_row", "AddV2", nil, list(zeros(4, 4), zeros(4))},
		{"16", "Sum", nil, list(zeros(16), i32(0))},
		{"64K", "AddV2", nil, list(big(), big())},
		{"64K_row", "AddV2", nil, list(big(), zeros(256))},
		{"64K", "Relu", nil, list(big())},
		{"64K", "LeakyRelu", nil, list(big())},
		{"64K", "Sigmoid", nil, list(big())},
		{"64K", "Tanh", nil, list(big())},
		{"64K", "Cast", op.With("DstT", tensor.Int32), list(big())},
		{"64K_rows", "Sum", nil, list(big(), i32(1))},
		{"64K_columns", "Sum", nil, list(big(), i32(0))},
	} {
		b.Run(test.op+"/"+test.name, func(b *testing.B) {
			call := caller(b, test.op, test.attrs, test.inputs)
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}
