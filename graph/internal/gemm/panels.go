package gemm

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// PreparedSize returns how many elements [Prepare] writes for a B of k by n.
func PreparedSize(path simd.Path, k, n int) int {
	return preparedSize(tilingOf[float32](path).cols, k, n, evenDepth(k, blockDepth))
}

func preparedSize(width, k, n, depth int) int {
	return ceilDiv(k, depth) * (depth + 1) * roundUp(n, width)
}

// Prepare packs B once for many products, on the calling thread. It stops soon after an abort.
func Prepare(c *op.Context, path simd.Path, to []float32, b Matrix[float32], k, n int) {
	p := packer[float32]{path: path, width: tilingOf[float32](path).cols, depth: evenDepth(k, blockDepth), b: b}
	for i := 0; i < p.blocks(k, n) && !c.Aborted.Load(); i++ {
		p.prepare(to, k, n, i)
	}
}

// packer copies blocks of B into panels of some width, each with room for some depth.
type packer[T Element] struct {
	path         simd.Path
	width, depth int
	b            Matrix[T]
	narrow       *tensor.Tensor // stands for b's data, if it is set
}

func (p *packer[T]) blocks(k, n int) int { return ceilDiv(k, p.depth) * ceilDiv(n, blockCols) }

// prepare packs one of the blocks of a B that is k by n, among all its panels.
func (p *packer[T]) prepare(to []T, k, n, block int) {
	across := ceilDiv(n, blockCols)
	down, col := block/across, block%across*blockCols
	row := down * p.depth
	p.pack(to[(down*roundUp(n, p.width)+col)*(p.depth+1):], Block{row, min(p.depth, k-row), col, min(blockCols, n-col)})
}

// panelSize has a spare row, which keeps the panels from all starting in one set of the cache.
func panelSize(width, depth int) int { return (depth + 1) * width }

func (p *packer[T]) pack(to []T, block Block) {
	size, first, col := panelSize(p.width, p.depth), p.b.index(block.Row, block.Col), 0
	if whole := block.Cols / p.width; p.narrow == nil && !p.b.Transposed && p.path != simd.Go && whole > 0 {
		_, _ = &to[whole*size-1], &p.b.Data[p.b.index(block.Row+block.Rows-1, block.Col+block.Cols-1)] // The routine won't check.
		run(p.path, packPanels, &call{
			c: start(to), bPanel: size * sizeOf[T](), b: start(p.b.Data[first:]), bStep: p.b.Stride * sizeOf[T](), depth: block.Rows, cols: whole,
		})
		col = whole * p.width
	}
	for ; col < block.Cols; col += p.width {
		panel, from, cols := to[col/p.width*size:], first+p.b.index(0, col), min(p.width, block.Cols-col)
		switch {
		case p.narrow != nil:
			p.widen(panel, from, block.Rows, cols)
		case p.b.Transposed:
			vector.Transpose(panel, p.width, p.b.Data[from:], p.b.Stride, cols, block.Rows)
		default:
			vector.CopyRows(panel, p.width, p.b.Data[from:], p.b.Stride, block.Rows, cols)
		}
	}
}

// widen fills a panel from the narrow element at an offset on.
func (p *packer[T]) widen(panel []T, offset, depth, cols int) {
	cast, size := vector.FindCast(p.narrow.DType(), tensor.DTypeOf[T]()), p.narrow.DType().Size()
	convert := func(from []byte, stride int) {
		_ = from[((depth-1)*stride+cols)*size-1]
		x := vector.Operand{Data: start(from), Row: stride * size, Step: size}
		_ = cast.Call(&vector.Args{Z: vector.Matrix(panel, p.width, depth, cols), X: x, Rows: depth, Cols: cols}) // Widening can't fail.
	}
	bytes := p.narrow.Bytes()[offset*size:]
	if !p.b.Transposed {
		convert(bytes, p.b.Stride)
		return
	}
	// The panel's own end has room for the transposed elements. Each row is read before the wide rows reach it.
	room := unsafe.Slice((*byte)(start(panel)), panelSize(p.width, depth)*sizeOf[T]())
	room = room[len(room)-depth*p.width*size:]
	if size == 1 {
		vector.Transpose(room, p.width, bytes, p.b.Stride, cols, depth)
	} else {
		vector.Transpose(asPairs(room), p.width, asPairs(bytes), p.b.Stride, cols, depth)
	}
	convert(room, p.width)
}

func asPairs(bytes []byte) []uint16 { return unsafe.Slice((*uint16)(start(bytes)), len(bytes)/2) }

// preparedAt returns where the panel with a row and a column of B begins.
func (j *job[T]) preparedAt(k, col int) int {
	return (k/j.depth*roundUp(j.N, j.tile.cols) + col) * (j.depth + 1)
}

// blockAfter returns the block that this thread is likely to need after the one at a row and a column.
// A model's weights are seldom in the cache, so it is fetched while this one is used.
func (j *job[T]) blockAfter(b []T, k, col int) []T {
	start := j.preparedAt(k+j.depth, col)
	switch next := col + j.cols; {
	case k+j.depth < j.K:
	case next < j.N:
		start = j.preparedAt(0, next)
	default:
		start = j.preparedAt(k+j.depth, 0) // In a batch, the next B.
	}
	return b[min(start, len(b)):min(start+j.cols*j.depth, len(b))]
}

// usePrepared takes B's panels from the product's cache, if they are there or worth putting there.
func (j *job[T]) usePrepared(c *op.Context) {
	if j.Cache == nil || j.count > 1 || j.flipped {
		return
	}
	// The same bytes may be widened to float32 for one product, and to int32 for another.
	layout, size := Layout{j.K, j.N, j.B.Stride, j.depth, int(tensor.DTypeOf[T]())}, preparedSize(j.tile.cols, j.K, j.N, j.depth)
	if j.B.Transposed {
		layout[2] = -j.B.Stride
	}
	elements := func(form []float32) []T { return unsafe.Slice((*T)(start(form)), size) }
	panels := j.Cache.Get(c, j.Weights, layout, size*sizeOf[T]()/floatSize, func(to []float32) error {
		p, k, n, panels := packer[T]{j.path, j.tile.cols, j.depth, j.B, j.Narrow}, j.K, j.N, elements(to)
		return c.Each(p.blocks(k, n), func(_, i int) { p.prepare(panels, k, n, i) })
	})
	if panels != nil {
		j.Prepared, j.method = elements(panels), inPanels
	}
}
