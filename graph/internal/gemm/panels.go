package gemm

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
)

// PreparedSize returns how many elements [Prepare] writes for a B of k by n.
func PreparedSize(path simd.Path, k, n int) int {
	return preparedSize(path, k, n, evenDepth(k, blockDepth))
}

func preparedSize(path simd.Path, k, n, depth int) int {
	return ceilDiv(k, depth) * (depth + 1) * roundUp(n, tilings[path].cols)
}

// Prepare packs B once for many products, on the calling thread. It stops soon after an abort.
func Prepare(c *op.Context, path simd.Path, to []float32, b Matrix[float32], k, n int) {
	p := preparation{path, to, b, k, n, evenDepth(k, blockDepth)}
	for i := 0; i < p.blocks() && !c.Aborted.Load(); i++ {
		p.pack(i)
	}
}

// prepare is [Prepare] for any depth, on all of c's threads.
func prepare(c *op.Context, path simd.Path, to []float32, b Matrix[float32], k, n, depth int) error {
	p := preparation{path, to, b, k, n, depth}
	return c.Each(p.blocks(), func(_, i int) { p.pack(i) })
}

// preparation packs a B of k by n, in blocks of some depth and blockCols columns.
type preparation struct {
	path        simd.Path
	to          []float32
	b           Matrix[float32]
	k, n, depth int
}

func (p *preparation) blocks() int { return ceilDiv(p.k, p.depth) * ceilDiv(p.n, blockCols) }

func (p *preparation) pack(block int) {
	_, _ = &p.b.Data[p.b.index(p.k-1, p.n-1)], &p.to[preparedSize(p.path, p.k, p.n, p.depth)-1] // Assembly won't check.
	across := ceilDiv(p.n, blockCols)
	down, col := block/across, block%across*blockCols
	row, to := down*p.depth, p.to[(down*roundUp(p.n, tilings[p.path].cols)+col)*(p.depth+1):]
	packBlock(p.path, to, p.depth, &p.b, p.b.Data[p.b.index(row, col):], min(p.depth, p.k-row), min(blockCols, p.n-col))
}

// panelSize has a spare row, which keeps the panels from all starting in one set of the cache.
func panelSize(path simd.Path, depth int) int { return (depth + 1) * tilings[path].cols }

// packBlock copies the block of b that begins at from into panels with room for some depth.
func packBlock[T kernelutil.Number](path simd.Path, to []T, room int, b *Matrix[T], from []T, depth, cols int) {
	width, size := tilings[path].cols, panelSize(path, room)
	if !b.Transposed {
		pack(path, to, size, from, b.Stride, depth, cols)
		return
	}
	for col, panel := 0, 0; col < cols; col, panel = col+width, panel+size {
		transpose(path, to[panel:], width, from[col*b.Stride:], b.Stride, min(width, cols-col), depth)
	}
}

// preparedAt returns where the panel with a row and a column of B begins.
func (j *job[T]) preparedAt(k, col int) int {
	return (k/j.depth*roundUp(j.N, tilings[j.path].cols) + col) * (j.depth + 1)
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
	b, ok := any(&j.B).(*Matrix[float32])
	if !ok {
		return
	}
	layout := Layout{j.K, j.N, b.Stride, j.depth}
	if b.Transposed {
		layout[2] = -b.Stride
	}
	panels := j.Cache.Get(c, j.Weights, layout, preparedSize(j.path, j.K, j.N, j.depth), func(to []float32) error {
		return prepare(c, j.path, to, *b, j.K, j.N, j.depth)
	})
	if panels != nil {
		*any(&j.Prepared).(*[]float32), j.method = panels, inPanels
	}
}
