package systemtest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestOneCallPacksTheWeightsForEveryKindOfStep(t *testing.T) {
	const side, rows, kinds, weightBytes = 1024, 40, 4, 4 << 20
	ones := func(rows int) *tensor.Tensor { return tensor.Of(slices.Repeat([]float32{1}, rows*side), rows, side) }
	for _, device := range []string{"", "/job:worker/task:1"} {
		for _, frozen := range []bool{false, true} {
			t.Run(fmt.Sprintf("device %q, frozen %v", device, frozen), func(t *testing.T) {
				b := newBuilder(t)
				weights := b.Const(ones(side)).On(device)
				v := b.Op("VarHandleOp").With("dtype", tensor.Float32).With("shape", tensor.Ranked(side, side)).On(device)
				b.Op("AssignVariableOp", v, weights).Named("init")
				b.Op("AssignAddVariableOp", v, weights).Named("add")
				if !frozen {
					weights = b.Op("ReadVariableOp", v).With("dtype", tensor.Float32)
				}
				product := b.Op("MatMul", b.Placeholder("x", tensor.Float32), weights).On(device)
				for i := range kinds {
					b.Op("Sum", product, b.Const(tensor.Of([]int32{0, 1}))).On(device).Named(fmt.Sprint("sum", i))
				}
				model, feeds := load(t, newRuntime(t, threeWorkers), b), troupe.Tensors{"x": ones(rows)}
				expectSum := func(kind int, want float32) {
					if got := tensor.MustData[float32](fetch(t, model, fmt.Sprint("sum", kind), feeds))[0]; got != want {
						t.Fatalf("sum %d is %v, want %v", kind, got, want)
					}
				}
				run(t, model, targets("init"))
				expectSum(0, rows*side*side)
				warm := liveHeap()
				for call := range 3 * kinds {
					expectSum(call/3, rows*side*side)
				}
				if grown := liveHeap() - warm; grown > weightBytes*3/4 {
					t.Errorf("the heap grew by %d KiB after the first call", grown>>10)
				}
				for times := float32(2); !frozen && times <= 3; times++ {
					run(t, model, targets("add"))
					for call := range 12 {
						expectSum(call%kinds, times*rows*side*side)
					}
				}
			})
		}
	}
}
