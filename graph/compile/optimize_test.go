package compile_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// sketch builds a graph of a fed 2×2 matrix x and a fed predicate p.
type sketch struct {
	*graph.Builder
	x, p graph.Value
}

func newSketch() sketch {
	b := graph.NewBuilder(ops)
	return sketch{b, b.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(2, 2)), b.Placeholder("p", tensor.Bool).With("shape", tensor.Ranked())}
}

func (s sketch) number(value float32) graph.Value { return s.Const(tensor.Scalar(value)) }

func (s sketch) ints(values ...int32) graph.Value { return s.Const(tensor.Of(values)) }

func (s sketch) flip(x graph.Value) graph.Value { return s.Op("Transpose", x, s.ints(1, 0)) }

func (s sketch) variable() graph.Value {
	return s.Op("VariableV2").With("dtype", tensor.Float32).With("shape", tensor.Ranked(2, 2))
}

func (s sketch) choose(predicate graph.Value, ifNot, ifSo string) graph.Value {
	sides := s.Op("Switch", s.x, predicate)
	return s.Op("Merge", s.Op(ifNot, sides), s.Op(ifSo, sides.Out(1)))
}

// remains returns the ops that are left to fetch y, sorted, with a ^ for each control input. It leaves out feeds and fetches.
func (s sketch) remains(t *testing.T, y graph.Value, config compile.Config) string {
	t.Helper()
	request := compile.Request{Feeds: []string{"x", "p"}, Fetches: []string{y.String()}}
	var left []string
	for _, part := range compiled(t, compilerOf(t, s.Builder, compile.Options{Config: config}), request).Parts {
		for _, n := range part.Graph.GetNode() {
			if text := n.GetOp() + strings.Repeat("^", strings.Count(fmt.Sprint(n.GetInput()), "^")); text != "_Arg" && text != "_Retval" {
				left = append(left, text)
			}
		}
	}
	return strings.Join(slices.Sorted(slices.Values(left)), " ")
}

type rewriteCase struct {
	name, want string
	build      func(sketch) graph.Value
}

var rewrites = map[optimize.Optimizer][]rewriteCase{
	optimize.ConstantFolding: {
		{"constants", "Const Mul", func(s sketch) graph.Value { return s.Op("Mul", s.x, s.Op("Exp", s.Op("Neg", s.number(1)))) }},
		{"several outputs", "Const", func(s sketch) graph.Value { return s.Op("Unpack", s.ints(1, 2)).With("num", 2).Out(1) }},
		{"a known shape, whose tensor may still fail", "Combine Const^ EnsureShape", func(s sketch) graph.Value {
			return s.Op("Shape", s.Op("EnsureShape", s.Op("Combine", s.x, s.x)).With("shape", tensor.Ranked(3)))
		}},
		{"a constant on another device", "Const Mul", func(s sketch) graph.Value {
			return s.Op("Mul", s.x, s.number(2).On(cpu(1, 0))).On(cpu(2, 0))
		}},
		{"a constant in a branch", "Const Mul Switch", func(s sketch) graph.Value {
			pivot := s.Op("Identity", s.Op("Switch", s.p, s.p).Out(1))
			return s.Op("Mul", s.Op("Switch", s.x, s.p).Out(1), s.number(2).After(pivot))
		}},
	},
	optimize.CommonSubgraphElimination: {
		{"equal sums", "AddV2 Combine Const", func(s sketch) graph.Value {
			return s.Op("Combine", s.Op("AddV2", s.x, s.number(2)), s.Op("AddV2", s.number(2), s.x))
		}},
	},
	optimize.ArithmeticOptimization: {
		{"ops that change nothing", "", func(s sketch) graph.Value {
			same := s.Op("Cast", s.Op("Neg", s.Op("Neg", s.flip(s.flip(s.x))))).With("DstT", tensor.Float32)
			return s.Op("Reshape", s.Op("Mul", s.number(1), s.Op("StopGradient", same)), s.ints(2, 2))
		}},
		{"a transposed factor", "MatMul", func(s sketch) graph.Value { return s.Op("MatMul", s.flip(s.x), s.x) }},
	},
	optimize.DependencyOptimization: {
		{"relays", "Effect Exp^", func(s sketch) graph.Value {
			return s.Op("Exp", s.Op("Identity", s.x).After(s.Op("NoOp").After(s.Op("Effect"), s.number(1))))
		}},
		{"an implied edge", "_FusedElementwise", func(s sketch) graph.Value {
			first := s.Op("Exp", s.x)
			return s.Op("Cos", s.Op("Sin", first)).After(first)
		}},
	},
	optimize.FunctionOptimization: {
		{"ToBool", "LogicalNot", func(s sketch) graph.Value { return s.Op("LogicalNot", s.Op("ToBool", s.p)) }},
		{"IdentityN", "_FusedElementwise", func(s sketch) graph.Value { return s.Op("Sin", s.Op("IdentityN", s.Op("Exp", s.x), s.x)) }},
	},
	optimize.LoopOptimization: {
		{"a constant predicate", "_FusedElementwise", func(s sketch) graph.Value {
			return s.Op("Exp", s.choose(s.Const(tensor.Scalar(true)), "Cos", "Sin"))
		}},
		{"a constant in a loop", "Const Enter Enter Exit Less LoopCond Merge Mul NextIteration Switch", func(s sketch) graph.Value {
			value := s.Op("Merge", s.Op("Enter", s.number(2)).With("frame_name", "loop")).With("N", 2)
			goOn := s.Op("Switch", value, s.Op("LoopCond", s.Op("Less", value, s.number(2).After(value))))
			pivot := s.Op("Identity", goOn.Out(1))
			value.AddInput(s.Op("NextIteration", s.Op("Mul", pivot, s.number(2).After(pivot))))
			return s.Op("Exit", goOn)
		}},
	},
	optimize.Remapping: {
		{"a formula", "_FusedElementwise", func(s sketch) graph.Value {
			e := s.Op("Exp", s.x)
			return s.Op("Mul", s.Op("Sub", e, s.x), s.Op("Tanh", e))
		}},
		{"a formula whose part is used elsewhere", "Combine Exp _FusedElementwise", func(s sketch) graph.Value {
			e := s.Op("Exp", s.x)
			return s.Op("Mul", s.Op("Combine", e, e), s.Op("Tanh", e))
		}},
		{"a layer norm and a cast", "Const _FusedElementwise", func(s sketch) graph.Value {
			centered := s.Op("Sub", s.x, s.Op("Mean", s.x, s.ints(-1)).With("keep_dims", true))
			variance := s.Op("Mean", s.Op("Square", centered), s.ints(-1)).With("keep_dims", true)
			return s.Op("Cast", s.Op("Mul", centered, s.Op("Rsqrt", variance))).With("DstT", tensor.Float16)
		}},
		{"a product and its swish", "_FusedElementwise", func(s sketch) graph.Value {
			product := s.Op("MatMul", s.x, s.x)
			return s.Op("Mul", product, s.Op("Sigmoid", product))
		}},
		{"attention and its transposes", "EnsureShape Floats _FusedElementwise", func(s sketch) graph.Value {
			tokens := s.Op("EnsureShape", s.Op("Floats")).With("shape", tensor.Ranked(-1, -1, 2, 8))
			queries := s.Op("Transpose", tokens, s.ints(0, 2, 1, 3))
			scores := s.Op("BatchMatMulV2", queries, s.Op("Transpose", tokens, s.ints(0, 2, 3, 1)))
			return s.Op("Transpose", s.Op("BatchMatMulV2", s.Op("Softmax", scores), tokens), s.ints(0, 2, 1, 3))
		}},
		{"narrow weights", "BatchMatMulV3 Cast", func(s sketch) graph.Value {
			weights := s.Op("Cast", s.x).With("DstT", tensor.Int8)
			return s.Op("MatMul", s.x, s.Op("Cast", weights).With("DstT", tensor.Float32)).With("transpose_b", true)
		}},
		{"a formula that waits", "Effect _FusedElementwise^", func(s sketch) graph.Value {
			return s.Op("Tanh", s.Op("Exp", s.x).After(s.Op("Effect")))
		}},
		{"a dense layer", "Floats _FusedMatMul", func(s sketch) graph.Value {
			return s.Op("Relu", s.Op("BiasAdd", s.Op("MatMul", s.x, s.x), s.Op("Floats")))
		}},
		{"a batch norm", "Floats _FusedConv2D", func(s sketch) graph.Value {
			v := s.Op("Floats")
			conv := s.Op("Conv2D", v, v).With("strides", []int{1, 1, 1, 1}).With("padding", "SAME")
			return s.Op("Relu6", s.Op("FusedBatchNormV3", conv, v, v, v, v).With("is_training", false))
		}},
		{"padding", "Conv2D Floats", func(s sketch) graph.Value {
			v := s.Op("Floats")
			padded := s.Op("Pad", v, s.Const(tensor.Of([]int32{0, 0, 1, 2, 3, 4, 0, 0}, 4, 2)))
			return s.Op("Conv2D", padded, v).With("strides", []int{1, 1, 1, 1}).With("padding", "VALID")
		}},
		{"a batch norm as arithmetic", "Floats _FusedDepthwiseConv2dNative", func(s sketch) graph.Value {
			v := s.Op("Floats")
			conv := s.Op("DepthwiseConv2dNative", v, v).With("strides", []int{1, 1, 1, 1}).With("padding", "SAME")
			return s.Op("AddV2", v, s.Op("Mul", conv, v))
		}},
	},
}

func TestEachOptimizerRewritesOnlyWhileItsSwitchIsOn(t *testing.T) {
	for _, optimizer := range optimize.BuiltIn() {
		for _, c := range rewrites[optimizer] {
			t.Run(string(optimizer)+"/"+c.name, func(t *testing.T) {
				s := newSketch()
				y := c.build(s)
				expect.Equal(t, "what is left", s.remains(t, y, compile.Config{}), c.want)
				if s.remains(t, y, compile.Config{Optimizers: optimize.Switches{optimizer: optimize.Off}}) == c.want {
					t.Error("it was rewritten with the switch off")
				}
			})
		}
	}
}

func TestOptimizersLeaveAloneWhatWouldChangeAStep(t *testing.T) {
	for name, build := range map[string]func(sketch) graph.Value{
		"a fold that fails":           func(s sketch) graph.Value { return s.Op("FloorDiv", s.ints(1), s.ints(0)) },
		"a fold that is large":        func(s sketch) graph.Value { return s.Op("Fill", s.ints(1000, 1000), s.number(1)) },
		"a fold whose size overflows": func(s sketch) graph.Value { return s.Op("Fill", s.ints(1<<30, 1<<30, 4), s.number(1)) },
		"a difference with -0":        func(s sketch) graph.Value { return s.Op("Sub", s.x, s.number(float32(math.Copysign(0, -1)))) },
		"a user's op":                 func(s sketch) graph.Value { one := s.number(1); return s.Op("Combine", one, one) },
		"two reads":                   func(s sketch) graph.Value { v := s.variable(); return s.Op("Sub", s.Op("Exp", v), s.Op("Exp", v)) },
		"a reference's snapshot":      func(s sketch) graph.Value { return s.Op("Exp", s.Op("Identity", s.variable())).After(s.Op("Effect")) },
		"two effects":                 func(s sketch) graph.Value { return s.Op("Exp", s.x).After(s.Op("Effect"), s.Op("Effect")) },
		"a sum with zero":             func(s sketch) graph.Value { return s.Op("AddV2", s.x, s.number(0)) },
		"a one that broadcasts":       func(s sketch) graph.Value { return s.Op("Mul", s.x, s.Const(tensor.Of([]float32{1}, 1, 1, 1))) },
		"a fed predicate":             func(s sketch) graph.Value { return s.choose(s.p, "Cos", "Sin") },
		"an edge that a Merge doesn't imply": func(s sketch) graph.Value {
			sides := s.Op("Switch", s.x, s.p)
			taken := s.Op("Sin", sides)
			return s.Op("Exp", s.Op("Merge", taken, sides.Out(1))).After(taken)
		},
		"a constant of the other branch": func(s sketch) graph.Value {
			pivot := s.Op("Identity", s.Op("Switch", s.p, s.p))
			return s.Op("Mul", s.Op("Switch", s.x, s.p).Out(1), s.number(2).After(pivot))
		},
		"a product with two users": func(s sketch) graph.Value {
			product := s.Op("MatMul", s.x, s.x)
			return s.Op("Combine", s.Op("Relu", product), product)
		},
		"a batch norm whose statistics are used": func(s sketch) graph.Value {
			v := s.Op("Floats")
			return s.Op("FusedBatchNormV3", s.Op("Conv2D", v, v).With("strides", []int{1, 1, 1, 1}).With("padding", "SAME"), v, v, v, v).Out(1)
		},
		"work on two devices": func(s sketch) graph.Value {
			return s.Op("Combine", s.Op("Relu", s.Op("MatMul", s.x, s.x).On(cpu(1, 0))), s.Op("MatMul", s.x, s.x))
		},
		"a stop on another device":   func(s sketch) graph.Value { return s.Op("Exp", s.Op("Identity", s.Op("Sin", s.x)).On(cpu(1, 0))) },
		"a kept node":                func(s sketch) graph.Value { return s.Op("Exp", s.Op("Identity", s.x).Named("kept")) },
		"a formula on two devices":   func(s sketch) graph.Value { return s.Op("Exp", s.Op("Tanh", s.x).On(cpu(1, 0))).On(cpu(2, 0)) },
		"a formula with a kept node": func(s sketch) graph.Value { return s.Op("Exp", s.Op("Tanh", s.x).Named("kept")) },
	} {
		s := newSketch()
		y := build(s)
		expect.Equal(t, name, s.remains(t, y, compile.Config{Keep: []string{"kept"}}), s.remains(t, y, compile.Config{Optimizers: optimize.None()}))
	}
}

func TestFoldingStopsAtTheSameNodeOnEveryProcessor(t *testing.T) {
	s := newSketch()
	weights := s.Const(tensor.Of(make([]float32, 256*256), 256, 256))
	y := weights
	for range 30 {
		y = s.Op("MatMul", y, weights)
	}
	expect.Equal(t, "products left", strings.Count(s.remains(t, y, compile.Config{}), "MatMul"), 12)
	if os.Getenv("TROUPE_SIMD") != "go" { // A process chooses its vector code once.
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "TROUPE_SIMD=go")
		if output, err := again.CombinedOutput(); err != nil {
			t.Errorf("in plain Go: %v: %s", err, output)
		}
	}
}

func TestTheTraceSaysWhatEachPassDid(t *testing.T) {
	s := newSketch()
	y := s.Op("Relu", s.Op("MatMul", s.x, s.x))
	c := compilerOf(t, s.Builder, compile.Options{Config: compile.Config{Trace: true}})
	trace := compiled(t, c, compile.Request{Fetches: []string{y.String()}}).Trace
	fusion := trace[slices.IndexFunc(trace, func(p compile.PassTrace) bool { return p.Name == "remapping: fuse products" })]
	expect.Equal(t, "added", fusion.Added, map[string]int{"_FusedMatMul": 1})
	expect.Equal(t, "removed", fusion.Removed, map[string]int{"MatMul": 1, "Relu": 1})
}

func TestAnUnknownSwitchIsRefused(t *testing.T) {
	c := compilerOf(t, chain(), compile.Options{Config: compile.Config{Optimizers: optimize.Switches{"layout": optimize.Off}}})
	_, err := c.Compile(t.Context(), targets("z"))
	expect.Error(t, err, codes.InvalidArgument, `"layout"`, "constant_folding")
}
