package arith

import (
	"math/bits"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// blockSize is how many elements go through a formula together. A few such blocks fit in the L1 cache.
const blockSize = 2048

// extent is the directions in which a value varies. A scalar has neither.
type extent uint8

const (
	across extent = 1 << iota // a row
	down                      // a column
)

// slot is an input of a formula, or a block of some value.
type slot struct {
	data   []float32
	extent extent
}

// usualSlots sizes the buffer that spares a formula an allocation.
const usualSlots = 20

// grid sees an output as a matrix, such that each input is a scalar, a row, a column or the whole.
type grid struct {
	rows, columns int
	height, width int // of a block, which is one row or as wide as the matrix
}

// axesOf returns a bit for each axis that is longer than 1, from the last axis up.
func axesOf(shape tensor.Shape) (axes uint64) {
	for _, size := range shape {
		axes = axes<<1 | uint64(bit(size > 1))
	}
	return axes
}

// fitGrid finds the grid for an output that is not empty, if there is one, and fills the inputs' slots.
func fitGrid(shape tensor.Shape, inputs []*tensor.Tensor, slots []slot) (grid, bool) {
	size := shape.Size()
	g, inner := grid{rows: 1, columns: size}, uint64(0) // the axes of a row
	for i, input := range inputs {
		s := &slots[i]
		s.data, s.extent = tensor.MustData[float32](input), 0
		if len(s.data) == size {
			s.extent = across | down
		} else if len(s.data) > 1 {
			all, own := axesOf(shape), axesOf(input.Shape())
			if s.extent, g.columns = across, len(s.data); own&(all&-all) == 0 {
				s.extent, g.columns, own = down, size/len(s.data), all&^own
			}
			if own != all&(1<<bits.Len64(own)-1) || inner != 0 && own != inner || len(shape) > 64 {
				return g, false
			}
			g.rows, inner = size/g.columns, own
		}
	}
	g.height, g.width = g.rows, g.columns
	if size > blockSize {
		g.height, g.width = max(blockSize/g.columns, 1), min(g.columns, blockSize)
	}
	return g, true
}

// commonShape appends the shape that the inputs broadcast to, if they do and it is neither empty nor too large.
func commonShape(shape tensor.Shape, inputs []*tensor.Tensor) (_ tensor.Shape, ok bool) {
	shape = append(shape, inputs[0].Shape()...)
	for _, input := range inputs[1:] {
		if input.Rank() > 0 && !input.Shape().Equal(shape) {
			var dims [usualRank]int
			if shape, ok = kernelutil.Broadcast(shape[:0], append(dims[:0], shape...), input.Shape()); !ok || shape.Check() != nil {
				return nil, false
			}
		}
	}
	size := shape.Size()
	return shape, size > 0 && size <= tensor.MaxBytes/4
}

func (f *formula) run(c *op.Context) error {
	var dims [usualRank]int
	shape, ok := commonShape(dims[:0], c.Inputs)
	if !ok {
		return f.stepByStep(c)
	}
	var buffer [usualSlots]slot
	slots := f.slots(&buffer)
	g, ok := fitGrid(shape, c.Inputs, slots)
	if !ok {
		return f.stepByStep(c)
	}
	// Only the last step writes the output, so any input may be overwritten.
	out := tensor.MustData[float32](c.OverwriteInput(0, tensor.Float32, shape, c.Inputs...))
	if len(out) > blockSize {
		return f.runBlocks(c, g, out, append([]slot(nil), slots[:len(c.Inputs)]...))
	}
	f.runBlock(slots, out, kernelutil.TempSlice[float32](c, f.registers*len(out)), g.height, g.width)
	return nil
}

func (f *formula) slots(buffer *[usualSlots]slot) []slot {
	count := f.steps[len(f.steps)-1].z + 1
	if count > usualSlots {
		return make([]slot, count)
	}
	return buffer[:count]
}

func (f *formula) runBlocks(c *op.Context, g grid, out []float32, inputs []slot) error {
	perRow := (g.columns + g.width - 1) / g.width
	blocks := (g.rows + g.height - 1) / g.height * perRow
	batch := max(op.ChunkCost*stepsPerNanosecond/(len(f.steps)*blockSize), 1)
	scratch := kernelutil.TempSlice[float32](c, c.Threads.Threads()*f.registers*blockSize)
	return c.Each((blocks+batch-1)/batch, func(worker, part int) {
		var buffer [usualSlots]slot
		slots := f.slots(&buffer)
		for block := part * batch; block < min((part+1)*batch, blocks); block++ {
			top, left := block/perRow*g.height, block%perRow*g.width
			height, width, first := min(g.height, g.rows-top), min(g.width, g.columns-left), top*g.columns+left
			starts, sizes := [...]int{0, left, top, first}, sizesByExtent(height, width)
			for i, input := range inputs {
				slots[i] = slot{input.data[starts[input.extent]:][:sizes[input.extent]], input.extent}
			}
			f.runBlock(slots, out[first:][:height*width], scratch[worker*f.registers*blockSize:], height, width)
		}
	})
}

func sizesByExtent(height, width int) [4]int { return [...]int{1, width, height, height * width} }

// runBlock sets out from the blocks that are in the inputs' slots.
func (f *formula) runBlock(slots []slot, out, scratch []float32, height, width int) {
	registers := slots[len(slots)-1-f.registers:]
	for i := range f.registers {
		registers[i].data = scratch[i*len(out):]
	}
	registers[f.registers].data = out
	sizes := sizesByExtent(height, width)
	for i := range f.steps {
		s := &f.steps[i]
		z, x, y := &slots[s.z], &slots[s.x], &slots[s.y]
		z.extent = x.extent | y.extent
		z.data = z.data[:sizes[z.extent]]
		switch {
		case s.Unary != nil:
			s.Unary(z.data, x.data)
		case x.extent == y.extent || x.extent == 0 || y.extent == 0:
			s.Binary(z.data, x.data, y.data)
		default:
			for row := range height {
				s.Binary(z.row(row, width), x.row(row, width), y.row(row, width))
			}
		}
	}
}

func (s *slot) row(i, width int) []float32 {
	switch s.extent {
	case across:
		return s.data
	case down:
		return s.data[i : i+1]
	}
	return s.data[i*width:][:width]
}
