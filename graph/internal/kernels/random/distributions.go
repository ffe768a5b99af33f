package random

import (
	"cmp"
	"math"
	"math/bits"
	"sync"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// About how many nanoseconds an element takes.
const (
	uniformCost   = 1
	normalCost    = 3
	truncatedCost = 6
)

var (
	uniform = distribution{uniformCost, map[tensor.DType]sampler{
		tensor.Float32: direct(uniformCost, uniformFloats), tensor.Float64: direct(uniformCost, uniformDoubles),
		tensor.Float16: direct(uniformCost, uniformHalves), tensor.BFloat16: direct(uniformCost, uniformBFloats),
	}}
	normal          = floats(normalCost, direct(normalCost, normals[float32]), direct(normalCost, normals[float64]))
	truncatedNormal = floats(truncatedCost, truncated[float32], truncated[float64])
	uniformInt      = distribution{uniformCost, map[tensor.DType]sampler{tensor.Int32: between[int32], tensor.Int64: between[int64]}}
	anyInt          = distribution{uniformCost, map[tensor.DType]sampler{
		tensor.Int32: direct(uniformCost, integers[int32]), tensor.Int64: direct(uniformCost, integers[int64]),
		tensor.Uint32: direct(uniformCost, integers[uint32]), tensor.Uint64: direct(uniformCost, integers[uint64]),
	}}
)

// floats returns a distribution whose halves are its float32s, rounded.
func floats(cost int, single, double sampler) distribution {
	half := func(c *op.Context, p philox, out *tensor.Tensor) error {
		wide := c.Temp(tensor.Float32, out.Shape())
		err := single(c, p, wide)
		kernelutil.NarrowAll(c, out, tensor.MustData[float32](wide))
		return err
	}
	return distribution{cost, map[tensor.DType]sampler{
		tensor.Float32: single, tensor.Float64: double, tensor.Float16: half, tensor.BFloat16: half,
	}}
}

// perBlock returns how many elements a block makes: each takes a word, or two if it is longer.
func perBlock[T tensor.Element]() int { return 16 / max(tensor.DTypeOf[T]().Size(), 4) }

// batchBlocks is how many blocks are made at a time.
const batchBlocks = 256

// batch is a thread's scratch space.
type batch struct {
	words                        [4 * batchBlocks]uint32
	logs, angles, sines, cosines [2 * batchBlocks]float64
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// inBatches shares the blocks' worths of a tensor's elements among threads. Draw is given a batch of them, and the number of the first.
func inBatches[T tensor.Element](c *op.Context, t *tensor.Tensor, cost int, draw func(out []T, first int, b *batch)) error {
	out, size := tensor.MustData[T](t), batchBlocks*perBlock[T]()
	return c.Parallel((len(out)+size-1)/size, size*cost, func(first, end int) {
		b, _ := batches.Get().(*batch)
		defer batches.Put(b)
		for i := first; i < end; i++ {
			draw(out[i*size:min((i+1)*size, len(out))], i*batchBlocks, b)
		}
	})
}

// blocksFor returns how many blocks make some elements.
func blocksFor[T tensor.Element](out []T) int { return (len(out) + perBlock[T]() - 1) / perBlock[T]() }

// direct returns a sampler that uses every word in order. Convert is given whole blocks, enough for its elements.
func direct[T tensor.Element](cost int, convert func(out []T, b *batch)) sampler {
	return func(c *op.Context, start philox, t *tensor.Tensor) error {
		return inBatches(c, t, cost, func(out []T, first int, b *batch) {
			start.skipped(uint64(first)).fill(b, blocksFor(out), 1)
			convert(out, b)
		})
	}
}

// unitFloat makes a number in [0, 1) by taking random bits as the fraction of one in [1, 2).
func unitFloat(word uint32) float32 { return math.Float32frombits(127<<23|word&(1<<23-1)) - 1 }

func unitDouble(high, low uint32) float64 {
	return math.Float64frombits(1023<<52|join(low, high)&(1<<52-1)) - 1
}

func uniformFloats(out []float32, b *batch) {
	run(path, unitFloats, &call{batch: b, floats: &out[0], count: len(out)})
}

func uniformDoubles(out []float64, b *batch) {
	for i := range out {
		out[i] = unitDouble(b.words[2*i], b.words[2*i+1])
	}
}

var unitHalves, unitBFloats = fractions(1024, tensor.ToF16), fractions(128, tensor.ToBF16)

func fractions[T any](count int, round func(float32) T) []T {
	all := make([]T, count)
	for i := range all {
		all[i] = round(float32(i) / float32(count))
	}
	return all
}

func uniformHalves(out []tensor.F16, b *batch) {
	for i := range out {
		out[i] = unitHalves[b.words[i]%1024]
	}
}

func uniformBFloats(out []tensor.BF16, b *batch) {
	for i := range out {
		out[i] = unitBFloats[b.words[i]%128]
	}
}

func integers[T kernelutil.Integer](out []T, b *batch) {
	if perBlock[T]() == 4 {
		for i := range out {
			out[i] = T(b.words[i])
		}
		return
	}
	for i := range out {
		out[i] = T(join(b.words[2*i], b.words[2*i+1]))
	}
}

// between draws integers from a range, which the last two inputs give.
func between[T int32 | int64](c *op.Context, p philox, t *tensor.Tensor) error {
	low, lowErr := kernelutil.Scalar[T](c.Inputs[len(c.Inputs)-2], "minval")
	high, highErr := kernelutil.Scalar[T](c.Inputs[len(c.Inputs)-1], "maxval")
	if err := cmp.Or(lowErr, highErr); err != nil {
		return err
	}
	if low >= high {
		return errs.Invalid("minval must be below maxval, but they are %d and %d", low, high)
	}
	span := uint64(high) - uint64(low)
	return direct(uniformCost, func(out []T, b *batch) {
		if perBlock[T]() == 2 {
			for i := range out {
				out[i] = low + T(join(b.words[2*i], b.words[2*i+1])%span)
			}
			return
		}
		// Two products give a word's remainder: see Lemire and others, "Faster remainder by direct computation".
		inverse := math.MaxUint64/span + 1
		for i, word := range b.words[:len(out)] {
			remainder, _ := bits.Mul64(inverse*uint64(word), span)
			out[i] = low + T(remainder)
		}
	})(c, p, t)
}
