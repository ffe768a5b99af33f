package arith

import (
	"github.com/tensortroupe/troupe/graph/tensor"
)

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
