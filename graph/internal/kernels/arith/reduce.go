package arith

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// reducer is an op that combines elements along some axes. It keeps its totals in
// a type of their own, so that a long float32 sum loses nothing to rounding.
type reducer[T, Total tensor.Element] struct {
	identity Total
	elements foldLoop[T, Total]
	partials foldLoop[Total, Total]
	// finish sets the output from totals of count elements each.
	finish func(out []T, totals []Total, count int)
	// norm is set if even a single element is not its own result.
	norm bool
}

const reductionAttrs = " {keep_dims: bool = false, Tidx: int32|int64 = int32}"

func (r reducer[T, Total]) named(name string) kernelutil.Row {
	return r.withSignature(name + "(input: T, reduction_indices: Tidx) -> (output: T)" + reductionAttrs)
}

func (r reducer[T, Total]) withSignature(signature string) kernelutil.Row {
	return kernelutil.RowOf[T](signature, inferReduction, reductionCost, func(n *op.Node) (op.Kernel, error) {
		keepDims := n.Bool("keep_dims")
		return func(c *op.Context) error {
			var indices [usualRank]int
			var reduced axisSet
			axes, err := kernelutil.AppendPerAxis(indices[:0], c.Inputs[1], "reduction_indices")
			if err = cmp.Or(err, reduced.add(axes, c.Inputs[0].Rank())); err != nil {
				return err
			}
			return r.reduce(c, &reduced, keepDims)
		}, nil
	})
}

// reductionCost allows for an input with no elements, whose output may have any number.
func reductionCost(inputs []*tensor.Tensor) int {
	if size := inputs[0].Size(); size > 0 {
		return size
	}
	size := 1
	for _, dim := range inputs[0].Shape() {
		size = kernelutil.Product(size, max(dim, 1))
	}
	return size
}

// reduce sets the output from the first input.
func (r reducer[T, Total]) reduce(c *op.Context, reduced *axisSet, keepDims bool) error {
	input := c.Inputs[0]
	var dims [usualRank]int
	shape := reduced.appendShape(dims[:0], input.Shape(), keepDims)
	if !r.norm && input.Size() > 0 && shape.Size() == input.Size() {
		return kernelutil.OutputReshaped(c, 0, input, shape)
	}
	out := op.Output[T](c, 0, shape)
	if len(out) == 0 {
		return nil
	}
	totals, err := r.totals(c, input, reduced, len(out))
	if err != nil {
		return err
	}
	for first, end := range c.Chunks(len(out), 1) {
		r.finish(out[first:end], totals[first:end], input.Size()/len(out))
	}
	return nil
}

// totals shrinks one axis at a time, until none is left to reduce.
func (r reducer[T, Total]) totals(c *op.Context, input *tensor.Tensor, reduced *axisSet, count int) ([]Total, error) {
	if input.Size() == 0 {
		totals := kernelutil.TempSlice[Total](c, count)
		kernelutil.Fill(c, totals, r.identity)
		return totals, nil
	}
	var buffer [usualRank]reductionAxis
	axes := reduced.merge(buffer[:0], input.Shape())
	if input.Size() == count { // No axis shrinks, so a pass gets one of size 1.
		axes = append(axes[:0], reductionAxis{1, true}, reductionAxis{count, false})
	}
	totals, err := runPass(c, nextPass(axes), tensor.MustData[T](input), r.identity, r.elements)
	for err == nil && len(totals) > count {
		totals, err = runPass(c, nextPass(axes), totals, r.identity, r.partials)
	}
	return totals, err
}

// A pass works on tiles of at most these sizes. They fix the order of the
// arithmetic, so the result doesn't depend on how the tiles are shared out.
const (
	tileRun    = 4096 // consecutive elements that go into one total
	tileHeight = 256  // rows that go into one row of totals
	tileWidth  = 1024 // totals in that row
)

// pass sees its input as [outer, length, inner], and folds each block of the
// middle axis to give [outer, blocks, inner].
type pass struct{ outer, length, inner, block, blocks int }

// nextPass plans a pass over the longest axis to reduce, which leaves the least to
// store, and shortens that axis to what will be left of it.
func nextPass(axes []reductionAxis) pass {
	p, longest := pass{outer: 1, inner: 1, block: tileHeight}, 0
	for i, axis := range axes {
		if axis.reduced && axis.size >= p.length {
			longest, p.length = i, axis.size
		}
	}
	for _, axis := range axes[:longest] {
		p.outer *= axis.size
	}
	for _, axis := range axes[longest+1:] {
		p.inner *= axis.size
	}
	if p.inner == 1 {
		p.block = tileRun
	}
	p.blocks = (p.length + p.block - 1) / p.block
	axes[longest].size = p.blocks
	return p
}

func runPass[T, Total tensor.Element](c *op.Context, p pass, x []T, identity Total, loop foldLoop[T, Total]) ([]Total, error) {
	totals := kernelutil.TempSlice[Total](c, p.outer*p.blocks*p.inner)
	kernelutil.Fill(c, totals, identity)
	across := (p.inner + tileWidth - 1) / tileWidth
	tiles := p.outer * p.blocks * across
	if kernelutil.WorthSharing(len(x), 1) {
		return totals, c.Parallel(tiles, len(x)/tiles, func(first, end int) { foldTiles(p, across, totals, x, loop, first, end) })
	}
	foldTiles(p, across, totals, x, loop, 0, tiles)
	return totals, nil
}

// foldTiles folds the tiles from first to end-1, of which each block has so many across.
func foldTiles[T, Total any](p pass, across int, totals []Total, x []T, loop foldLoop[T, Total], first, end int) {
	line, left := first/across, first%across*tileWidth // A line is a row of totals.
	slab, top := line/p.blocks, line%p.blocks*p.block
	for range end - first {
		height, width := min(p.block, p.length-top), min(tileWidth, p.inner-left)
		into, from := totals[line*p.inner+left:][:width], (slab*p.length+top)*p.inner+left
		if p.inner == 1 {
			loop(into, x[from:from+height])
		} else {
			for stop := from + height*p.inner; from < stop; from += p.inner {
				loop(into, x[from:from+width])
			}
		}
		if left += width; left == p.inner {
			line, left, top = line+1, 0, top+height
		}
		if top == p.length {
			slab, top = slab+1, 0
		}
	}
}
