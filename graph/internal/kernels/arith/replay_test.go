package arith

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// scramble fills a tensor with any bits that are values of its type.
func scramble(random *rand.Rand, t *tensor.Tensor) {
	for i := range t.Bytes() {
		t.Bytes()[i] = byte(random.IntN(either(t.DType() == tensor.Bool, 2, 256)))
	}
}

func TestEveryReplayGivesItsKernelsBits(t *testing.T) {
	d, random, checked := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2)), 0
	var registry op.Registry
	if err := registry.Add(Ops()...); err != nil {
		t.Fatal(err)
	}
	for key, replayer := range replayers() {
		if replayer == nil || !key.dtype.IsPlain() {
			continue
		}
		inputs := make([]*tensor.Tensor, len(registry.Find(key.name).Proto.GetInputArg()))
		for i := range inputs {
			inputs[i], _ = tensor.New(key.dtype, either(i == 1 && random.IntN(2) == 0, nil, tensor.Shape{19}))
		}
		node, _, err := d.Prepare(key.name, nil, inputs...)
		if err != nil { // Its default Tout is for another type.
			continue
		}
		output := d.Run(key.name, nil, inputs...)[0]
		replay := Replayer(node)(output, inputs)
		for _, input := range inputs {
			scramble(random, input)
		}
		if replay(); !bytes.Equal(output.Bytes(), d.Run(key.name, nil, inputs...)[0].Bytes()) {
			t.Errorf("%v gives other bits for %v", key, inputs)
		}
		checked++
	}
	if checked < 200 {
		t.Errorf("only %d replays were checked", checked)
	}
}
