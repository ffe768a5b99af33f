package gemm

import (
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
)

// tiling describes a micro-kernel.
type tiling struct {
	tileSize
	tuning
}

type tuning struct {
	speed     int  // about how many multiplications it does in a nanosecond
	tallBlock int  // the size of a block of B that meets many rows
	waitsForA bool // it outruns the processor's prefetcher
}

// tunings are for float32.
var tunings = [...]tuning{
	simd.Go:     {speed: 2, tallBlock: 128 << 10},
	simd.NEON:   {speed: 20, tallBlock: 128 << 10},
	simd.AVX2:   {speed: 40, tallBlock: 256 << 10}, // It is slow enough to be fed from the L3 cache.
	simd.AVX512: {speed: 64, tallBlock: 128 << 10, waitsForA: true},
}

func tilingOf[T Element](path simd.Path) tiling {
	r := routinesOf[T]()
	t := tiling{r.tiles[path], tunings[path]}
	if singles := float32Routines.tiles[path]; r != float32Routines {
		t.speed, t.tallBlock = t.speed*t.rows*t.cols/(singles.rows*singles.cols), t.tallBlock*floatSize/sizeOf[T]()
	}
	return t
}

// Sizes are in elements.
const (
	blockDepth    = 256      // a strip and a panel fit in the L1 cache together
	blockSize     = 64 << 10 // a block of B takes half of a small L2 cache
	deepDepth     = 1024     // C is then visited less often, which pays in assembly unless A has to be copied
	tallRows      = 512      // so many rows of A leave the cache, and wider blocks fetch them less often
	blockCols     = 1024
	pieceRows     = 6144
	smallOperand  = 8 << 10 // is cached well however it is laid out
	cachedOperand = 2 << 20 // may stay in some cache from one product to the next

	// Streaming reads this many rows of B side by side, which the prefetcher can follow.
	streamDepth = 16
	dotsDepth   = 4096
	dotsRows    = 4
	// So few columns would leave most lanes idle.
	dotsCols, minDotsDepth = 3, 32

	// A is taken this many rows at a time, or a multiple if they are short: whole strips for every path.
	bandRows = 12
	// A transposed A is read in longer runs. They are an odd number of cache lines, and so use every set.
	transposedBandRows = 144

	cacheLine = 16
	// The L1 cache holds so many lines from addresses that differ by multiples of a way.
	cacheWays, cacheWay = 8, 1024

	// A product this costly is shared. Between a model's layers, the pool's threads are still spinning.
	minShared = op.ChunkCost / 4
	// Pieces this costly are cut further, up to a number for each thread, in case one is slow.
	costlyPiece     = 8 * op.ChunkCost
	piecesPerThread = 4
	// So many rows pay for fetching a block of B.
	minOwnRows = 24
)

// method is a way to read B.
type method int

const (
	inPanels         method = iota // copied into panels
	inPlace                        // by the micro-kernel, where it lies
	inPanelsIfCached               // in place, since few rows can't pay for packing it, unless it is packed already
	dotted                         // transposed, as dot products with each row of A
)

// layout is how a job is cut up.
type layout struct {
	tile               tiling
	method             method
	depth, band        int // the most of K and of M that are taken at a time
	rows, cols         int // of a piece
	down, across       int // pieces in one product
	share              int // pieces that a thread takes at once
	workers            int
	scratchA, scratchB int // for each worker; 0 for an operand that is read in place
}

func (j *job[T]) plan(c *op.Context, threads int) {
	if j.tile = tilingOf[T](j.path); j.N == 1 && j.M > 1 && j.Narrow == nil && j.CStride == 1 && j.Results == nil && j.Gather == nil && j.Prepared == nil && j.Epilogue == nil {
		j.flip()
	}
	if j.chooseMethod(); j.Prepared == nil && (j.method == inPanels || j.method == inPanelsIfCached) {
		j.usePrepared(c)
	}
	j.cut(threads)
	if j.band = transposedBandRows; !j.A.Transposed {
		j.band = bandRows * (blockDepth / min(j.depth, blockDepth))
	}
	farApart := j.A.Transposed && j.A.Stride > 1 && (j.method == dotted || j.depth*j.A.Stride > smallOperand)
	if j.Gather != nil || farApart || j.rowsCollide() {
		j.scratchA = roundUp(min(j.band, j.M)*(j.depth+cacheLine), cacheLine)
	}
	if j.method == inPanels && j.Prepared == nil {
		j.scratchB = roundUp(j.cols*(j.depth+1), cacheLine)
	}
}

// rowsCollide reports whether the rows of a strip of A would push each other out of the L1 cache, for one panel after another.
func (j *job[T]) rowsCollide() bool {
	tile := j.tile
	return !j.A.Transposed && j.A.Stride%cacheWay == 0 && min(tile.rows, j.M) > cacheWays && j.cols > tile.cols
}

// flip turns a product with one column into its transpose, which has one row and fills the vectors.
func (j *job[T]) flip() {
	j.A, j.B = j.B, j.A
	j.A.Transposed, j.B.Transposed = !j.A.Transposed, !j.B.Transposed
	j.M, j.N, j.CStride, j.flipped = 1, j.M, j.M, true
}

// chooseMethod settles the order of additions, so it must not know the number of threads.
func (j *job[T]) chooseMethod() {
	j.method = inPanels
	depth := blockDepth
	// This doesn't depend on M, so that all batch sizes share B's panels. Plain Go rereads a panel for each row.
	if j.Gather == nil && !j.A.Transposed && j.path != simd.Go {
		depth = deepDepth
	}
	switch {
	case j.Prepared != nil:
		depth = blockDepth
	case j.Narrow != nil:
	case j.B.Transposed && (j.M == 1 || !j.A.Transposed && (j.M <= dotsRows || j.N <= dotsCols && j.K >= minDotsDepth)):
		j.method, depth = dotted, dotsDepth
	case !j.B.Transposed && min(j.K, blockDepth)*j.B.Stride <= smallOperand:
		j.method, depth = inPlace, blockDepth
	case !j.B.Transposed && j.M <= j.maxUnpackedRows() && j.K*j.B.Stride <= cachedOperand:
		j.method = inPanelsIfCached
	case !j.B.Transposed && j.M <= bandRows:
		j.method, depth = inPlace, streamDepth
	}
	j.depth = evenDepth(j.K, depth)
}

// maxUnpackedRows returns how many rows of A can't pay for packing B. They are more if no load of B straddles two cache lines.
func (j *job[T]) maxUnpackedRows() int {
	if j.B.Stride%cacheLine != 0 {
		return bandRows
	}
	return max(bandRows, 3*j.tile.rows)
}

// evenDepth returns the depth of blocks that are about equal, and no deeper than a limit.
func evenDepth(k, limit int) int {
	if k <= limit {
		return k
	}
	return roundUp(ceilDiv(k, ceilDiv(k, limit)), 8)
}

// cut divides C into pieces whose blocks fit the cache, and then into enough for the threads.
func (j *job[T]) cut(threads int) {
	tile := j.tile
	// Few rows take about as long as half a strip, because they wait for B.
	cost := func() int { return max(j.rows, tile.rows/2) * j.cols * j.K / tile.speed }
	divide := func(down, across int) {
		j.rows, j.cols = min(roundUp(ceilDiv(j.M, down), tile.rows), j.M), roundUp(ceilDiv(j.N, across), tile.cols)
		if even := ceilDiv(j.M, down); down == threads && even >= minOwnRows && (j.rows-even)*16 > even { // A short strip costs less than waiting.
			j.rows = even
		}
		j.down, j.across = ceilDiv(j.M, j.rows), ceilDiv(j.N, j.cols)
	}
	if j.rows, j.cols = j.M, roundUp(j.N, tile.cols); j.count == 1 && j.N*j.depth <= blockSize && cost() <= minShared {
		j.down, j.across, j.workers = 1, 1, 1 // So small a product notices even these divisions.
		return
	}
	down, across := ceilDiv(j.M, pieceRows), ceilDiv(j.N, blockCols)
	if j.method == inPanels {
		size := blockSize
		if j.M >= tallRows && j.depth > blockDepth {
			size = tile.tallBlock
		}
		across = max(across, ceilDiv(j.N*j.depth, size))
	}
	enough := piecesPerThread * threads
	if j.method == inPanels && j.Prepared == nil { // Each piece packs for itself.
		enough /= 2
	}
	stride := 1
	if j.keepsRows(threads) {
		down, stride = roundUp(down, threads), threads
	}
	for divide(down, across); threads > 1 && cost() > minShared; divide(down, across) {
		if pieces := j.pieces(); pieces >= piecesPerThread*threads || pieces%threads == 0 && (pieces >= enough || cost() < costlyPiece) {
			break
		}
		if j.rows <= tile.rows && j.cols == tile.cols {
			break
		}
		// Each piece fetches its own rows of A and columns of B, so squares waste least.
		if j.rows > j.cols || j.cols == tile.cols || stride > 1 && j.rows >= 2*minOwnRows {
			down += stride
		} else {
			across++
		}
	}
	const pieceOverhead = 32
	j.share, j.workers = ceilDiv(minShared/2, cost()+pieceOverhead), 1
	if j.pieces() > j.share && j.pieces()*(cost()+pieceOverhead) > minShared {
		j.workers = threads
	}
}

// keepsRows reports whether each thread should have rows of its own, and read all of B. The layers before
// and after then give it the same rows, and what another core has just written is far slower to fetch than weights.
func (j *job[T]) keepsRows(threads int) bool {
	const remoteCost = 4
	return j.Prepared != nil && j.count == 1 && j.M >= threads*minOwnRows && j.K*j.N <= remoteCost*j.M*(j.K+j.N)
}

func ceilDiv(n, by int) int   { return (n + by - 1) / by }
func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }
