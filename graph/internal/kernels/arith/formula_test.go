package arith_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const fusedName = "_FusedElementwise"

func formulaAttrs(ops []string, operands ...int) op.Attrs {
	nodes := make([]string, len(ops))
	for i := range nodes {
		nodes[i] = fmt.Sprint("step", i)
	}
	return op.With("ops", ops, "nodes", nodes, "operands", operands)
}

// operandOf returns random numbers in a shape that broadcasts to the one given.
func operandOf(r *rand.Rand, full tensor.Shape) *tensor.Tensor {
	shape, cut := slices.Clone(full), r.IntN(len(full)+1)
	switch r.IntN(4) {
	case 0:
		shape = shape[cut:]
	case 1:
		copy(shape[cut:], []int{1, 1, 1})
	case 2:
		shape[cut%len(shape)] = 1
	}
	x := zeros(shape...)
	for i := range x.Size() {
		tensor.MustData[float32](x)[i] = r.Float32()*2 - 0.25
	}
	return x
}

func TestAFormulaGivesWhatItsOpsDo(t *testing.T) {
	d, r := kerneltest.New(t, arith.Ops()), rand.New(rand.NewPCG(7, 8))
	registry := graph.NewRegistry()
	names := slices.DeleteFunc(registry.Names(), func(name string) bool { return registry.Find(name).Elementwise == nil })
	shapes := []tensor.Shape{{1}, {19}, {4100}, {3, 5}, {2, 0, 3}, {2, 3, 4}, {70, 1, 61}, {3, 2051}, {1500, 3}}
	for trial := range 400 {
		var values []*tensor.Tensor
		for range 1 + r.IntN(4) {
			values = append(values, operandOf(r, shapes[trial%len(shapes)]))
		}
		inputs, unused := slices.Clone(values), r.Perm(len(values))
		var ops []string
		var operands []int
		for len(ops) < trial%7+1 || len(unused) > 1 {
			name, taken := names[r.IntN(len(names))], []int{unused[0]}
			if len(ops) > trial%7 { // Ties up the loose ends.
				name, taken = "Sub", []int{unused[0], unused[1]}
			} else if registry.Find(name).Elementwise.Binary != nil {
				taken = slices.Insert(taken, r.IntN(2), r.IntN(len(values)))
			}
			var arguments []*tensor.Tensor
			for _, value := range taken {
				arguments = append(arguments, values[value])
			}
			unused = append(slices.DeleteFunc(unused, func(value int) bool { return slices.Contains(taken, value) }), len(values))
			ops, operands, values = append(ops, name), append(operands, taken...), append(values, d.Run(name, nil, arguments...)[0])
		}
		kerneltest.Near(t, d.Run(fusedName, formulaAttrs(ops, operands...), inputs...)[0], values[len(values)-1], 0)
	}
}

func TestAFormulaBlamesTheNodeWhoseShapesClash(t *testing.T) {
	_, err := kerneltest.New(t, arith.Ops()).Try(fusedName, formulaAttrs([]string{"Neg", "Mul", "Exp"}, 0, 2, 1, 3), zeros(2), zeros(3))
	if cause, ok := errors.AsType[*errs.Error](err); !ok || cause.Node != "step1" || cause.Op != "Mul" || cause.Code != codes.InvalidArgument {
		t.Errorf("got %v", err)
	}
}

func TestABadFormulaIsRefused(t *testing.T) {
	d := kerneltest.New(t, arith.Ops())
	d.Fails(codes.InvalidArgument, "not an element-wise op", fusedName, formulaAttrs([]string{"MatMul"}, 0, 0), zeros(2))
	d.Fails(codes.InvalidArgument, "2 operands in [0, 1)", fusedName, formulaAttrs([]string{"Mul"}, 0, 1), zeros(2))
	d.Fails(codes.InvalidArgument, "2 operands", fusedName, formulaAttrs([]string{"Mul"}, 0), zeros(2))
	d.Fails(codes.InvalidArgument, "lead to the output", fusedName, formulaAttrs([]string{"Neg"}, 0), zeros(2), zeros(2))
	d.Fails(codes.InvalidArgument, "0 names", fusedName, op.With("ops", []string{"Neg"}, "nodes", []string{}, "operands", []int{0}), zeros(2))
}
