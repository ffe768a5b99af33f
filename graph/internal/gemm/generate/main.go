// Command generate writes package gemm's routines. Each is described once, for every type and target.
package main

import (
	"fmt"
	"log"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

type vec = compiler.Vec

// busySums is how many independent sums keep the multipliers busy: two start in each cycle, and take four.
const busySums = 8

// tileOf returns the rows of a tile and the vectors in a row of a panel. The sums fill about three quarters of the registers.
func tileOf(path simd.Path, t tensor.DType) (rows, vectors int) {
	rows, vectors = [...]int{simd.Go: 2, simd.NEON: 6, simd.AVX2: 6, simd.AVX512: 12}[path], 2
	if path < simd.AVX2 {
		vectors = 4
	}
	if isInteger(t) { // A product of integers needs registers of its own.
		rows = min(rows, 3)
	}
	return rows, vectors
}

func isInteger(t tensor.DType) bool { return t == tensor.Int32 || t == tensor.Int64 }

func main() {
	p := compiler.NewPackage("gemm")
	table := p.Table("run", "call")
	p.Declare("var routinesByType = map[tensor.DType]*routines{\n")
	for _, t := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64} {
		title := strings.ToUpper(t.String()[:1]) + t.String()[1:]
		add := func(name string, body func(*compiler.Func)) string {
			table.Add(name+title, body)
			return name + title
		}
		// byRows adds a routine for one row, for two and for more. Only float32 is worth three.
		byRows := func(name string, body func(rows int) func(*compiler.Func)) string {
			tall := add(name, body(0))
			if t != tensor.Float32 {
				return fmt.Sprintf("[3]int{%s, %[1]s, %[1]s}", tall)
			}
			return fmt.Sprintf("[3]int{%s, %s, %s}", add(name+"Row", body(1)), add(name+"Pair", body(2)), tall)
		}
		p.Declare("tensor.%s: {\nstrips: %s,\n", title, byRows("strip", func(rows int) func(*compiler.Func) { return strip(t, rows) }))
		if !isInteger(t) {
			p.Declare("stencils: %s,\n", byRows("stencil", func(rows int) func(*compiler.Func) { return stencil(t, rows) }))
		}
		cols := 3
		if isInteger(t) {
			cols = 1
		}
		p.Declare("rowDots: %s, dots: %s,\ntiles: [...]tileSize{", add("rowDots", dots(t, 1, min(3*cols, busySums))), add("dots", dots(t, 4, cols)))
		for _, target := range compiler.Targets() {
			rows, vectors := tileOf(target.Path, t)
			p.Declare("{%d, %d},", rows, vectors*target.Lanes(t.Size()))
		}
		p.Declare("},\n},\n")
	}
	p.Declare("}\n")
	table.Add("packPanels", pack)
	table.Add("routeMaxima", route)
	table.Add("measurePixels", magnitudes)
	table.Add("winogradInput", winograd([]int{1, 0, -1, 0}, []int{0, 1, 1, 0}, []int{0, -1, 1, 0}, []int{0, 1, 0, -1}))
	table.Add("winogradGradient", winograd([]int{1, 0}, []int{1, 1}, []int{1, -1}, []int{0, -1}))
	if err := p.Write(); err != nil {
		log.Fatal(err)
	}
}

// eachTap emits a loop over the call's taps.
func eachTap(f *compiler.Func, body func(input, weight compiler.Mem)) {
	tap := f.Pointer(f.Arg("taps"))
	f.Repeat(f.Arg("tapCount"), func() {
		body(tap.At().Field("Tap", "Input"), tap.At().Field("Tap", "Weight"))
		tap.Add(compiler.SizeOf("Tap"))
	})
}

// element returns a pointer to the element whose index is in memory.
func element(f *compiler.Func, t tensor.DType, first compiler.Int, index compiler.Mem) compiler.Int {
	return f.Address(first.At().Index(f.Int(index), t.Size()))
}
