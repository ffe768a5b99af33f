package random

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Parts of signatures.
const (
	seedAttrs = "seed: int = 0, seed2: int = 0"
	seedType  = "Tseed: int32|int64 = int64"
	keyInputs = "key: uint64, counter: uint64, alg: int32"
)

// reservedBlocks is how far a stateful op moves on for each element, however little it used.
const reservedBlocks = 256

func fillOps() []op.Op {
	const (
		stateful = "(shape: T) -> (output: dtype) {" + seedAttrs + ", T: int32|int64} stateful random"
		seeded   = "(shape: T, seed: Tseed) -> (output: dtype) {dtype: type = float32, T: int32|int64 = int32, " + seedType + "}"
		keyed    = "(shape: Tshape, " + keyInputs + ") -> (output: dtype) {dtype: type = float32, Tshape: int32|int64 = int32}"
	)
	return []op.Op{
		uniform.op("RandomUniform"+stateful, fromAttrs),
		uniform.op("StatelessRandomUniform"+seeded, fromSeed),
		uniform.op("StatelessRandomUniformV2"+keyed, fromKey),
		normal.op("RandomStandardNormal"+stateful, fromAttrs),
		normal.op("StatelessRandomNormal"+seeded, fromSeed),
		normal.op("StatelessRandomNormalV2"+keyed, fromKey),
		truncatedNormal.op("TruncatedNormal"+stateful, fromAttrs),
		truncatedNormal.op("StatelessTruncatedNormal"+seeded, fromSeed),
		truncatedNormal.op("StatelessTruncatedNormalV2"+keyed, fromKey),
		uniformInt.op("RandomUniformInt(shape: T, minval: Tout, maxval: Tout) -> (output: Tout) "+
			"{"+seedAttrs+", T: int32|int64} stateful random", fromAttrs),
		uniformInt.op("StatelessRandomUniformInt(shape: T, seed: Tseed, minval: dtype, maxval: dtype) -> (output: dtype) "+
			"{T: int32|int64, "+seedType+"}", fromSeed),
		uniformInt.op("StatelessRandomUniformIntV2(shape: Tshape, "+keyInputs+", minval: dtype, maxval: dtype) -> (output: dtype) "+
			"{Tshape: int32|int64 = int32}", fromKey),
		anyInt.op("StatelessRandomUniformFullInt(shape: T, seed: Tseed) -> (output: dtype) "+
			"{dtype: type = uint64, T: int32|int64 = int32, Tseed: int32|int64|uint32|uint64 = int64}", fromSeed),
		anyInt.op("StatelessRandomUniformFullIntV2(shape: Tshape, "+keyInputs+") -> (output: dtype) "+
			"{dtype: type = uint64, Tshape: int32|int64 = int32}", fromKey),
	}
}

// sampler fills a tensor that is not empty.
type sampler func(c *op.Context, p philox, out *tensor.Tensor) error

// distribution is how to draw each type, and about how many nanoseconds an element takes.
type distribution struct {
	cost     int
	samplers map[tensor.DType]sampler
}

// op returns an op that draws a tensor whose shape is its first input.
func (d distribution) op(signature string, newSource func(*op.Node) source) op.Op {
	return op.Op{
		Signature: signature,
		Shape:     kernelutil.ShapeFromInput(0),
		Kernel:    func(n *op.Node) (op.Kernel, error) { return d.kernel(n.OutputTypes[0], newSource(n)) },
		Cost:      func(inputs []*tensor.Tensor) int { return d.cost * kernelutil.ShapeSize(inputs[0]) },
	}
}

func (d distribution) kernel(dtype tensor.DType, generator source) (op.Kernel, error) {
	sample := d.samplers[dtype]
	if sample == nil {
		return nil, kernelutil.Unsupported("dtype", dtype)
	}
	return func(c *op.Context) error {
		var room [8]int
		shape, err := kernelutil.AppendPerAxis(room[:0], c.Inputs[0], "shape")
		if err := cmp.Or(kernelutil.CheckRank(c.Inputs[0], 1, "shape"), err); err != nil {
			return err
		}
		out := c.NewOutput(0, dtype, shape)
		p, err := generator(c, out.Size()*reservedBlocks)
		if err != nil || out.Size() == 0 {
			return err
		}
		return sample(c, p, out)
	}, nil
}
