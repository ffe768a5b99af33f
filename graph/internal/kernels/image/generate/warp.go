package main

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Products are fused just where TensorFlow's builds for recent processors fuse them.
// The last bit decides whether a position is on the image, and which way an integer pixel is truncated.

func clampTo(x, length vec) vec { return x.Max(0).Min(length.Sub(1)) }

func reflect(x, length vec) vec {
	period := length.Add(length)
	x = x.Sub(period.Mul(x.Div(period).Trunc()))
	back := x.Less(length.Neg()).Select(x.Add(period), x.Neg().Sub(1))
	return clampTo(x.Less(0).Select(back, x.GreaterEqual(length).Select(period.Sub(x).Sub(1), x)), length)
}

// wrap counts the turns by the last position, not by the length, as TensorFlow does.
func wrap(x, length vec) vec {
	last := length.Sub(1)
	turns := x.Abs().Div(last).Trunc()
	wrapped := x.Less(0).Select(x.Add(length.Mul(turns.Add(1))), x.Greater(last).Select(x.Sub(length.Mul(turns)), x))
	return clampTo(last.Equal(0).Select(x, wrapped), length)
}

// locate emits the filling of a run's sources, in whole vectors.
func locate(f *compiler.Func) {
	g, at := f.Whole(4, 1), f.Int(0)
	number := func(name string, i int) vec { return f.Broadcast(tensor.Float32, f.Arg(name).Offset(4*i)) }
	store := func(name string, x vec) { g.Store(x.Type(), f.Arg(name).Index(at, 4), x) }
	count := f.Int(f.Arg("count"))
	f.While(at.Less(count), func() {
		col := f.Repeated(tensor.Int32, f.Int(f.Arg("first")).Add(at)).Add(f.LaneNumbers(tensor.Int32)).ToFloat()
		row := f.Repeated(tensor.Int32, f.Int(f.Arg("row"))).ToFloat()
		linear := func(i int) vec { return col.MulAdd(number("transform", i), row.Mul(number("transform", i+1))) }
		depth := linear(6).Add(1)
		height, width := f.Repeated(tensor.Int32, f.Int(f.Arg("height"))), f.Repeated(tensor.Int32, f.Int(f.Arg("width")))
		position := func(i int, length vec) vec {
			x := linear(i).Add(number("transform", i+2)).Div(depth).Variable(1)
			mode := func(fill func(x, length vec) vec) func() { return func() { x.Set(fill(x, length.ToFloat())) } }
			f.Switch(f.Int(f.Arg("fillMode")), func() {}, mode(clampTo), mode(reflect), mode(wrap))
			x.Set(depth.Equal(0).Select(x.Like(-2), x))
			f.If(f.Int(f.Arg("isBlended")).Equal(0), func() { x.Set(x.Add(x.SignBit().Or(float64(math.Nextafter32(0.5, 0)))).Trunc()) })
			return x
		}
		// neighbors stores the weights of the pixels either side of a position, and returns the first's number.
		neighbors := func(x vec, before, after string) vec {
			low := x.Floor()
			store(before, low.Add(1).Sub(x))
			store(after, x.Sub(low))
			return low.Abs().Less(0x1p31).Select(low, -2).ToInt()
		}
		left, top := neighbors(position(0, width), "left", "right"), neighbors(position(3, height), "up", "down")
		for i, name := range [...]string{"topLeft", "topRight", "bottomLeft", "bottomRight"} {
			y, x := top.Add(i/2), left.Add(i%2)
			isInside := y.Or(x).Greater(-1).And(y.Less(height)).And(x.Less(width))
			store(name, isInside.Select(y.Mul(width).Add(x), -1))
		}
		at.Add(g.Elements())
	})
}

// blendSources returns the routine that makes a run's pixels of a type.
func blendSources(t tensor.DType) func(*compiler.Func) {
	return func(f *compiler.Func) {
		at, out, size := f.Int(0), f.Pointer(f.Arg("out")), f.Int(f.Arg("channels")).Mul(t.Size())
		f.Repeat(f.Arg("count"), func() {
			var corners [4]compiler.Int
			for i, name := range [...]string{"topLeft", "topRight", "bottomLeft", "bottomRight"} {
				pixel := f.IntAt(tensor.Int32, f.Arg(name).Index(at, 4))
				corners[i] = f.Pointer(f.Arg("outside"))
				f.If(pixel.Less(0).Not(), func() { corners[i].Set(f.Pointer(f.Arg("image")).Add(pixel.Mul(size))) })
			}
			weight := func(name string) vec { return f.Broadcast(tensor.Float32, f.Arg(name).Index(at, 4)) }
			up, down, left, right, channel := weight("up"), weight("down"), weight("left"), weight("right"), f.Int(0)
			f.Loop(f.Int(f.Arg("channels")), 4, 1, func(g compiler.Group) {
				corner := func(i int) vec { return loadFloats(g, t, corners[i].At().Index(channel, t.Size())) }
				across := func(i int) vec { return corner(i+1).MulAdd(right, corner(i).Mul(left)) }
				value := across(0).MulAdd(up, across(2).Mul(down))
				if t != tensor.Float32 {
					value = value.ToInt()
				}
				g.Store(t, out.At().Index(channel, t.Size()), value)
				channel.Add(g.Elements())
			})
			out.Add(size)
			at.Add(1)
		})
	}
}
