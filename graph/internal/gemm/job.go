package gemm

import (
	"sync"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/subnormal"
)

// job is a batch of products and the plan for them. Its threads only read it.
type job[T Element] struct {
	Product[T]
	layout
	path    simd.Path
	count   int
	starts  func(i int) (a, b int)
	flipped bool // A and B have changed places
	aborted *atomic.Bool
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
		if j.path >= simd.AVX2 && j.method != dotted && j.Narrow == nil && (j.Epilogue == nil || j.Epilogue.Rest == nil) { // That assembly flushes by itself.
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
type sharedJob[T Element] struct {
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
	a, c = j.A.Data[aStart:], j.result(product)
	if j.Gather == nil {
		_ = &a[j.A.index(j.M-1, j.K-1)]
	}
	if j.Prepared != nil {
		b = j.Prepared[bStart:]
		_ = &b[j.preparedAt(j.K-1, roundUp(j.N, j.tile.cols))-1]
	} else if j.Narrow == nil {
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
	s, size, routines := j.callFor(c, piece), sizeOf[T](), routinesOf[T]()
	origin := s.offset
	for k := 0; k < j.K; k += j.depth {
		if s.depth = min(j.depth, j.K-k); k > 0 || j.Accumulate {
			s.add = 1
		}
		isLast, ahead := k+s.depth == j.K, j.fetchB(&s, b, k, piece.Col, scratch[j.scratchA:])
		if isLast {
			s.setSteps(j.Epilogue.steps())
		}
		for done := 0; done < piece.Rows && !j.aborted.Load(); done += s.rows {
			row := piece.Row + done
			s.rows, s.c, s.offset = min(j.band, piece.Rows-done), start(c[row*j.CStride+piece.Col:]), origin+done*s.cRow
			if j.fetchA(&s, a, Block{row, s.rows, k, s.depth}, scratch); j.prefetchesA(done) {
				ahead = a[min(j.A.index(row+s.rows, k), len(a)):]
			}
			if s.ahead, s.aheadStep = s.a, 0; len(ahead) > 0 {
				s.ahead, s.aheadStep = start(ahead), j.tile.cols*size
				ahead = ahead[min(ceilDiv(s.rows, j.tile.rows)*s.depth*s.cols/aheadShare, len(ahead)):]
			}
			if j.method == dotted {
				s.multiplyByRows(j.path, routines)
			} else {
				s.multiply(j.path, routines)
			}
			if band := (Block{j.Row + row, s.rows, j.Col + piece.Col, s.cols}); isLast && j.Epilogue != nil {
				if j.method == dotted {
					applySteps(j.Epilogue.Steps, c[row*j.CStride+piece.Col:], j.CStride, s.offset/size, band)
				}
				j.Epilogue.Finish(band)
			}
		}
	}
}

// fetchA points s at a block of A.
func (j *job[T]) fetchA(s *call, a []T, block Block, scratch []T) {
	if j.A.Transposed {
		block = Block{block.Col, block.Cols, block.Row, block.Rows}
	}
	first, stride, isTransposed := block.Row*j.A.Stride+block.Col, block.Cols, j.A.Transposed
	switch {
	case j.Gather != nil:
		j.Gather(scratch[:block.Rows*block.Cols], block)
	case j.scratchA == 0:
		scratch, stride = a[first:], j.A.Stride
	case isTransposed:
		stride, isTransposed = block.Rows, false
		vector.Transpose(scratch, stride, a[first:], j.A.Stride, block.Rows, block.Cols)
	default:
		stride += cacheLine
		vector.CopyRows(scratch, stride, a[first:], j.A.Stride, block.Rows, block.Cols)
	}
	if s.a, s.aRow, s.aStep = start(scratch), stride*sizeOf[T](), sizeOf[T](); isTransposed {
		s.aRow, s.aStep = s.aStep, s.aRow
	}
}

// fetchB points s at the block of B that begins at a row and a column. It returns what is worth prefetching meanwhile.
func (j *job[T]) fetchB(s *call, b []T, k, col int, scratch []T) (ahead []T) {
	size := sizeOf[T]()
	s.bStep, s.bPanel = j.tile.cols*size, panelSize(j.tile.cols, j.depth)*size
	switch {
	case j.method != inPanels:
		s.b, s.bStep, s.bPanel = start(b[j.B.index(k, col):]), j.B.Stride*size, j.tile.cols*size
	case j.Prepared != nil:
		s.b = start(b[j.preparedAt(k, col):])
		return j.blockAfter(b, k, col)
	default:
		s.b = start(scratch)
		source := packer[T]{j.path, j.tile.cols, j.depth, Matrix[T]{b, j.B.Stride, j.B.Transposed}, j.Narrow}
		source.pack(scratch, Block{k, s.depth, col, s.cols})
	}
	return nil
}

// prefetchesA reports whether the micro-kernel should fetch A's next band, when it has done so many rows of a block.
// With kept panels, the first strips fetch the next block of those.
func (j *job[T]) prefetchesA(done int) bool {
	return j.tile.waitsForA && j.Gather == nil && !j.A.Transposed && (j.Prepared == nil || done >= aheadShare*j.tile.rows)
}
