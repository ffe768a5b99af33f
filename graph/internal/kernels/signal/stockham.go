package signal

import (
	"math/cmplx"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// maxRadix is about the largest prime for which a pass is faster than Bluestein's algorithm.
const maxRadix = 97

// factorize returns the radices of a length's passes, unless one would be over maxRadix.
func factorize(length int) (radices []int, ok bool) {
	for ; length%4 == 0; length /= 4 {
		radices = append(radices, 4)
	}
	for radix := 2; radix <= maxRadix; radix++ {
		for ; length%radix == 0; length /= radix {
			radices = append(radices, radix)
		}
	}
	return radices, length == 1
}

// stockham is the mixed-radix transform that needs no reordering, since each pass writes to another array.
type stockham[T kernelutil.Float] []pass[T]

// pass sees its input as radix parts, each of so many groups of stride rows. It transforms across the parts, and
// writes the radix results of a group side by side. The stride grows with each pass, so even a single line soon fills vectors.
type pass[T kernelutil.Float] struct {
	routine               int
	radix, groups, stride int
	twiddles              []pair[T] // for each group, those of its results but the first
	roots                 []pair[T] // for a radix that has no routine of its own
}

func newStockham[T kernelutil.Float](c *op.Context, length int, radices []int) (s stockham[T]) {
	stride, r := 1, routinesBySize[sizeOf[T]()]
	for _, radix := range radices {
		p := pass[T]{routine: r.oddRadix, radix: radix, groups: length / radix / stride, stride: stride}
		p.twiddles = tabulate[T](c, p.groups*(radix-1), func(i int) complex128 { return unitRoot(i/(radix-1)*stride*(i%(radix-1)+1), length) })
		if own := [...]int{2: r.radix2, r.radix3, r.radix4, r.radix5}; radix < len(own) {
			p.routine = own[radix]
		} else {
			pairs := radix / 2
			p.roots = tabulate[T](c, (pairs+1)*pairs, func(i int) complex128 { return cmplx.Conj(unitRoot(i/pairs*(i%pairs+1)%radix, radix)) })
		}
		s, stride = append(s, p), stride*radix
	}
	return s
}

func (s stockham[T]) forward(c *op.Context, x, spare lines[T]) (spectrum, free lines[T]) {
	for i := range s {
		s[i].run(c, spare, x)
		x, spare = spare, x
	}
	return x, spare
}

func (p *pass[T]) run(c *op.Context, to, from lines[T]) {
	row := p.stride * from.width
	args := call{
		rowSize: row * sizeOf[T](), partSize: p.groups * row * sizeOf[T](),
		radix: p.radix, pairs: p.radix / 2, roots: unsafe.Pointer(unsafe.SliceData(p.roots)),
	}
	const longest = op.ChunkCost / 4
	for first, end := range c.Chunks(p.groups, row) {
		for column := 0; column < row; column += longest {
			c.Poll()
			args.from, args.to = from.at(first*row+column), to.at(first*p.radix*row+column)
			args.factors, args.rows, args.width = unsafe.Pointer(&p.twiddles[first*(p.radix-1)]), end-first, min(longest, row-column)
			run(path, p.routine, &args)
		}
	}
}
