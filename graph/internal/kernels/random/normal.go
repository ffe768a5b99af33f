package random

import (
	"math"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// These work in float64 for either type. Rounded to float32, they then nearly always give the bits of TensorFlow's C library.
var logarithm, sine, cosine = vector.Find("Log", tensor.Float64), vector.Find("Sin", tensor.Float64), vector.Find("Cos", tensor.Float64)

// leastUniform keeps a logarithm finite.
const leastUniform = 1e-7

// normals turns each pair of uniform numbers into a pair of normal ones, by the method of Box and Muller.
func normals[T kernelutil.Float](out []T, b *batch) {
	pairs := (len(out) + 1) / 2
	if perBlock[T]() == 4 {
		run(path, toPolar, &call{batch: b, count: pairs})
		b.applyFunctions(pairs)
		run(path, fromPolar, &call{batch: b, count: pairs})
		copy(out, unsafe.Slice((*T)(unsafe.Pointer(&b.words)), len(b.words)))
		return
	}
	for i := range pairs {
		b.logs[i], b.angles[i] = max(unitDouble(b.words[4*i], b.words[4*i+1]), leastUniform), 2*math.Pi*unitDouble(b.words[4*i+2], b.words[4*i+3])
	}
	b.applyFunctions(pairs)
	for i, log := range b.logs[:pairs] {
		radius := math.Sqrt(-2 * log)
		if out[2*i] = T(b.sines[i] * radius); 2*i+1 < len(out) {
			out[2*i+1] = T(b.cosines[i] * radius)
		}
	}
}

func (b *batch) applyFunctions(pairs int) {
	vector.Unary(logarithm, b.logs[:], b.logs[:pairs])
	vector.Unary(sine, b.sines[:], b.angles[:pairs])
	vector.Unary(cosine, b.cosines[:], b.angles[:pairs])
}

// group is the elements of a truncated draw that one run of blocks has still to set.
type group struct{ next, end int }

// take gives each group those of its block's numbers that are within two deviations, and returns the groups that need more.
func take[T kernelutil.Float](out, drawn []T, groups []group) []group {
	unfinished, each := 0, len(drawn)/len(groups)
	for i, g := range groups {
		for _, x := range drawn[i*each:][:each] {
			if g.next == g.end {
				break
			}
			out[g.next] = x
			g.next += oneIf(x*x < 4)
		}
		groups[unfinished] = g
		unfinished += oneIf(g.next < g.end)
	}
	return groups[:unfinished]
}

// oneIf spares a branch that no processor could guess.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// truncated draws normal numbers until it has enough within two deviations. That takes any number of
// blocks, so each block's worth of elements is a group that starts far along from the last.
func truncated[T kernelutil.Float](c *op.Context, start philox, t *tensor.Tensor) error {
	each := perBlock[T]()
	step := each * reservedBlocks / 4
	return inBatches(c, t, truncatedCost, func(out []T, first int, b *batch) {
		var drawn [4 * batchBlocks]T
		var room [batchBlocks]group
		groups, p := room[:blocksFor(out)], start.skipped(uint64(first*step))
		for i := range groups {
			groups[i] = group{i * each, min((i+1)*each, len(out))}
		}
		p.fill(b, len(groups), step)
		for round := 1; len(groups) > 0; round++ {
			normals(drawn[:len(groups)*each], b)
			groups = take(out, drawn[:len(groups)*each], groups)
			for i, g := range groups {
				p.skipped(uint64(g.next/each*step+round)).put(b, i)
			}
		}
	})
}
