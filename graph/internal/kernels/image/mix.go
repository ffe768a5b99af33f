package image

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Every resize but the nearest is made of the two functions here. Each makes items from other items, which are
// pixels in a pass along a row, and rows in a pass down an image. Every path gives the same bits.

//go:generate go run ./generate

// path is the chosen instructions. A bad setting gives plain Go.
var path, _ = simd.Chosen()

// slack is how many elements after its items let an input be read by whole vectors.
const slack = 8

// items are count runs of size elements, which start stride apart. Data may go on after them.
type items[T any] struct {
	data                []T
	count, size, stride int
}

// pixels returns the row of a batch that starts some data.
func pixels[T any](data []T, b batch) items[T] {
	return items[T]{data, b.width, b.channels, b.channels}
}

// mixArgs are those of a routine that makes an item for each entry of a table. Nothing checks the entries.
type mixArgs struct {
	out, in, table      unsafe.Pointer
	count, size, stride int
}

// mixRoutines are those for floats and for bytes, each for any items and for those that fit in a vector.
type mixRoutines [2][2]int

// startMix has a routine make the first items of an output, and returns how many.
func startMix[To, From kernelutil.Real, Entry any](routines *mixRoutines, out []To, in items[From], table []Entry) int {
	from := tensor.DTypeOf[From]()
	if path == simd.Go || tensor.DTypeOf[To]() != tensor.Float32 || from != tensor.Float32 && from != tensor.Uint8 {
		return 0
	}
	choices := routines[0]
	if from == tensor.Uint8 {
		choices = routines[1]
	}
	narrowPath, lanes := min(path, simd.AVX2), slack
	if path == simd.NEON {
		lanes = slack / 2
	}
	_, _ = out[len(table)*in.size-1], in.data[(in.count-1)*in.stride+in.size-1]
	args := mixArgs{unsafe.Pointer(&out[0]), unsafe.Pointer(&in.data[0]), unsafe.Pointer(&table[0]), len(table), in.size, in.stride}
	if in.size > lanes || len(in.data) < (in.count-1)*in.stride+lanes {
		runMix(path, choices[0], &args)
		return args.count
	}
	args.count = min(args.count, max(len(out)-lanes+in.size, 0)/in.size) // The others' vectors would pass the output's end.
	runMix(narrowPath, choices[1], &args)
	return args.count
}

var (
	sumRoutines  = mixRoutines{{sumFloats, sumFewFloats}, {sumBytes, sumFewBytes}}
	lerpRoutines = mixRoutines{{lerpFloats, lerpFewFloats}, {lerpBytes, lerpFewBytes}}
)

// unfused is a product that is rounded before any sum, as the routines' are.
func unfused[T kernelutil.Real](a, b T) T {
	return T(a * b) //nolint:unconvert // The conversion is what forbids Go to fuse it.
}

// sumTaps makes each item the weighted sum of its taps. It may write anywhere in out.
func sumTaps[To, From kernelutil.Real](out []To, in items[From], table [][]tap) {
	for i := startMix(&sumRoutines, out, in, table); i < len(table); i++ {
		sums := out[i*in.size:][:in.size]
		if in.size == 3 { // The usual sums stay in registers.
			var r, g, b To
			for _, t := range table[i] {
				from, weight := in.data[int(t.pixel)*in.stride:][:3], To(t.weight)
				r, g, b = r+unfused(To(from[0]), weight), g+unfused(To(from[1]), weight), b+unfused(To(from[2]), weight)
			}
			sums[0], sums[1], sums[2] = r, g, b
			continue
		}
		clear(sums)
		for _, t := range table[i] {
			for k, term := range in.data[int(t.pixel)*in.stride:][:len(sums)] {
				sums[k] += unfused(To(term), To(t.weight))
			}
		}
	}
}

// lerp makes each item a blend of two. It may write anywhere in out.
func lerp[T kernelutil.Real](out []float32, in items[T], table []blend) {
	for i := startMix(&lerpRoutines, out, in, table); i < len(table); i++ {
		b, item := table[i], out[i*in.size:][:in.size]
		low, high := in.data[int(b.low)*in.stride:][:len(item)], in.data[int(b.high)*in.stride:][:len(item)]
		for k := range item {
			item[k] = float32(low[k]) + unfused(float32(high[k])-float32(low[k]), b.fraction)
		}
	}
}
