package vector

import (
	"flag"
	"math"
	"math/big"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
)

var sampleCount = flag.Int("samples", 6000, "how many arguments each function is tried on")

func either[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}

func one(f func(float64) float64) func(x, _, _ float64) float64 {
	return func(x, _, _ float64) float64 { return f(x) }
}

func two(f func(x, y float64) float64) func(x, y, _ float64) float64 {
	return func(x, y, _ float64) float64 { return f(x, y) }
}

// bigExp is e^x, to many more digits than a float64 has.
func bigExp(x *big.Float) *big.Float {
	const halvings, precision = 20, 160
	small, sum := new(big.Float).SetMantExp(x, -halvings), big.NewFloat(1).SetPrec(precision)
	for k := 12.0; k > 0; k-- {
		sum.Mul(sum, small).Quo(sum, big.NewFloat(k)).Add(sum, big.NewFloat(1))
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// These are package math's functions, mended where they overflow early or lose digits.

func exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

func halfExp(x float64, near0 func(float64) float64) float64 {
	if math.Abs(x) > 700 {
		return math.Copysign(exp(math.Abs(x)-1)*(math.E/2), near0(math.Copysign(1, x)))
	}
	return near0(x)
}

func pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	if size := math.Abs(rough); !(size > 0 && size <= math.MaxFloat64) || size == 1 {
		return rough
	}
	x = math.Abs(x)
	logarithm := big.NewFloat(math.Log(x)).SetPrec(160) // One step of Newton's method doubles its digits.
	logarithm.Add(logarithm, new(big.Float).Quo(big.NewFloat(x), bigExp(logarithm))).Sub(logarithm, big.NewFloat(1))
	power, _ := bigExp(logarithm.Mul(logarithm, big.NewFloat(y))).Float64()
	return math.Copysign(power, rough)
}

// circular reduces an angle itself, since package math loses digits near a multiple of π/2.
func circular(f func(sin, cos float64) float64) func(x, _, _ float64) float64 {
	halfPi, _ := new(big.Float).SetPrec(200).SetString("1.570796326794896619231321691639751442098584699687552910487")
	return func(x, _, _ float64) float64 {
		if !(math.Abs(x) > 0.7 && math.Abs(x) < 0x1p39) {
			return f(math.Sincos(x))
		}
		quarters := math.Round(x / (math.Pi / 2))
		multiple := new(big.Float).Mul(halfPi, big.NewFloat(quarters))
		rest, _ := multiple.Sub(big.NewFloat(x), multiple).Float64()
		sin, cos := math.Sincos(rest)
		for range int64(quarters) & 3 {
			sin, cos = cos, -sin
		}
		return f(sin, cos)
	}
}

func otherSide(x float64) float64 { return math.Sqrt((1 - x) * (1 + x)) }

// oracles say what each function of floats is. Round rounds a step of a formula to the type.
func oracles(round func(float64) float64) map[string]func(x, y, w float64) float64 {
	const slope, depth = 1.0507009873554805, 1.7580993408473769
	flag := func(b bool) float64 { return either(b, 1.0, 0) }
	return map[string]func(x, y, w float64) float64{
		"Add": func(x, y, _ float64) float64 { return x + y }, "Sub": func(x, y, _ float64) float64 { return x - y },
		"Mul": func(x, y, _ float64) float64 { return x * y }, "Div": func(x, y, _ float64) float64 { return x / y },
		"Minimum": func(x, y, _ float64) float64 { return min(x, y) }, "Maximum": func(x, y, _ float64) float64 { return max(x, y) },
		"AtMost": func(x, y, _ float64) float64 { return either(x > y, y, x) }, "AtLeast": func(x, y, _ float64) float64 { return either(x < y, y, x) },
		"SquaredDifference": func(x, y, _ float64) float64 { return round(x-y) * round(x-y) },
		"DivNoNan":          func(x, y, _ float64) float64 { return either(y == 0, 0, x/y) },
		"MulNoNan":          func(x, y, _ float64) float64 { return either(y == 0, 0, x*y) },
		"Xdivy":             func(x, y, _ float64) float64 { return either(x == 0, x, x/y) },
		"Xmuly":             func(x, y, _ float64) float64 { return either(x == 0, x, x*y) },
		"Mod":               two(math.Mod), "FloorMod": two(floorMod),
		"Neg": func(x, _, _ float64) float64 { return -x }, "Abs": one(math.Abs), "Square": func(x, _, _ float64) float64 { return x * x },
		"Sign": func(x, _, _ float64) float64 { return either(math.IsNaN(x), x, flag(x > 0)-flag(x < 0)) },
		"Sqrt": one(math.Sqrt), "Rsqrt": func(x, _, _ float64) float64 { return 1 / round(math.Sqrt(x)) }, "Reciprocal": func(x, _, _ float64) float64 { return 1 / x },
		"Floor": one(math.Floor), "Ceil": one(math.Ceil), "Round": one(math.RoundToEven), "Trunc": one(math.Trunc),
		"Equal": func(x, y, _ float64) float64 { return flag(x == y) }, "NotEqual": func(x, y, _ float64) float64 { return flag(x != y) },
		"Greater": func(x, y, _ float64) float64 { return flag(x > y) }, "GreaterEqual": func(x, y, _ float64) float64 { return flag(x >= y) },
		"IsNan": func(x, _, _ float64) float64 { return flag(math.IsNaN(x)) }, "IsInf": func(x, _, _ float64) float64 { return flag(math.IsInf(x, 0)) },
		"IsFinite": func(x, _, _ float64) float64 { return flag(x*0 == 0) },
		"Relu":     func(x, _, _ float64) float64 { return max(x, 0) }, "Relu6": func(x, _, _ float64) float64 { return min(max(x, 0), 6) },
		"Softsign":       func(x, _, _ float64) float64 { return x / round(1+math.Abs(x)) },
		"Leak":           func(x, y, w float64) float64 { return either(y > 0, x, x*w) },
		"ReluGrad":       func(dy, x, _ float64) float64 { return dy * flag(x > 0) },
		"Relu6Grad":      func(dy, x, _ float64) float64 { return dy * flag(x > 0 && x < 6) },
		"EluGrad":        func(dy, y, _ float64) float64 { return dy * either(y < 0, round(y+1), 1) },
		"SeluGrad":       func(dy, y, _ float64) float64 { return dy * either(y < 0, round(y+round(depth)), round(slope)) },
		"SoftsignGrad":   func(dy, x, _ float64) float64 { return dy / round(round(1+math.Abs(x))*round(1+math.Abs(x))) },
		"TanhGrad":       func(y, dy, _ float64) float64 { return dy * round(1-round(y*y)) },
		"SigmoidGrad":    func(y, dy, _ float64) float64 { return round(dy*y) * round(1-y) },
		"SqrtGrad":       func(y, dy, _ float64) float64 { return either(dy == 0, 0, round(dy/2)/y) },
		"RsqrtGrad":      func(y, dy, _ float64) float64 { return either(dy == 0, 0, round(round(dy*y)*-0.5)*round(y*y)) },
		"ReciprocalGrad": func(y, dy, _ float64) float64 { return either(dy == 0, 0, -dy*round(y*y)) },

		"Exp": one(exp), "Expm1": func(x, _, _ float64) float64 { return either(x > 700, exp(x), math.Expm1(x)) }, "Tanh": one(math.Tanh), "Pow": two(pow),
		"Sinh": func(x, _, _ float64) float64 { return halfExp(x, math.Sinh) }, "Cosh": func(x, _, _ float64) float64 { return halfExp(x, math.Cosh) },
		"Log": one(math.Log), "Log1p": one(math.Log1p), "Asinh": one(math.Asinh), "Acosh": one(math.Acosh), "Atanh": one(math.Atanh),
		"Sin": circular(func(sin, _ float64) float64 { return sin }), "Cos": circular(func(_, cos float64) float64 { return cos }),
		"Tan":  circular(func(sin, cos float64) float64 { return sin / cos }),
		"Asin": func(x, _, _ float64) float64 { return Atan2(x, otherSide(x)) }, "Acos": func(x, _, _ float64) float64 { return Atan2(otherSide(x), x) },
		"Atan": one(math.Atan), "Atan2": two(Atan2),
		"Erf": one(math.Erf), "Erfc": one(math.Erfc), "Erfinv": one(math.Erfinv), "Lgamma": one(LogGamma), "Digamma": one(Digamma),
		"Sigmoid":      func(x, _, _ float64) float64 { return 1 / (1 + exp(-x)) },
		"Elu":          func(x, _, _ float64) float64 { return either(x < 0, math.Expm1(x), x) },
		"Selu":         func(x, _, _ float64) float64 { return either(x < 0, depth*math.Expm1(x), slope*x) },
		"Softplus":     func(x, _, _ float64) float64 { return max(x, 0) + math.Log1p(exp(-math.Abs(x))) },
		"SoftplusGrad": func(dy, x, _ float64) float64 { return dy / (1 + round(exp(-x))) },
	}
}

func integerOracles(width int64) map[string]func(x, y, w int64) int64 {
	flag := func(b bool) int64 { return either[int64](b, 1, 0) }
	floorDiv := func(x, y, _ int64) int64 { return x/y - flag(x%y != 0 && (x < 0) != (y < 0)) }
	power := func(x, y, _ int64) int64 {
		result := int64(1)
		for bit := width - 1; bit >= 0; bit-- {
			result *= result * either(y>>bit&1 == 1, x, 1)
		}
		return result
	}
	return map[string]func(x, y, w int64) int64{
		"UnsignedPow": power,

		"Copy": func(x, _, _ int64) int64 { return x }, "HighHalf": func(x, _, _ int64) int64 { return x >> 32 },
		"JoinHalves": func(x, y, _ int64) int64 { return x&math.MaxUint32 | y<<32 },
		"Add":        func(x, y, _ int64) int64 { return x + y }, "Sub": func(x, y, _ int64) int64 { return x - y }, "Mul": func(x, y, _ int64) int64 { return x * y },
		"Div": func(x, y, _ int64) int64 { return x / y }, "Mod": func(x, y, _ int64) int64 { return x % y },
		"FloorDiv": floorDiv, "FloorMod": func(x, y, _ int64) int64 { return x - y*floorDiv(x, y, 0) },
		"Minimum": func(x, y, _ int64) int64 { return min(x, y) }, "Maximum": func(x, y, _ int64) int64 { return max(x, y) },
		"AtMost": func(x, y, _ int64) int64 { return min(x, y) }, "AtLeast": func(x, y, _ int64) int64 { return max(x, y) },
		"SquaredDifference": func(x, y, _ int64) int64 { return (x - y) * (x - y) }, "Square": func(x, _, _ int64) int64 { return x * x },
		"Neg": func(x, _, _ int64) int64 { return -x }, "Abs": func(x, _, _ int64) int64 { return max(x, -x) },
		"Sign": func(x, _, _ int64) int64 { return flag(x > 0) - flag(x < 0) }, "Invert": func(x, _, _ int64) int64 { return ^x },
		"BitwiseAnd": func(x, y, _ int64) int64 { return x & y }, "BitwiseOr": func(x, y, _ int64) int64 { return x | y }, "BitwiseXor": func(x, y, _ int64) int64 { return x ^ y },
		"LeftShift": func(x, y, _ int64) int64 { return x << min(max(y, 0), width-1) }, "RightShift": func(x, y, _ int64) int64 { return x >> min(max(y, 0), width-1) },
		"Equal": func(x, y, _ int64) int64 { return flag(x == y) }, "NotEqual": func(x, y, _ int64) int64 { return flag(x != y) },
		"Greater": func(x, y, _ int64) int64 { return flag(x > y) }, "GreaterEqual": func(x, y, _ int64) int64 { return flag(x >= y) },
		"LogicalAnd": func(x, y, _ int64) int64 { return x & y }, "LogicalOr": func(x, y, _ int64) int64 { return x | y }, "LogicalNot": func(x, _, _ int64) int64 { return 1 - x },
		"Select": func(x, y, w int64) int64 { return either(x == 1, y, w) },
		"Relu":   func(x, _, _ int64) int64 { return max(x, 0) }, "Relu6": func(x, _, _ int64) int64 { return min(max(x, 0), 6) },
		"ReluGrad": func(dy, x, _ int64) int64 { return dy * flag(x > 0) }, "Relu6Grad": func(dy, x, _ int64) int64 { return dy * flag(x > 0 && x < 6) },
	}
}

// statedErrors reads README.md's table: the most units in the last place that a function is out by, for float32 and float64.
func statedErrors(t *testing.T) map[key]float64 {
	page, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	stated := map[key]float64{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*`) \\| ([\\d.]+) \\| ([\\d.]*).*\\|$").FindAllStringSubmatch(string(page), -1) {
		for name := range strings.SplitSeq(strings.ReplaceAll(row[1], "`", ""), ", ") {
			stated[key{name: name, in: tensor.Float32}], _ = strconv.ParseFloat(row[2], 64)
			stated[key{name: name, in: tensor.Float64}], _ = strconv.ParseFloat(row[3], 64)
		}
	}
	return stated
}

// expected returns a function's results as they would be with one rounding, and before it.
func expected(f *Function, in []array) (want array, exact []float64) {
	n, last := len(in[0].bytes)/in[0].Size(), len(in)-1
	want, exact = newArray(f.Out, n), make([]float64, n)
	scratch := newArray(f.In[last], 1)
	ofIntegers, ofFloats := integerOracles(int64(8 * f.Out.Size()))[f.Name], oracles(func(x float64) float64 {
		scratch.setFloat(0, x)
		return scratch.float(0)
	})[f.Name]
	x, y, w := in[0], in[min(1, last)], in[last]
	for i := range n {
		switch {
		case f.Name != "Cast" && w.isFloat():
			exact[i] = ofFloats(x.float(i), y.float(i), w.float(i))
			want.setFloat(i, exact[i])
		case f.Name != "Cast":
			want.setInt(i, ofIntegers(x.int(i), y.int(i), w.int(i)))
		case f.Out == tensor.Bool:
			want.setInt(i, either[int64](x.float(i) != 0, 1, 0))
		case x.isFloat() && !want.isFloat() && !(math.Abs(x.float(i)) < math.Ldexp(1, 8*f.Out.Size()-1)):
			x.setFloat(i, 0) // The result would be the processor's choice.
		case x.isFloat() || f.Out == tensor.Float64:
			want.setFloat(i, x.float(i))
		case f.Out == tensor.Float32:
			want.setFloat(i, float64(float32(x.int(i))))
		default:
			want.setInt(i, x.int(i))
		}
	}
	return want, exact
}

// unitsOut returns how far an element is from the exact value, in its last place. A special value must be just so.
func unitsOut(got, want array, i int, exact float64) float64 {
	g, w := got.float(i), want.float(i)
	fraction, least := either(got.DType == tensor.Float64, 53, 24), either(got.DType == tensor.Float64, 0x1p-1021, 0x1p-125)
	switch {
	case slices.Equal(got.raw(i), want.raw(i)) || math.IsNaN(g) && math.IsNaN(w):
		return 0
	case !got.isFloat() || g*0 != 0 || w*0 != 0 || math.Signbit(g) != math.Signbit(w) || got.Size() < 4:
		return math.Inf(1)
	case math.Abs(g) < least && math.Abs(w) < least: // Either may have been flushed.
		return 0
	}
	_, exponent := math.Frexp(exact)
	return math.Abs(math.Ldexp(g, fraction-exponent) - math.Ldexp(exact, fraction-exponent))
}

func TestEachFunctionIsWithinItsStatedErrorOverTheWholeRange(t *testing.T) {
	stated, n := statedErrors(t), *sampleCount
	inputs, wants, exacts := make([][]array, len(functions)), make([]array, len(functions)), make([][]float64, len(functions))
	func() {
		defer subnormal.Flush().Restore()
		for i := range functions {
			inputs[i] = operandsFor(&functions[i], n, true)
			wants[i], exacts[i] = expected(&functions[i], inputs[i])
		}
	}()
	onEachPath(t, func(t *testing.T) {
		for i := range functions {
			f, in, operands := &functions[i], inputs[i], []Operand(nil)
			for _, a := range in {
				operands = append(operands, a.operand(0, 0))
			}
			got, worst, at := newArray(f.Out, n), 0.0, 0
			call(t, f, got.operand(0, 0), operands, 1, n)
			for j := range n {
				if units := unitsOut(got, wants[i], j, exacts[i][j]); units > worst {
					worst, at = units, j
				}
			}
			if report := either(worst > stated[key{name: f.Name, in: f.Out}], t.Errorf, t.Logf); worst > 0 {
				report("%v is out by %.2f at %v, %v: %v for %v", f, worst, in[0].float(at), in[len(in)-1].float(at), got.float(at), wants[i].float(at))
			}
		}
	})
}

func TestPowersThatAreWholeNumbersAreExact(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		for base := -15.0; base <= 15; base++ {
			for exponent, want := 0.0, 1.0; exponent <= 6; exponent, want = exponent+1, want*base {
				single, double := make([]float32, 1), make([]float64, 1)
				Binary(Find("Pow", tensor.Float32), single, []float32{float32(base)}, []float32{float32(exponent)})
				Binary(Find("Pow", tensor.Float64), double, []float64{base}, []float64{exponent})
				if float64(single[0]) != want || double[0] != want {
					t.Errorf("%v to the power of %v gives %v and %v", base, exponent, single[0], double[0])
				}
			}
		}
	})
}
