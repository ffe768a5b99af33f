package compile_test

import (
	"fmt"
	"testing"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// longChain has work for each optimizer all along it.
func longChain(s sketch, nodes int) graph.Value {
	y := s.x
	for range nodes / 10 {
		before := y
		y = s.Op("Relu", s.Op("MatMul", s.Op("Identity", y), s.x))
		y = s.Op("Reshape", s.Op("Mul", y, s.Op("Exp", s.number(2))), s.Op("Shape", y))
		y = s.Op("Tanh", y).After(s.Op("NoOp").After(before))
	}
	return y
}

// wideFanIn has one node with an input, and one with a control input, from each of many.
func wideFanIn(s sketch, nodes int) graph.Value {
	var terms, effects []graph.Value
	for i := range nodes / 4 {
		term := s.Op("Identity", s.Op("Mul", s.x, s.Const(tensor.Scalar(float32(i)))))
		terms, effects = append(terms, term), append(effects, s.Op("Effect").After(term))
	}
	return s.Op("AddN", terms...).After(s.Op("NoOp").After(effects...))
}

func BenchmarkCompile(b *testing.B) {
	for _, shape := range []struct {
		name  string
		build func(sketch, int) graph.Value
	}{{"chain", longChain}, {"fan-in", wideFanIn}} {
		for _, nodes := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(shape.name, "/", nodes), func(b *testing.B) {
				s := newSketch()
				request := compile.Request{Feeds: []string{"x"}, Fetches: []string{shape.build(s, nodes).String()}}
				def, err := s.Graph()
				expect.OK(b, err)
				g, err := graph.Import(def, ops)
				expect.OK(b, err)
				for b.Loop() { // A new compiler, so that nothing is remembered.
					_, err := compile.New(g, compile.Options{Cluster: new(fakeCluster)}).Compile(b.Context(), request)
					expect.OK(b, err)
				}
			})
		}
	}
}
