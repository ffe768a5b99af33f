// Package shuffle copies narrow rows several at a time, by permuting the lanes of vectors. It serves any move with a
// short pattern that repeats: interleaving a few channels or separating them, reversing, or taking every other element.
package shuffle

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

//go:generate go run ./generate

// path is the chosen instructions. A bad setting gives plain Go here, and an error from the first product.
var path, _ = simd.Chosen()

const (
	laneSize = 4 // Smaller elements are widened, and larger ones take several lanes.
	maxLanes = 16
	// MaxSources is the most that a plan can have.
	MaxSources = maxLanes / 2
)

// Source is where some neighboring columns of the target come from: column j of row i is element i×Row + j×Step.
type Source struct {
	Data               []byte // with no pointers
	Columns, Row, Step int
}

// Plan makes consecutive rows of a target, whose columns are those of some sources in order.
type Plan struct {
	windows [MaxSources]window
	count   int // of windows
	sources [MaxSources]Source

	size, word int // bytes in an element, and in its part of a lane
	rowSize    int
	rows       int // in a step, which makes one vector
	vectorSize int // in memory

	target         unsafe.Pointer
	advance, steps int
}

// window is a vector's worth of a source, of which a step takes some lanes.
type window struct {
	data    unsafe.Pointer
	advance int             // bytes from a step to the next
	lanes   [maxLanes]int32 // for each of the target's, or -1

	source, offset int
}

// Prepare plans for elements of a size, and reports whether vectors will be faster than a plain loop.
func (p *Plan) Prepare(size int, sources ...Source) bool {
	lanes, columns := [...]int{simd.Go: 0, simd.NEON: 4, simd.AVX2: 8, simd.AVX512: maxLanes}[path], 0
	for _, s := range sources {
		columns += s.Columns
	}
	p.count, p.size, p.word, p.rowSize = 0, size, min(size, laneSize), columns*size
	if p.vectorSize = lanes * p.word; 2*p.rowSize > p.vectorSize || len(sources) > MaxSources {
		return false
	}
	p.rows = p.vectorSize / p.rowSize
	p.advance = p.rows * p.rowSize
	first := 0
	for i, s := range sources {
		if p.sources[i] = s; !p.addWindows(i, first) {
			return false
		}
		first += s.Columns
	}
	return true
}

// addWindows visits a source's words in the direction of its rows, and opens a window at each that none has yet.
func (p *Plan) addWindows(source, firstColumn int) bool {
	s, words, first := &p.sources[source], p.size/p.word, p.count
	lanes, width, isBackward := p.vectorSize/p.word, p.rowSize/p.word, s.Row < 0
	for row := range p.rows {
		for i := range s.Columns {
			for k := range words {
				column, part := i, k
				if isBackward != (s.Step < 0) {
					column = s.Columns - 1 - i
				}
				if isBackward {
					part = words - 1 - k
				}
				at, w := (row*s.Row+column*s.Step)*words+part, first
				for w < p.count && uint(at-p.windows[w].offset) >= uint(lanes) {
					w++
				}
				if w == p.count && !p.open(source, at, lanes) {
					return false
				}
				p.windows[w].lanes[row*width+(firstColumn+column)*words+part] = int32(at - p.windows[w].offset)
			}
		}
	}
	return true
}

// open adds a window that starts or ends at a word, unless it would leave fewer than two elements for each.
func (p *Plan) open(source, at, lanes int) bool {
	if 2*(p.count+1)*p.size > p.advance {
		return false
	}
	w, row := &p.windows[p.count], p.sources[source].Row
	if w.source, w.offset, w.advance = source, at, p.rows*row*p.size; row < 0 {
		w.offset -= lanes - 1
	}
	for i := range w.lanes {
		w.lanes[i] = -1
	}
	p.count++
	return true
}

// Run makes the first rows of a target, and returns how many. It leaves those whose vectors would reach outside the
// target or a source. The sources' rows count from firstRow, and their elements from start.
func (p *Plan) Run(target []byte, firstRow, start int) (rows int) {
	if len(target) < p.vectorSize {
		return 0
	}
	p.target, p.steps = unsafe.Pointer(&target[0]), (len(target)-p.vectorSize)/p.advance+1
	for i := range p.count {
		w := &p.windows[i]
		s := &p.sources[w.source]
		at, last := (start+firstRow*s.Row)*p.size+w.offset*p.word, len(s.Data)-p.vectorSize
		if at < 0 || at > last {
			return 0
		}
		for uint(at+(p.steps-1)*w.advance) > uint(last) {
			p.steps--
		}
		w.data = unsafe.Pointer(&s.Data[at])
	}
	run(path, [...]int{1: shuffle8, 2: shuffle16, 4: shuffle32}[p.word], p)
	return p.steps * p.rows
}
