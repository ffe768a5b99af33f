// Command generate writes package vector's routines. Each function is a formula here, for all types and targets.
package main

import (
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

type vec = compiler.Vec

// The types that formulas are emitted for.
var (
	singles  = []tensor.DType{tensor.Float32}
	doubles  = []tensor.DType{tensor.Float64}
	floats   = slices.Concat(singles, doubles)
	halves   = []tensor.DType{tensor.Float16, tensor.BFloat16}
	integers = []tensor.DType{tensor.Int32, tensor.Int64}
	numbers  = slices.Concat(floats, integers)
	bools    = []tensor.DType{tensor.Bool}
	sizes    = []tensor.DType{tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64} // for routines that only move bits
)

type generator struct {
	*compiler.Package
	table *compiler.Table
}

func main() {
	p := compiler.NewPackage("vector")
	g := generator{p, p.Table("run", "Args")}
	g.Declare("var functions = [...]Function{\n")
	g.arithmetic()
	g.integers()
	g.logic()
	g.complexParts()
	g.casts()
	g.activations()
	g.exponentials()
	g.logarithms()
	g.trigonometry()
	g.special()
	g.Declare("}\n\nvar reductions = [...]Reduction{\n")
	g.reductions()
	g.Declare("}\n")
	g.moves()
	if err := p.Write(); err != nil {
		log.Fatal(err)
	}
}

// title returns a type's name in package tensor.
func title(t tensor.DType) string {
	return strings.Replace(strings.ToUpper(t.String()[:1])+t.String()[1:], "Bf", "BF", 1)
}

func routineName(name string, t tensor.DType) string {
	return fmt.Sprint(strings.ToLower(name[:1]), name[1:], title(t))
}
