package saver

import (
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

func TestOnlyEqualTensorsShareMemoryWhenRestored(t *testing.T) {
	d := kerneltest.New(t, Ops())
	d.Files, _ = filestest.Folder(t)
	weights := slices.Repeat([]uint8{1, 2, 3, 4, 5}, 20_000)
	collision := slices.Clone(weights)
	for i, bits := range []uint8{0xF1, 0x76, 0xEC, 0x05, 0x01} { // CRC-32C's polynomial, which changes no checksum.
		collision[len(collision)-5+i] ^= bits
	}
	values := []*tensor.Tensor{tensor.Of(weights), tensor.Of(weights), tensor.Of(collision), tensor.Of(weights, 5, 20_000)}
	arguments := []*tensor.Tensor{tensor.Scalar("model"), list("a", "b", "c", "d"), list("", "", "", "")}
	d.Run("SaveV2", nil, append(arguments, values...)...)

	_, kernel, err := d.Prepare("RestoreV2", as(tensor.Uint8, tensor.Uint8, tensor.Uint8, tensor.Uint8), arguments...)
	expect.OK(t, err)
	restored := make([]*tensor.Tensor, len(values))
	expect.OK(t, (&op.Context{Env: d.Env}).Call(kernel, arguments, restored))
	for i, value := range restored {
		kerneltest.Near(t, value, values[i], 0)
		expect.Equal(t, "whether it has its memory to itself", value.Exclusive(), i > 1)
	}
}
