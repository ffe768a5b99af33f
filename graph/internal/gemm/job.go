package gemm

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/subnormal"
)

// job is a batch of products and the plan for them. Its threads only read it.
type job[T kernelutil.Number] struct {
	Product[T]
	layout
	path    simd.Path
	count   int
	starts  func(i int) (a, b int)
	flipped bool // A and B have changed places
	aborted *atomic.Bool
}

// strip is one call of the micro-kernel: a few rows of A times a block of B.
type strip[T kernelutil.Number] struct {
	output[T]
	a           []T
	aRow, aStep int // from an element to the one below, and to the one on its right
	b           []T
	bStep       int // from a row to the next
	bPanel      int // from a panel to the next
	depth       int
	add         bool // to what c holds, instead of replacing it

	ahead []T // the assembly prefetches from its start
}

// aheadShare is how many elements of B the assembly reads for each that it prefetches.
const aheadShare = 4

func (j *job[T]) run(c *op.Context, scratch []T) error {
	if j.workers == 1 {
		j.compute(0, j.pieces(), scratch)
	} else {
		s, ok := sharedJobs.Get().(*sharedJob[T])
		if !ok {
			s = new(sharedJob[T])
			s.body = s.work
		}
		// Each collection makes a locked thread sleep and wake several times, which can cost a quarter of a product.
		if runtime.GOARCH == "amd64" && j.path != simd.Go && j.method != dotted && (j.Epilogue == nil || j.Epilogue.Rest == nil) { // That assembly flushes by itself.
			defer subnormal.Suspend().Restore()
		}
		s.job, s.scratch = *j, scratch
		c.Threads.For(ceilDiv(j.pieces(), j.share), s.body)
		s.job, s.scratch = job[T]{}, nil
		sharedJobs.Put(s)
	}
	if j.aborted.Load() {
		return op.ErrAborted
	}
	return nil
}

func (j *job[T]) pieces() int { return j.count * j.down * j.across }

// sharedJob is a job's copy on the heap, where other threads can see it.
type sharedJob[T kernelutil.Number] struct {
	job[T]
	scratch []T
	body    func(worker, i int) // work, bound once
}

var sharedJobs sync.Pool

func (s *sharedJob[T]) work(worker, i int) {
	s.compute(i*s.share, min((i+1)*s.share, s.pieces()), s.scratch[worker*(s.scratchA+s.scratchB):])
}

func (j *job[T]) compute(first, end int, scratch []T) {
	for i := first; i < end && !j.aborted.Load(); i++ {
		product, within := i/(j.down*j.across), i%(j.down*j.across)
		row, col := within/j.across*j.rows, within%j.across*j.cols
		a, b, c := j.operands(product)
		j.piece(a, b, c, Block{row, min(j.rows, j.M-row), col, min(j.cols, j.N-col)}, scratch)
	}
}

// operands returns the matrices of one product. It checks their lengths, since assembly won't.
func (j *job[T]) operands(product int) (a, b, c []T) {
	var aStart, bStart int
	if j.starts != nil {
		if aStart, bStart = j.starts(product); j.flipped {
			aStart, bStart = bStart, aStart
		}
	}
	a, c = j.A.Data[aStart:], j.C[product*(j.M*j.CStride+j.CGap):]
	if j.Gather == nil {
		_ = &a[j.A.index(j.M-1, j.K-1)]
	}
	if j.Prepared != nil {
		b = j.Prepared[bStart:]
		_ = &b[j.preparedAt(j.K-1, roundUp(j.N, tilings[j.path].cols))-1]
	} else {
		b = j.B.Data[bStart:]
		_ = &b[j.B.index(j.K-1, j.N-1)]
	}
	_ = &c[(j.M-1)*j.CStride+j.N-1]
	return a, b, c
}

func (m *Matrix[T]) index(row, col int) int {
	if m.Transposed {
		return col*m.Stride + row
	}
	return row*m.Stride + col
}

// piece computes a block of C from start to finish.
func (j *job[T]) piece(a, b, c []T, piece Block, scratch []T) {
	var s strip[T]
	s.cRow, s.cols, s.col = j.CStride, piece.Cols, j.Col+piece.Col
	for k := 0; k < j.K; k += j.depth {
		s.depth, s.add = min(j.depth, j.K-k), k > 0 || j.Accumulate
		if k+s.depth == j.K {
			s.steps = j.Epilogue.steps()
		}
		j.fetchB(&s, b, k, piece.Col, scratch[j.scratchA:])
		for row, end := piece.Row, piece.Row+piece.Rows; row < end; row += j.band {
			if j.aborted.Load() {
				return
			}
			rows := min(j.band, end-row)
			j.fetchA(&s, a, Block{row, rows, k, s.depth}, scratch)
			if j.prefetchesA(row - piece.Row) {
				s.ahead = a[min(j.A.index(row+rows, k), len(a)):]
			}
			s.offset, s.c = (j.Row+row)*j.CStride+s.col, c[row*j.CStride+piece.Col:]
			if j.multiplyBand(&s, rows); k+s.depth == j.K {
				j.Epilogue.Finish(Block{j.Row + row, rows, s.col, s.cols})
			}
		}
	}
}

// fetchA points s at a block of A.
func (j *job[T]) fetchA(s *strip[T], a []T, block Block, scratch []T) {
	if j.A.Transposed {
		block = Block{block.Col, block.Cols, block.Row, block.Rows}
	}
	s.a, s.aRow, s.aStep = scratch, block.Cols, 1
	start := block.Row*j.A.Stride + block.Col
	switch {
	case j.Gather != nil:
		j.Gather(scratch[:block.Rows*block.Cols], block)
	case j.scratchA == 0:
		s.a, s.aRow = a[start:], j.A.Stride
	case j.A.Transposed:
		transpose(j.path, scratch, block.Rows, a[start:], j.A.Stride, block.Rows, block.Cols)
		s.aRow = block.Rows
		return
	default:
		s.aRow = block.Cols + cacheLine
		CopyRows(j.path, scratch, s.aRow, a[start:], j.A.Stride, block.Rows, block.Cols)
	}
	if j.A.Transposed {
		s.aRow, s.aStep = s.aStep, s.aRow
	}
}

// prefetchesA reports whether the micro-kernel should fetch A's next band, when it has done so many rows of a block.
// With kept panels, the first strips fetch the next block of those.
func (j *job[T]) prefetchesA(done int) bool {
	tile := tilings[j.path]
	return tile.waitsForA && j.Gather == nil && !j.A.Transposed && (j.Prepared == nil || done >= aheadShare*tile.rows)
}

// fetchB points s at the block of B that begins at a row and a column.
func (j *job[T]) fetchB(s *strip[T], b []T, k, col int, scratch []T) {
	width := tilings[j.path].cols
	switch {
	case j.method != inPanels:
		s.b, s.bStep, s.bPanel = b[j.B.index(k, col):], j.B.Stride, width
	case j.Prepared != nil:
		s.b, s.bStep, s.bPanel = b[j.preparedAt(k, col):], width, panelSize(j.path, j.depth)
		s.ahead = j.blockAfter(b, k, col)
	default:
		s.b, s.bStep, s.bPanel = scratch, width, panelSize(j.path, j.depth)
		packBlock(j.path, scratch, j.depth, &j.B, b[j.B.index(k, col):], s.depth, s.cols)
	}
}

// multiplyBand multiplies the blocks that s points at, a strip at a time.
func (j *job[T]) multiplyBand(s *strip[T], rows int) {
	if j.method == dotted {
		if !s.add {
			clearRows(s.c, s.cRow, rows, s.cols)
		}
		for i := range rows {
			dots(j.path, s.c[i*s.cRow:][:s.cols], s.a[i*s.aRow:][:s.depth], s.b, s.bStep)
		}
		s.rows = rows
		s.finishGo()
		return
	}
	for height := tilings[j.path].rows; ; s.a, s.c = s.a[height*s.aRow:], s.c[height*s.cRow:] {
		s.rows = min(height, rows)
		s.multiply(j.path)
		s.offset, s.ahead = s.offset+height*s.cRow, s.ahead[min(s.depth*s.cols/aheadShare, len(s.ahead)):]
		if rows -= height; rows <= 0 {
			return
		}
	}
}
