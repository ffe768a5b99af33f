package main

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	unroll     = 4
	cacheLine  = 64
	stepsAhead = 8 // so many rows of B are on their way to the L1 cache
)

// strip returns the micro-kernel, for strips of at most so many rows, or for any if that is 0.
// It adds up a product for each tap, whose A and B start where the tap says.
func strip(dtype tensor.DType, rows int) func(*compiler.Func) {
	return func(f *compiler.Func) {
		tallest, vectors := tileOf(f.Path, dtype)
		s := &sweep{Func: f, dtype: dtype, rows: cmp.Or(rows, tallest), vectors: vectors}
		ahead, restore := f.Pointer(f.Arg("ahead")), f.FlushSubnormals()
		defer restore()
		s.emit(f.Arg("bPanel"), func(t tile) {
			if t.isCommonest() && t.Path != simd.Go {
				t.eachRow(t.c, func(_ vec, at compiler.Mem) {
					for line := 0; line < t.rowSize(); line += cacheLine {
						t.Prefetch(at.Offset(min(line+cacheLine, t.rowSize())-1), 1)
					}
				})
			}
			eachTap(f, func(input, weight compiler.Mem) {
				a, b := element(f, dtype, t.a, input), element(f, dtype, t.b, weight)
				t.byHeight(func(t tile) { newProduct(t, a, b, ahead).emit() })
			})
		})
	}
}

func (t tile) rowSize() int { return t.Elements() * t.dtype.Size() }

// isCommonest reports whether a tile is one of those that large products spend their time on.
func (t tile) isCommonest() bool {
	return len(t.sums) == t.rows && t.rows > 3 && t.Vectors == t.vectors
}

// product is the loop along the depth.
type product struct {
	tile
	a, b                       compiler.Lines // by row, and by panel
	depth, aStep, bStep, ahead compiler.Int
}

func newProduct(t tile, a, b, ahead compiler.Int) product {
	p := product{tile: t, depth: t.Int(t.Arg("depth")), aStep: t.Int(t.Arg("aStep")), bStep: t.Int(t.Arg("bStep")), ahead: ahead}
	p.a, p.b = t.Lines(a, t.Int(t.Arg("aRow")), len(t.sums)), t.Lines(b, t.Int(t.Arg("bPanel")), t.Vectors/t.vectors)
	return p
}

func (p product) emit() {
	size := p.dtype.Size()
	if len(p.sums) == p.rows && p.rows > 3 && (p.Vectors == p.vectors || p.Vectors == 1 && p.Path == simd.AVX512 && size == 4) {
		p.If(p.aStep.Equal(size), func() {
			if p.isCommonest() && size == 4 {
				p.If(p.bStep.Equal(p.rowSize()), func() { p.unrolled(2*unroll, true) })
			}
			p.unrolled(unroll, false)
		})
	}
	p.While(p.depth.Greater(0), func() {
		p.step(0, 0)
		p.a.Add(p.aStep)
		p.b.Add(p.bStep)
		p.depth.Sub(1)
	})
}

// unrolled emits the loop for an A whose rows have no gaps. If B is packed, its rows are a constant apart.
func (p product) unrolled(steps int, isPacked bool) {
	p.CountDown(p.depth, steps, func() {
		for i := range steps {
			if isPacked {
				p.step(i, i*p.rowSize())
			} else {
				p.step(i, 0)
				p.b.Add(p.bStep)
			}
			if i%unroll == unroll-1 { // Some more of what is needed later goes to the L2 cache. If there is none, its step is 0.
				for line := 0; line < p.rowSize(); line += cacheLine {
					p.Prefetch(p.ahead.At().Offset(line), 2)
				}
				p.ahead.Add(p.Arg("aheadStep"))
			}
		}
		if p.a.Add(steps * p.dtype.Size()); isPacked {
			p.b.Add(steps * p.rowSize())
		}
	})
}

// step adds the outer product of a column of A and a row of B.
func (p product) step(column, bOffset int) {
	fromA := func(row int) compiler.Mem { return p.a.At(row).Offset(column * p.dtype.Size()) }
	fromB := func(j int) compiler.Mem { return p.vector(p.b.At(j/p.vectors), j%p.vectors).Offset(bOffset) }
	if len(p.sums) == 1 { // What is used once needs no register.
		factor := p.Broadcast(p.dtype, fromA(0))
		for j := range p.Vectors {
			p.sums[0].Slice(j, j+1).AddProduct(factor, p.One().Operand(p.dtype, fromB(j)))
		}
		return
	}
	row := make([]vec, p.Vectors)
	for j := range row {
		row[j] = p.One().Load(p.dtype, fromB(j))
	}
	for i, sums := range p.sums {
		factor := p.Factor
		if p.Vectors > p.vectors {
			factor = p.Broadcast
		}
		sums.AddProduct(compiler.Join(row...), factor(p.dtype, fromA(i)))
	}
	// An amd64's own prefetcher is late for a panel in the L2 cache, and gives up on rows that lie far apart.
	for line := 0; p.Vectors == p.vectors && p.Path >= simd.AVX2 && line < p.rowSize(); line += cacheLine {
		p.Prefetch(p.b.At(0).Index(p.bStep, stepsAhead).Offset(bOffset+line), 1)
	}
}
