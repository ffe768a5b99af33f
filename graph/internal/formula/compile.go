package formula

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// plan is how to compute a body for inputs of some shapes. It holds none of them.
type plan struct {
	inputs int
	sizes  []int // each input's rank and shape, together so that a check seldom misses the cache
	read   []readInput

	buffers []buffer // after the inputs
	passes  []*pass
	outputs []output
	cost    float64

	productCols int
	epilogue    *epiloguePlan // if the formula is one, and these shapes allow it
}

// buffer is a constant, or memory that a pass writes.
type buffer struct {
	constant *tensor.Tensor
	dtype    tensor.DType
	shape    tensor.Shape
	output   int   // which it is, or none
	reusable []int // the inputs that it may overwrite
}

type output struct {
	buffer int // among the inputs and the plan's own
	shape  tensor.Shape
	isView bool // of a buffer that is not made for it
}

// pass is one sweep over some elements.
type pass struct {
	layout
	nodes []*node // until it is compiled

	cols, rows int   // the innermost axes
	outer      []int // the others, innermost first
	steps      []step
	small      []smallStep // stand for the steps if there is only one block
	block      int         // elements
	blockWidth int
	scratch    int // bytes

	// Tiles are what threads take. They start afresh at every so many rows.
	period, tileCols int
	tileCost         int
}

// step computes a block of one node.
type step struct {
	function   *vector.Function
	reduction  *vector.Reduction
	z, x, y, w operand
	arity      int
	kind       stepKind
	isFlat     bool // a block of whole rows can be taken as one row
}

type stepKind int

const (
	mapElements stepKind = iota
	mapTotals            // one element for each row
	reduceRows
	reduceRowChunk
	reduceColumns
)

// operand is where a step finds a block of a matrix. Its numbers are bytes.
type operand struct {
	buffer       int // or the one after the last, for scratch memory
	offset       int
	down, across int   // how far it moves for each row and column before the block
	outer        []int // and along the outer axes
	row, step    int   // within the block
	rowPerColumn int   // is added to row for each of the block's columns, since a register has no gaps
}

func (b *builder) compile(outputs []Value, first *product) *plan {
	p := &plan{inputs: len(b.inputs), read: b.read}
	for i, shape := range b.shapes {
		p.sizes, b.nodes[i].buffer = append(append(p.sizes, len(shape)), shape...), i
	}
	if p.passes = b.schedule(outputs, first.layout()); first != nil {
		p.productCols, p.epilogue = first.cols, planEpilogue(p, b.nodes[0], outputs[0], first.byRows)
	}
	for i, x := range outputs {
		isView := x.node.buffer != none || x.node.constant != nil
		if !isView {
			p.addBuffer(x.node, buffer{dtype: x.DType, shape: x.Shape, output: i, reusable: b.reusableBy(x, outputs, p.passes)})
		}
		p.outputs = append(p.outputs, output{p.bufferOf(x.node), x.Shape, isView})
	}
	for _, n := range b.nodes {
		if len(n.users) > 0 && (n.pass == nil || slices.ContainsFunc(n.users, func(user *node) bool { return user.pass != n.pass })) {
			p.bufferOf(n)
		}
	}
	for _, pass := range p.passes {
		p.cost += pass.compile(p)
	}
	return p
}

func (p *plan) addBuffer(n *node, b buffer) {
	n.buffer, p.buffers = p.inputs+len(p.buffers), append(p.buffers, b)
}

// bufferOf gives a node a buffer, unless it has one.
func (p *plan) bufferOf(n *node) int {
	if n.buffer == none {
		p.addBuffer(n, buffer{constant: n.constant, dtype: n.dtype, shape: tensor.Shape{n.size}, output: none})
	}
	return n.buffer
}

// reusableBy returns the inputs of which no block is read after that block of an output has been written.
func (b *builder) reusableBy(x Value, outputs []Value, passes []*pass) (inputs []int) {
	n := x.node
	for i, input := range b.nodes[:len(b.inputs)] {
		if n.function == nil || input.size != n.size || input.dtype != x.DType {
			continue
		}
		isNeeded := slices.ContainsFunc(outputs, func(y Value) bool { return y.node == input }) || slices.ContainsFunc(input.users, func(user *node) bool {
			if user.pass != n.pass {
				return slices.Index(passes, user.pass) > slices.Index(passes, n.pass)
			}
			isAligned := user.size == input.size || user.reduction != nil
			return !isAligned || user.id > n.id || user == n && !n.function.MayOverwrite()
		})
		if !isNeeded {
			inputs = append(inputs, i)
		}
	}
	return inputs
}

// A block of every register, and of one operand, fits in the L1 cache.
const blockBytes, minBlock = 24 << 10, 1 << 10

// register is scratch memory for a block of elements, or for an element of each of its rows.
type register struct {
	elementSize int
	isTotals    bool
	offset      int
}

// compile returns the pass's cost.
func (p *pass) compile(owner *plan) float64 {
	p.cols, p.rows = p.cuts[0], 1
	for i, cut := range p.cuts[1:] {
		if p.outer = append(p.outer, cut/p.cuts[i]); i == 0 {
			p.rows, p.outer = p.outer[0], nil
		}
	}
	registers, held := p.allocateRegisters()
	operations, hasWholeRows := 0.0, false
	for _, n := range p.nodes {
		if hasWholeRows = hasWholeRows || n.width > 0; n.function != nil {
			operations += float64(max(n.function.Operations, 1)) / float64(max(n.width, 1))
		} else {
			operations += 2
		}
	}
	cost := max(operations/vector.OperationsPerNanosecond, 1)
	p.cutTiles(cost, hasWholeRows)
	p.cutBlocks(registers, hasWholeRows || p.tileRows == 1 && len(p.leading) > 0)
	for _, n := range p.nodes {
		p.steps = append(p.steps, p.stepFor(n, held, owner))
	}
	if p.nodes = nil; owner.epilogue == nil || p != owner.passes[len(owner.passes)-1] {
		p.simplify()
	}
	return cost * float64(p.size)
}

// allocateRegisters uses a register again once its node has been read for the last time.
func (p *pass) allocateRegisters() (all []*register, held map[*node]*register) {
	held = make(map[*node]*register, len(p.nodes))
	var free []*register
	for _, n := range p.nodes {
		release := func() {
			for _, e := range n.operands {
				if r := held[e.node]; r != nil && e.users[0] == n && !slices.Contains(free, r) { // The users are listed from the last.
					free = append(free, r)
				}
			}
		}
		if n.function != nil && n.function.MayOverwrite() {
			release()
		}
		if n.buffer == none {
			wanted := register{elementSize: n.dtype.Size(), isTotals: n.width > 0}
			if i := slices.IndexFunc(free, func(r *register) bool { return *r == wanted }); i >= 0 {
				held[n] = free[i]
				free = slices.Delete(free, i, i+1)
			} else {
				held[n], all = &wanted, append(all, &wanted)
			}
		}
		if n.function == nil || !n.function.MayOverwrite() {
			release()
		}
	}
	return all, held
}

// cutTiles takes the cost of an element.
func (p *pass) cutTiles(cost float64, hasWholeRows bool) {
	const maxChunkCols = 1024
	// An even number of equal tiles keeps two threads, or any more, about as busy as each other.
	count := int(min(cost*float64(p.size)/op.ChunkCost, float64(p.size)))
	if count > 0 {
		count = (count | 1) + 1
	}
	elements := ceilDiv(p.size, max(count, 1))
	p.period, p.tileCols = p.size/p.cols, p.cols
	switch {
	case p.tileRows == 1:
		p.tileCols = rowChunk
	case p.tileRows > 1:
		if p.period = p.rows; !hasWholeRows {
			p.tileCols = min(p.cols, maxChunkCols)
		}
	case elements < p.cols && !hasWholeRows:
		p.tileRows, p.tileCols = 1, evenParts(p.cols, ceilDiv(p.cols, elements))
	default:
		p.tileRows = ceilDiv(elements, p.cols)
	}
	p.tileRows, p.tileCols = min(p.tileRows, p.period), min(p.tileCols, p.cols)
	p.tileCost = int(cost * float64(p.tileRows*p.tileCols))
}

// cutBlocks sizes the blocks, and lays out the registers.
func (p *pass) cutBlocks(registers []*register, spansTile bool) {
	const alignment = 64
	bytes := 4
	for _, r := range registers {
		if !r.isTotals {
			bytes += r.elementSize
		}
	}
	if p.block = max(blockBytes/bytes/alignment*alignment, minBlock); len(p.nodes) == 1 {
		p.block = p.tileRows * p.tileCols
	}
	if spansTile {
		p.block = max(p.block, p.tileCols)
	}
	p.block = min(p.block, p.size)
	p.blockWidth = min(p.block, p.cols)
	for _, r := range registers {
		elements := p.block
		if r.isTotals {
			elements /= p.cols
		}
		r.offset, p.scratch = p.scratch, p.scratch+ceilDiv(elements*r.elementSize, alignment)*alignment
	}
}

func (p *pass) stepFor(n *node, held map[*node]*register, owner *plan) step {
	s := step{function: n.function, reduction: n.reduction, arity: len(n.operands), isFlat: true}
	scale := max(n.width, 1)
	s.z = p.locate(edge{n, []span{{1, n.size}}}, scale, held, owner)
	switch {
	case n.isChunked():
		s.z, s.kind = operand{buffer: n.buffer}, reduceRowChunk
		if n.inner > 1 {
			s.kind = reduceColumns
		}
	case n.reduction != nil:
		s.kind, scale = reduceRows, 1
	case n.width > 0:
		s.kind = mapTotals
	}
	operands := []*operand{&s.x, &s.y, &s.w}[:s.arity]
	for i, e := range n.operands {
		*operands[i] = p.locate(e, scale, held, owner)
	}
	for _, o := range append(operands, &s.z) {
		if s.kind == mapTotals {
			o.step = o.row
		}
		s.isFlat = s.isFlat && o.row+o.rowPerColumn*p.cols == o.step*p.cols
	}
	if s.kind == mapTotals && p.rows == 1 { // With no stride to go by, its one element would count as repeated.
		s.z.step = n.dtype.Size()
		for i, e := range n.operands {
			operands[i].step = e.dtype.Size()
		}
	}
	return s
}

// locate takes the operand of a node that has an element for every so many of the pass's.
func (p *pass) locate(e edge, scale int, held map[*node]*register, owner *plan) operand {
	size := e.dtype.Size()
	if r := held[e.node]; r != nil {
		o := operand{buffer: owner.inputs + len(owner.buffers), offset: r.offset, row: size}
		if !r.isTotals {
			o.row, o.step, o.rowPerColumn = 0, size, size
		}
		return o
	}
	stride := func(low int) int {
		inner := size
		for _, s := range e.spans {
			if s.low*scale <= low && low < s.high*scale {
				return inner * (low / (s.low * scale))
			}
			inner *= s.high / s.low
		}
		return 0
	}
	o := operand{buffer: e.buffer, across: stride(1), down: stride(p.cols)}
	for i := range p.outer {
		o.outer = append(o.outer, stride(p.cuts[i+1]))
	}
	if o.row, o.step = o.down, o.across; p.size == 1 {
		o.step = size
	}
	if e.buffer == 0 && owner.epilogue != nil { // The product says where each block is.
		return operand{row: p.cols * size, step: size}
	}
	return o
}

// evenParts returns the size of about so many parts of a row. Long ones are whole cache lines.
func evenParts(elements, parts int) int {
	const alignment = 64
	size := ceilDiv(elements, parts)
	if size > alignment {
		return ceilDiv(size, alignment) * alignment
	}
	return size
}
