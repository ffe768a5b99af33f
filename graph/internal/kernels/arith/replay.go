package arith

import (
	"strings"
	"sync"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// typedOp is an op's name, and the type of its first input.
type typedOp struct {
	name  string
	dtype tensor.DType
}

var replayers = sync.OnceValue(func() map[typedOp]kernelutil.Replayer {
	table := map[typedOp]kernelutil.Replayer{}
	for _, row := range allRows() {
		name, _, _ := strings.Cut(row.Signature, "(")
		table[typedOp{name, row.DType}] = row.Replay
	}
	return table
})

// Replayer returns a node's replayer, or nil if it has none.
func Replayer(n *op.Node) kernelutil.Replayer {
	name := n.Def.Proto.GetName()
	if name == formulaName {
		if f, err := newFormula(n); err == nil {
			return f.replay
		}
	}
	if len(n.InputTypes) == 0 {
		return nil
	}
	return replayers()[typedOp{name, n.InputTypes[0]}]
}

func (u unary[T, R]) replay(output *tensor.Tensor, inputs []*tensor.Tensor) func() {
	loop, y, x := u.loop, tensor.MustData[R](output), tensor.MustData[T](inputs[0])
	if len(y) == 0 {
		return nil
	}
	return func() { loop(y, x) }
}

func (b binary[T, R]) replay(output *tensor.Tensor, inputs []*tensor.Tensor) func() {
	loop, z, x, y := b.loop, tensor.MustData[R](output), tensor.MustData[T](inputs[0]), tensor.MustData[T](inputs[1])
	if len(z) == 0 || len(x) != len(z) && len(x) != 1 || len(y) != len(z) && len(y) != 1 {
		return nil
	}
	return func() { loop(z, x, y) }
}

func (f *formula) replay(output *tensor.Tensor, inputs []*tensor.Tensor) func() {
	out, slots := tensor.MustData[float32](output), f.slots(new([usualSlots]slot))
	if len(out) == 0 || len(out) > blockSize {
		return nil
	}
	g, ok := fitGrid(output.Shape(), inputs, slots)
	if !ok {
		return nil
	}
	scratch := make([]float32, f.registers*len(out))
	return func() { f.runBlock(slots, out, scratch, g.height, g.width) }
}
