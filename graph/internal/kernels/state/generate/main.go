// Command generate writes package state's routines: the optimizers' updates, and the scatters of floats.
package main

import (
	"fmt"
	"log"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

type vec = compiler.Vec

var typeNames = map[tensor.DType]string{
	tensor.Float32: "Float32", tensor.Float64: "Float64", tensor.Float16: "Float16", tensor.BFloat16: "BFloat16",
}

// table is some routines, and the map in which package state finds them.
type table struct {
	*compiler.Package
	routines *compiler.Table
}

func (t table) add(name string, dtype tensor.DType, body func(*compiler.Func)) {
	routine := fmt.Sprint(strings.ToLower(name[:1]), name[1:], typeNames[dtype])
	t.routines.Add(routine, body)
	t.Declare("{%q, tensor.%s}: %s,\n", name, typeNames[dtype], routine)
}

func main() {
	p := compiler.NewPackage("state")
	updates, scatters := table{p, p.Table("runUpdate", "updateArgs")}, table{p, p.Table("runScatter", "scatterArgs")}
	p.Declare("var updateRoutines = map[routineKey]int{\n")
	addUpdates(updates)
	p.Declare("}\n\nvar scatterRoutines = map[routineKey]int{\n")
	addScatters(scatters)
	p.Declare("}\n")
	if err := p.Write(); err != nil {
		log.Fatal(err)
	}
}
