package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// recolor returns the routine that converts whole vectors of pixels. It takes each as four floats,
// and so also copies the float after the last. Plain Go has loops of its own.
func recolor(convert func(a, b, c vec) (vec, vec, vec)) func(*compiler.Func) {
	const pixelSize = 12
	return func(f *compiler.Func) {
		if f.Path == simd.Go {
			return
		}
		in, out, lanes := f.Pointer(f.Arg("in")), f.Pointer(f.Arg("out")), f.Lanes(4)
		quarter := func(from compiler.Int, i int) []compiler.Mem {
			at := make([]compiler.Mem, lanes/4)
			for j := range at {
				at[j] = from.At().Offset((i*len(at) + j) * pixelSize)
			}
			return at
		}
		f.CountDown(f.Int(f.Arg("count")), lanes, func() {
			var v [4]vec
			for i := range v {
				v[i] = f.LoadQuads(tensor.Float32, quarter(in, i)...)
			}
			v = transposed(v)
			v[0], v[1], v[2] = convert(v[0], v[1], v[2])
			for i, pixels := range transposed(v) {
				f.StoreQuads(pixels, quarter(out, i)...)
			}
			in.Add(lanes * pixelSize)
			out.Add(lanes * pixelSize)
		})
	}
}

func transposed(v [4]vec) [4]vec {
	for range 2 {
		a, b := v[0].Zip(v[2])
		c, d := v[1].Zip(v[3])
		v = [...]vec{a, b, c, d}
	}
	return v
}

func toHSV(r, g, b vec) (hue, saturation, value vec) {
	value = b.AtLeast(g.AtLeast(r))
	chroma := value.Sub(b.AtMost(g.AtMost(r)))
	scale := r.Like(1).Div(chroma).Mul(1.0 / 6)
	hue = g.Equal(value).Select(scale.Mul(b.Sub(r)).Add(2.0/6), scale.Mul(r.Sub(g)).Add(4.0/6))
	hue = chroma.Greater(0).Select(r.Equal(value).Select(scale.Mul(g.Sub(b)), hue), 0)
	return hue.Less(0).Select(hue.Add(1), hue), value.Greater(0).Select(chroma.Div(value), 0), value
}

func toRGB(hue, saturation, value vec) (r, g, b vec) {
	sixths, gray := hue.Mul(6), hue.Like(1).Sub(saturation)
	distance := func(from int) vec { return sixths.Sub(from).Abs() }
	shade := func(pure vec) vec { return saturation.Mul(pure.Max(0).Min(1)).Add(gray).Mul(value) }
	return shade(distance(3).Sub(1)), shade(hue.Like(2).Sub(distance(2))), shade(hue.Like(2).Sub(distance(4)))
}
