package random

import (
	"cmp"
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// About how many nanoseconds an element takes.
const (
	uniformCost   = 4
	normalCost    = 24
	truncatedCost = 40
)

var (
	uniform = distribution{uniformCost, map[tensor.DType]sampler{
		tensor.Float32: direct(uniformCost, uniformFloats), tensor.Float64: direct(uniformCost, uniformDoubles),
		tensor.Float16: direct(uniformCost, uniformHalves), tensor.BFloat16: direct(uniformCost, uniformBFloats),
	}}
	normal          = floats(normalCost, direct(normalCost, normalFloats), direct(normalCost, normalDoubles))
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

// direct returns a sampler that uses every word in order. Convert is given whole blocks, enough for its elements.
func direct[T tensor.Element](cost int, convert func(out []T, words []uint32)) sampler {
	const batch = 64 // blocks
	each := perBlock[T]()
	return func(c *op.Context, start philox, t *tensor.Tensor) error {
		out := tensor.MustData[T](t)
		return c.Parallel((len(out)+each-1)/each, each*cost, func(first, end int) {
			p, room := start.skipped(uint64(first)), make([]uint32, 4*min(end-first, batch))
			for ; first < end; first += batch {
				blocks := min(end-first, batch)
				p.fill(room[:4*blocks])
				convert(out[first*each:min((first+blocks)*each, len(out))], room)
			}
		})
	}
}

// unitFloat makes a number in [0, 1) by taking random bits as the fraction of one in [1, 2).
func unitFloat(word uint32) float32 { return math.Float32frombits(127<<23|word&(1<<23-1)) - 1 }

func unitDouble(high, low uint32) float64 {
	return math.Float64frombits(1023<<52|join(low, high)&(1<<52-1)) - 1
}

func uniformFloats(out []float32, words []uint32) {
	for i, word := range words[:len(out)] {
		out[i] = unitFloat(word)
	}
}

func uniformDoubles(out []float64, words []uint32) {
	for i := range out {
		out[i] = unitDouble(words[2*i], words[2*i+1])
	}
}

func uniformHalves(out []tensor.F16, words []uint32) {
	for i := range out {
		out[i] = tensor.ToF16(float32(words[i]%1024) / 1024)
	}
}

func uniformBFloats(out []tensor.BF16, words []uint32) {
	for i := range out {
		out[i] = tensor.ToBF16(float32(words[i]%128) / 128)
	}
}

// boxMuller turns two uniform numbers into two normal ones.
func boxMuller[T kernelutil.Float](u, v T) (T, T) {
	radius := T(math.Sqrt(-2 * math.Log(float64(max(u, 1e-7)))))
	sin, cos := math.Sincos(float64(T(2 * math.Pi * float64(v))))
	return T(sin) * radius, T(cos) * radius
}

func normalFloats(out []float32, words []uint32) {
	for i := 0; i < len(out); i += 2 {
		x, y := boxMuller(unitFloat(words[i]), unitFloat(words[i+1]))
		if out[i] = x; i+1 < len(out) {
			out[i+1] = y
		}
	}
}

func normalDoubles(out []float64, words []uint32) {
	for i := 0; i < len(out); i, words = i+2, words[4:] {
		x, y := boxMuller(unitDouble(words[0], words[1]), unitDouble(words[2], words[3]))
		if out[i] = x; i+1 < len(out) {
			out[i+1] = y
		}
	}
}

// truncated draws normal numbers until it has enough within two deviations. That takes any
// number of words, so each block's worth of elements starts far along from the last.
func truncated[T kernelutil.Float](c *op.Context, start philox, t *tensor.Tensor) error {
	out, each, single := tensor.MustData[T](t), perBlock[T](), t.DType() == tensor.Float32
	return c.Parallel((len(out)+each-1)/each, each*truncatedCost, func(first, end int) {
		for group := first; group < end; group++ {
			w := wordReader{philox: start.skipped(uint64(group * each * reservedBlocks / 4))}
			for rest := out[group*each : min(group*each+each, len(out))]; len(rest) > 0; {
				var pair [2]T
				if single {
					pair[0], pair[1] = boxMuller(T(unitFloat(w.word())), T(unitFloat(w.word())))
				} else {
					pair[0], pair[1] = boxMuller(T(unitDouble(w.word(), w.word())), T(unitDouble(w.word(), w.word())))
				}
				for _, x := range pair {
					if -2 < x && x < 2 && len(rest) > 0 {
						rest[0], rest = x, rest[1:]
					}
				}
			}
		}
	})
}

func integers[T kernelutil.Integer](out []T, words []uint32) {
	if perBlock[T]() == 4 {
		for i := range out {
			out[i] = T(words[i])
		}
		return
	}
	for i := range out {
		out[i] = T(join(words[2*i], words[2*i+1]))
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
	span, mask := uint64(high)-uint64(low), uint64(math.MaxUint64)>>(64-8*t.DType().Size())
	return direct(uniformCost, func(out []T, words []uint32) {
		integers(out, words)
		for i, bits := range out {
			out[i] = low + T(uint64(bits)&mask%span)
		}
	})(c, p, t)
}
