package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// overlaps emits the intersection over the union of a box and each of some others. A NaN goes the way that it does in TensorFlow.
func overlaps(f *compiler.Func) {
	var own [4]vec
	for i := range own {
		own[i] = f.Broadcast(tensor.Float32, f.Arg("box").Offset(4*i))
	}
	area := func(b [4]vec) vec { return b[2].Sub(b[0]).Mul(b[3].Sub(b[1])) }
	ownArea, bound := area(own), f.Broadcast(tensor.Float32, f.Arg("bound"))
	others, out := f.Pointer(f.Arg("others")), f.Address(f.Arg("overlaps"))
	f.Loop(f.Int(f.Arg("count")), 4, 1, func(g compiler.Group) {
		var other [4]vec
		for i, edge := range [...]string{"top", "left", "bottom", "right"} {
			other[i] = g.Load(tensor.Float32, others.At().Field("boxGroup", edge))
		}
		side := func(i int) vec { return own[i+2].AtMost(other[i+2]).Sub(own[i].AtLeast(other[i])).AtLeast(0) }
		shared, otherArea := side(0).Mul(side(1)), area(other)
		overlap := ownArea.LessEqual(0).Or(otherArea.LessEqual(0)).Select(shared.Like(0), shared.Div(ownArea.Add(otherArea).Sub(shared)))
		g.Store(tensor.Float32, out.At(), overlap)
		isOver := g.Within(overlap.LessEqual(bound).Not()).Any()
		f.If(isOver.Equal(0).Not(), func() { isOver.Store(f.Arg("isOver")) })
		others.Add(4 * g.Elements())
		out.Add(4 * g.Elements())
	})
}
