package signal

import (
	"math/bits"
	"math/cmplx"
	"sync"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// plan is the tables and the scratch space for transforms of one kind and length, on one thread.
type plan[T kernelutil.Float] struct {
	kind
	fft[T]
	size     int       // of the complex transform. A real signal of even length is transformed as half as many complex numbers
	roots    []pair[T] // which untangle those
	scale    []T       // 1/size
	x, spare lines[T]

	frames, bins []T // a spectrogram's
}

// kind is what a plan is for.
type kind struct {
	length, width   int // the width is the most lines at a time
	isReal, inverse bool
}

const longestBatched = 8192

// newKind chooses as many lines at a time as fill vectors and repay a call, but only one if they would overflow the cache.
func newKind[T kernelutil.Float](length, count int, isReal, inverse bool) kind {
	const vectorSize, short, fewest = 64, 128, 4
	if length > longestBatched || count < fewest {
		return kind{length, 1, isReal, inverse}
	}
	return kind{length, vectorSize / sizeOf[T]() * max(short/length, 1), isReal, inverse}
}

// plans keeps a node's plans between calls, since making one takes longer than a transform.
type plans[T kernelutil.Float] struct{ free sync.Pool }

func (p *plans[T]) get(c *op.Context, k kind) *plan[T] {
	if kept, ok := p.free.Get().(*plan[T]); ok && kept.kind == k {
		return kept
	}
	made := &plan[T]{kind: k, size: k.length}
	if k.isReal && k.length%2 == 0 {
		made.size /= 2
		made.roots = tabulate[T](c, made.size, func(i int) complex128 {
			if k.inverse {
				return cmplx.Conj(-1i * unitRoot(i, k.length))
			}
			return -1i * unitRoot(i, k.length)
		})
	}
	made.fft = newFFT[T](c, made.size)
	room := (made.rows + 1) * k.width // A real signal has one more bin.
	made.scale, made.x, made.spare = []T{T(1 / float64(made.size))}, newLines[T](c, room), newLines[T](c, room)
	return made
}

// each shares some sets of so many lines among threads. Body is given as many neighboring lines as its plan has room for.
func (p *plans[T]) each(c *op.Context, k kind, sets, count int, body func(p *plan[T], set, first, width int)) error {
	blocks := (count + k.width - 1) / k.width
	return c.Parallel(sets*blocks, k.width*transformCost(k.length), func(first, end int) {
		plan := p.get(c, k)
		defer p.free.Put(plan)
		for i := first; i < end; i++ {
			line := i % blocks * k.width
			body(plan, i/blocks, line, min(k.width, count-line))
		}
	})
}

// transformCost is about how many nanoseconds one transform takes.
func transformCost(length int) int {
	cost, rest := 1+length*bits.Len(uint(length))/4, length>>bits.TrailingZeros(uint(length))
	if length > longestBatched {
		cost *= 2
	}
	for _, radix := range [...]int{3, 5} {
		for rest > 1 && rest%radix == 0 {
			rest /= radix
		}
	}
	if rest > 1 { // Larger radices are slower, and so is Bluestein's algorithm.
		return 4 * cost
	}
	return cost
}

// transform sets so many lines of one tensor from those of another, which may be the same. A real signal is on the last axis.
func (p *plan[T]) transform(c *op.Context, to []T, toLayout layout, from []T, fromLayout layout, width int) {
	x, spare, loaded, stored := p.x, p.spare, p.size, p.size
	x.width, spare.width = width, width
	signalLayout := &fromLayout
	if p.isReal && p.inverse {
		loaded, signalLayout = p.length/2+1, &toLayout
	} else if p.isReal {
		stored = p.length/2 + 1
	}
	if p.roots != nil {
		signalLayout.step = 2
	}
	x.load(c, from, fromLayout, loaded, spare.re[:cap(spare.re)])
	if p.inverse {
		if p.isReal {
			x, spare = p.fromBins(c, x, spare)
		}
		x, spare = p.backward(c, x, spare)
		x.scale(c, p.size, p.scale)
	} else if x, spare = p.forward(c, x, spare); p.isReal {
		x, spare = p.toBins(c, x, spare)
	}
	x.store(c, to, toLayout, stored, spare.re[:cap(spare.re)])
}

// toBins turns the complex transform of a real signal into the first half of its spectrum.
func (p *plan[T]) toBins(c *op.Context, z, spare lines[T]) (bins, free lines[T]) {
	if p.roots == nil {
		clear(z.im[:z.width])
		return z, spare
	}
	last := p.size * z.width
	spare.mapRows(c, routinesBySize[sizeOf[T]()].untangle, z, p.roots, p.size)
	for j := range z.width {
		spare.re[j], spare.re[last+j], spare.im[j], spare.im[last+j] = z.re[j]+z.im[j], z.re[j]-z.im[j], 0, 0
	}
	return spare, z
}

// fromBins is the inverse of toBins. It ignores the imaginary parts that a real signal can't have.
func (p *plan[T]) fromBins(c *op.Context, bins, spare lines[T]) (z, free lines[T]) {
	w := bins.width
	if p.roots == nil {
		clear(bins.im[:w])
		for k := 1; k <= p.size/2; k++ {
			c.Poll()
			for j := range w {
				bins.re[(p.size-k)*w+j], bins.im[(p.size-k)*w+j] = bins.re[k*w+j], -bins.im[k*w+j]
			}
		}
		return bins, spare
	}
	spare.mapRows(c, routinesBySize[sizeOf[T]()].untangle, bins, p.roots, p.size)
	for j := range w {
		first, last := bins.re[j], bins.re[p.size*w+j]
		spare.re[j], spare.im[j] = (first+last)/2, (first-last)/2
	}
	return spare, bins
}
