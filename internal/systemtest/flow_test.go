package systemtest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// expr is a function of an int32 x, which may also add to a variable: once as a graph, and once in Go.
type expr struct {
	build func(s scope, x graph.Value) graph.Value
	eval  func(x int32, total *int32) int32
}

// scope is a graph or a function that is being built.
type scope struct {
	*graph.Builder
	t       *testing.T
	library *tfpb.FunctionDefLibrary
	total   graph.Value // the variable
}

// define adds a function of the variable and so many int32s.
func (s scope) define(arguments int, body func(s scope, args []graph.Value) []graph.Value) *tfpb.NameAttrList {
	s.Builder = graph.NewBuilder(builtIn)
	s.total = s.Arg("total", tensor.Resource)
	args := make([]graph.Value, arguments)
	for i := range args {
		args[i] = s.Arg(fmt.Sprint("arg", i), tensor.Int32)
	}
	results := body(s, args)
	name := fmt.Sprint("f", len(s.library.GetFunction()))
	def, err := s.Function(name, results...)
	expect.OK(s.t, err)
	s.library.Function = append(s.library.Function, def)
	return &tfpb.NameAttrList{Name: name}
}

func (s scope) function(e expr) *tfpb.NameAttrList {
	return s.define(1, func(s scope, args []graph.Value) []graph.Value { return []graph.Value{e.build(s, args[0])} })
}

func (s scope) with(opName string, x graph.Value, y int32) graph.Value {
	return s.Op(opName, x, constant(s.Builder, y))
}

var (
	oneInt    = []tensor.DType{tensor.Int32}
	unchanged = expr{
		func(_ scope, x graph.Value) graph.Value { return x },
		func(x int32, _ *int32) int32 { return x },
	}
	// tally adds x to the variable, though no result depends on that.
	tally = expr{
		func(s scope, x graph.Value) graph.Value { s.Op("AssignAddVariableOp", s.total, x); return x },
		func(x int32, total *int32) int32 { *total += x; return x },
	}
)

func just(n int32) expr {
	return expr{
		func(s scope, _ graph.Value) graph.Value { return constant(s.Builder, n) },
		func(int32, *int32) int32 { return n },
	}
}

func affine(scale, shift int32) expr {
	return expr{
		func(s scope, x graph.Value) graph.Value { return s.with("AddV2", s.with("Mul", x, scale), shift) },
		func(x int32, _ *int32) int32 { return x*scale + shift },
	}
}

func then(first, second expr) expr {
	return expr{
		func(s scope, x graph.Value) graph.Value { return second.build(s, first.build(s, x)) },
		func(x int32, total *int32) int32 { return second.eval(first.eval(x, total), total) },
	}
}

func called(e expr) expr {
	return expr{func(s scope, x graph.Value) graph.Value {
		return s.Op("StatefulPartitionedCall", s.total, x).With("f", s.function(e)).With("Tout", oneInt)
	}, e.eval}
}

func ifOdd(odd, even expr) expr {
	return expr{func(s scope, x graph.Value) graph.Value {
		return s.Op("If", s.with("FloorMod", x, 2), s.total, x).
			With("then_branch", s.function(odd)).With("else_branch", s.function(even)).With("Tout", oneInt)
	}, func(x int32, total *int32) int32 { return [...]expr{even, odd}[x&1].eval(x, total) }}
}

// choose takes branch x, or the last if there is no such branch.
func choose(branches ...expr) expr {
	return expr{func(s scope, x graph.Value) graph.Value {
		var functions []*tfpb.NameAttrList
		for _, branch := range branches {
			functions = append(functions, s.function(branch))
		}
		return s.Op("Case", x, s.total, x).With("branches", functions).With("Tout", oneInt)
	}, func(x int32, total *int32) int32 { return branches[min(uint(x), uint(len(branches)-1))].eval(x, total) }}
}

// repeat applies body from 0 to 3 times, as x's last two bits say.
func repeat(body expr) expr {
	return expr{func(s scope, x graph.Value) graph.Value {
		const count, limit, value = 0, 1, 2
		test := s.define(3, func(s scope, args []graph.Value) []graph.Value {
			return []graph.Value{s.Op("Less", args[count], args[limit])}
		})
		step := s.define(3, func(s scope, args []graph.Value) []graph.Value {
			return []graph.Value{s.total, s.with("AddV2", args[count], 1), args[limit], body.build(s, args[value])}
		})
		return s.Op("While", s.total, constant(s.Builder, 0), s.with("FloorMod", x, 4), x).With("cond", test).With("body", step).Out(1 + value)
	}, func(x int32, total *int32) int32 {
		for range x & 3 {
			x = body.eval(x, total)
		}
		return x
	}}
}

// expectGosAnswers checks the result and the variable, for several values of x.
func expectGosAnswers(t *testing.T, e expr, seeds uint64) {
	s := scope{Builder: graph.NewBuilder(builtIn), t: t, library: new(tfpb.FunctionDefLibrary)}
	f := s.function(e)
	b := graph.NewBuilder(builtIn, s.library.GetFunction()...)
	total := variable(b)
	reset := b.Op("AssignVariableOp", total, constant(b, 0))
	y := b.Op(f.GetName(), total, b.Placeholder("x", tensor.Int32)).After(reset)
	after := read(b, total).After(y)
	everywhere(t, b, seeds, func(t *testing.T, model *troupe.Model) {
		for x := int32(-1); x <= 4; x++ {
			got := run(t, model, troupe.Step{Feeds: troupe.Tensors{"x": tensor.Scalar(x)}, Fetches: []string{y.String(), after.String()}})
			var want int32
			expectInts(t, fmt.Sprint("the result for ", x), got[y.String()], e.eval(x, &want))
			expectInts(t, fmt.Sprint("the variable for ", x), got[after.String()], want)
		}
	})
}

func TestControlFlowGivesTheSameAnswersWhereverItRuns(t *testing.T) {
	for name, e := range map[string]expr{
		"If":                             ifOdd(affine(3, 1), just(7)),
		"Case":                           choose(just(10), unchanged, affine(-2, 0)),
		"While":                          repeat(affine(2, 1)),
		"While with a constant body":     repeat(just(5)),
		"nested loops":                   repeat(then(repeat(affine(3, 2)), affine(1, 1))),
		"a branch in a loop":             repeat(ifOdd(affine(3, 1), affine(1, 5))),
		"a loop in a branch":             ifOdd(repeat(affine(5, 2)), just(0)),
		"effects of a call":              then(called(called(tally)), just(0)),
		"effects of the branch taken":    ifOdd(then(just(100), tally), choose(unchanged, tally)),
		"effects of every iteration":     repeat(then(tally, repeat(then(just(1), tally)))),
		"effects of a loop that is idle": then(repeat(tally), just(0)),
	} {
		t.Run(name, func(t *testing.T) { expectGosAnswers(t, e, 6) })
	}
}

func randomExpr(random *rand.Rand, depth int) expr {
	if depth == 0 {
		n := random.Int32N(8)
		return []expr{unchanged, tally, just(n), affine(3, n), then(just(n), tally)}[random.IntN(5)]
	}
	a, b := randomExpr(random, depth-1), randomExpr(random, random.IntN(depth))
	return []expr{then(a, b), then(b, a), called(a), ifOdd(a, b), choose(b, a), repeat(a), repeat(then(a, b))}[random.IntN(7)]
}

func TestRandomProgramsAgreeWithGo(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("program ", seed), func(t *testing.T) { expectGosAnswers(t, randomExpr(rand.New(rand.NewPCG(seed, 0)), 4), 2) })
	}
}
