package arith_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
)

// scramble fills a tensor with any bits that are values of its type.
func scramble(random *rand.Rand, t *tensor.Tensor) {
	values := 256
	if t.DType() == tensor.Bool {
		values = 2
	}
	for i := range t.Bytes() {
		t.Bytes()[i] = byte(random.IntN(values))
	}
}

func TestEveryReplayGivesItsKernelsBits(t *testing.T) {
	d, random, checked := kerneltest.New(t, arith.Ops()), rand.New(rand.NewPCG(1, 2)), 0
	var registry op.Registry
	if err := registry.Add(arith.Ops()...); err != nil {
		t.Fatal(err)
	}
	for _, name := range registry.Names() {
		for dtype := tensor.Float32; dtype <= tensor.Uint64; dtype++ {
			if !dtype.IsPlain() {
				continue
			}
			inputs := make([]*tensor.Tensor, len(registry.Find(name).Proto.GetInputArg()))
			for i := range inputs {
				if inputs[i], _ = tensor.New(dtype, tensor.Shape{19}); i == 1 && random.IntN(2) == 0 {
					inputs[i], _ = tensor.New(dtype, nil)
				}
			}
			node, _, err := d.Prepare(name, nil, inputs...)
			if err != nil || node.Def.Replay == nil || node.Def.Replay(node) == nil || node.InputTypes[0] != dtype {
				continue
			}
			outputs, err := d.Try(name, nil, inputs...)
			if err != nil {
				continue
			}
			output := outputs[0]
			replay := node.Def.Replay(node)(output, inputs)
			if replay == nil {
				continue
			}
			for _, input := range inputs {
				scramble(random, input)
			}
			mode := subnormal.Flush()
			replay()
			if mode.Restore(); !bytes.Equal(output.Bytes(), d.Run(name, nil, inputs...)[0].Bytes()) {
				t.Errorf("%s gives other bits for %v", name, inputs)
			}
			checked++
		}
	}
	if checked < 200 {
		t.Errorf("only %d replays were checked", checked)
	}
}
