package random

import (
	"cmp"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// stateSize is the length of a generator's variable: two numbers for the counter, and then the key.
const stateSize = 3

func stateOps() []op.Op {
	return []op.Op{{
		Signature: "StatelessRandomGetKeyCounter(seed: Tseed) -> (key: uint64, counter: uint64) {" + seedType + "}",
		Shape:     keyAndCounterShape, Kernel: kernelutil.Plain(keyAndCounter), Cost: kernelutil.Free,
	}, {
		Signature: "StatelessRandomGetKeyCounterAlg(seed: Tseed) -> (" + keyInputs + ") {" + seedType + "}",
		Shape:     keyAndCounterShape,
		Kernel: kernelutil.Plain(func(c *op.Context) error {
			op.Output[int32](c, 2, nil)[0] = algPhilox
			return keyAndCounter(c)
		}),
		Cost: kernelutil.Free,
	}, {
		Signature: "StatelessRandomGetAlg() -> (alg: int32) stateful transient",
		Shape:     op.ScalarShape,
		Kernel:    kernelutil.Plain(func(c *op.Context) error { return kernelutil.IntOutput(c, 0, tensor.Int32, nil, algPhilox) }),
		Cost:      kernelutil.Free,
	}, {
		Signature: "RngReadAndSkip(resource: resource, alg: int32, delta: uint64) -> (value: int64) stateful",
		Shape: func(in *op.Inference) error {
			return kernelutil.SetShapes(in, tensor.Ranked(stateSize))
		},
		Kernel: kernelutil.Plain(readAndSkip), Cost: kernelutil.Free,
	}}
}

func keyAndCounterShape(in *op.Inference) error {
	copy(in.Outputs, []op.Fact{{Shape: tensor.Ranked(1)}, {Shape: tensor.Ranked(2)}, {Shape: tensor.Ranked()}})
	return nil
}

func keyAndCounter(c *op.Context) error {
	p, err := scramble(c.Inputs[0])
	if err != nil {
		return err
	}
	op.Output[uint64](c, 0, tensor.Shape{1})[0] = p.key
	copy(op.Output[uint64](c, 1, tensor.Shape{2}), []uint64{p.low, p.high})
	return nil
}

// readAndSkip gives a generator's state, and moves it past what delta elements may use.
func readAndSkip(c *op.Context) error {
	handle, handleErr := kernelutil.Scalar[tensor.Handle](c.Inputs[0], "resource")
	delta, deltaErr := kernelutil.Scalar[uint64](c.Inputs[2], "delta")
	if err := cmp.Or(handleErr, checkAlgorithm(c.Inputs[1], codes.Unimplemented), deltaErr); err != nil {
		return err
	}
	v, err := op.Resource[*op.Variable](c, handle, nil)
	if err != nil {
		return err
	}
	v.Lock()
	defer v.Unlock()
	if v.Value == nil || v.Value.DType() != tensor.Int64 || v.Value.Rank() != 1 || v.Value.Size() < stateSize {
		return errs.Invalid("variable %q must hold a vector of at least %d int64s to be a generator's state", v.Name, stateSize)
	}
	before, moved := tensor.MustData[int64](v.Value), c.Temp(tensor.Int64, v.Value.Shape())
	copy(op.Output[int64](c, 0, tensor.Shape{stateSize}), before)
	p := philox{low: uint64(before[0]), high: uint64(before[1])}.skipped(delta * reservedBlocks)
	after := tensor.MustData[int64](moved)
	kernelutil.Copy(c, after, before)
	after[0], after[1] = int64(p.low), int64(p.high)
	v.Value.Release()
	v.Value = moved.Keep()
	return nil
}
