package formula

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// usualBuffers sizes the arrays that spare a call an allocation.
const usualBuffers = 24

func (p *plan) run(c *op.Context, inputs []*tensor.Tensor) error {
	var room [usualBuffers]*tensor.Tensor
	var addressRoom [usualBuffers]unsafe.Pointer
	tensors := p.allocate(c, append(room[:0], inputs...))
	if err := runPasses(c, p.passes, appendAddresses(addressRoom[:0], tensors)); err != nil {
		return err
	}
	for i, out := range p.outputs {
		switch t := tensors[out.buffer]; {
		case !out.isView:
		case t.Shape().Equal(out.shape):
			c.SetOutput(i, t)
		default:
			if err := kernelutil.OutputReshaped(c, i, t, out.shape); err != nil {
				return err
			}
		}
	}
	return nil
}

// allocate appends the plan's buffers to its inputs.
func (p *plan) allocate(c *op.Context, tensors []*tensor.Tensor) []*tensor.Tensor {
	for i := range p.buffers {
		switch b := &p.buffers[i]; {
		case b.constant != nil:
			tensors = append(tensors, b.constant)
		case b.output == none:
			tensors = append(tensors, c.Temp(b.dtype, b.shape))
		default:
			var room [usualBuffers]*tensor.Tensor
			candidates := room[:0]
			for _, input := range b.reusable {
				candidates = append(candidates, tensors[input])
			}
			tensors = append(tensors, c.OverwriteInput(b.output, b.dtype, b.shape, candidates...))
		}
	}
	return tensors
}

func appendAddresses(addresses []unsafe.Pointer, tensors []*tensor.Tensor) []unsafe.Pointer {
	for _, t := range tensors {
		addresses = append(addresses, address(t))
	}
	return addresses
}

func runPasses(c *op.Context, passes []*pass, buffers []unsafe.Pointer) error {
	for _, p := range passes {
		var err error
		if tiles := p.tiles(); tiles == 1 || !kernelutil.WorthSharing(tiles, p.tileCost) {
			err = p.runTiles(buffers, 0, tiles)
		} else {
			err = p.share(c, append([]unsafe.Pointer(nil), buffers...))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) tiles() int {
	if p.tileRows*p.tileCols == p.size {
		return 1
	}
	return p.size / p.cols / p.period * ceilDiv(p.period, p.tileRows) * ceilDiv(p.cols, p.tileCols)
}

func (p *pass) share(c *op.Context, buffers []unsafe.Pointer) error {
	var failure atomic.Pointer[error]
	aborted := c.Parallel(p.tiles(), p.tileCost, func(first, end int) {
		if err := p.runTiles(buffers, first, end); err != nil {
			failure.Store(new(err))
		}
	})
	if err := failure.Load(); err != nil {
		return *err
	}
	return aborted
}

// scratch is a pass's registers. A thread needs only a block's worth, so the budget doesn't count it.
type scratch struct{ bytes []byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// start returns the address of so many bytes, at the start of a cache line.
func (s *scratch) start(bytes int) unsafe.Pointer {
	const line = 64
	if len(s.bytes) < bytes+line {
		s.bytes = make([]byte, bytes+line)
	}
	return unsafe.Pointer(&s.bytes[-uintptr(unsafe.Pointer(&s.bytes[0]))%line])
}

// area is some rows and columns of a pass. Its rows are numbered through all the outer axes.
type area struct {
	row, rows, col, cols int
	totals               int // where a chunked reduction puts its first
}

func (p *pass) runTiles(shared []unsafe.Pointer, first, end int) error {
	var room [usualBuffers + 1]unsafe.Pointer
	buffers := append(room[:0], shared...)
	if p.scratch > 0 {
		s := scratches.Get().(*scratch)
		defer scratches.Put(s)
		buffers = append(buffers, s.start(p.scratch))
	}
	switch {
	case p.small != nil:
		return runSmall(p.small, buffers)
	case p.tileRows*p.tileCols == p.size:
		return p.cover(buffers, area{rows: p.tileRows, cols: p.cols}, nil)
	}
	across, down := ceilDiv(p.cols, p.tileCols), ceilDiv(p.period, p.tileRows)
	for tile := first; tile < end; tile++ {
		line := tile / across
		row, col := line%down*p.tileRows, tile%across*p.tileCols
		a := area{line/down*p.period + row, min(p.tileRows, p.period-row), col, min(p.tileCols, p.cols-col), line*p.cols + col}
		if p.tileRows == 1 {
			a.totals = tile
		}
		if err := p.cover(buffers, a, nil); err != nil {
			return err
		}
	}
	return nil
}

// block is the part of an area that the steps are working on.
type block struct {
	buffers              []unsafe.Pointer
	outer                []int
	row, rows, col, cols int // the row is within its matrix
	totals               int
	continues            bool // other blocks have gone into those totals
}

// cover computes an area. For an epilogue, product is where that has its first element.
func (p *pass) cover(buffers []unsafe.Pointer, a area, product unsafe.Pointer) error {
	var room [4]int
	b, height := block{buffers: buffers}, a.rows
	if a.rows*a.cols > p.block {
		height = p.block / min(a.cols, p.blockWidth)
	}
	for done := 0; done < a.rows; done += b.rows {
		if b.row, b.outer = a.row+done, room[:0]; len(p.outer) > 0 {
			rest := b.row / p.rows
			for _, size := range p.outer {
				b.outer, rest = append(b.outer, rest%size), rest/size
			}
			b.row %= p.rows
		}
		b.rows, b.continues = min(height, a.rows-done, p.rows-b.row), done > 0
		for left := 0; left < a.cols; left += b.cols {
			if b.col, b.cols, b.totals = a.col+left, min(p.blockWidth, a.cols-left), a.totals+left; product != nil {
				buffers[0] = unsafe.Add(product, (done*p.cols+left)*productSize)
			}
			if err := p.compute(&b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *block) find(to *vector.Operand, o *operand) {
	offset := o.offset + b.row*o.down + b.col*o.across
	for i, stride := range o.outer {
		offset += b.outer[i] * stride
	}
	to.Data, to.Row, to.Step = unsafe.Add(b.buffers[o.buffer], offset), o.row+b.cols*o.rowPerColumn, o.step
}

// compute puts a block through the steps.
func (p *pass) compute(b *block) error {
	var a vector.Args
	for i := range p.steps {
		s := &p.steps[i]
		p.prepare(&a, s, b)
		switch s.kind {
		case mapElements, mapTotals:
			if err := s.function.Call(&a); err != nil {
				return err
			}
		case reduceRows:
			s.reduction.Rows(a.Z, a.X, a.Rows, a.Cols)
		case reduceRowChunk:
			a.Z.Data = unsafe.Add(a.Z.Data, b.totals*s.reduction.Total.Size())
			s.reduction.Rows(a.Z, a.X, a.Rows, a.Cols)
		case reduceColumns:
			a.Z.Data = unsafe.Add(a.Z.Data, b.totals*s.reduction.Total.Size())
			s.reduction.Columns(a.Z, a.X, a.Rows, a.Cols, b.continues)
		}
	}
	return nil
}

func (p *pass) prepare(a *vector.Args, s *step, b *block) {
	b.find(&a.Z, &s.z)
	if b.find(&a.X, &s.x); s.arity > 1 {
		if b.find(&a.Y, &s.y); s.arity > 2 {
			b.find(&a.W, &s.w)
		}
	}
	a.Rows, a.Cols = p.extent(s, b.rows, b.cols)
}

// extent returns the matrix that a step sees in a block.
func (p *pass) extent(s *step, rows, cols int) (_, _ int) {
	switch {
	case s.kind == mapTotals:
		return 1, rows
	case s.kind == mapElements && s.isFlat && cols == p.cols:
		return 1, rows * cols
	}
	return rows, cols
}
