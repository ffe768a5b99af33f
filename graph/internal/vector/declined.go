package vector

import (
	"math"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// A formula need not handle its rare arguments, such as a huge angle. It gives NaN for those, and they are computed here.

// DivisionByZero returns the error for an integer divisor of 0.
func DivisionByZero() error { return errs.Invalid("integer division by zero") }

func ofOne(f func(float64) float64) func(x, _ float64) float64 {
	return func(x, _ float64) float64 { return f(x) }
}

var inGo = map[string]func(x, y float64) float64{
	"Sin": ofOne(math.Sin), "Cos": ofOne(math.Cos), "Tan": ofOne(math.Tan), "Asinh": ofOne(math.Asinh), "Acosh": ofOne(math.Acosh),
	"Erfinv": ofOne(math.Erfinv), "Lgamma": ofOne(LogGamma), "Digamma": ofOne(Digamma),
	"Atan2": Atan2, "Pow": math.Pow, "Mod": math.Mod, "FloorMod": floorMod,
}

func (f *Function) complete(a *Args) error {
	switch {
	case f.Out == tensor.Int32:
		return DivisionByZero()
	case f.Name == "Cast":
		replaceNaNs(a, a.X, func(x, _ int64) float32 { return float32(x) })
		return nil
	}
	compute, second := inGo[f.Name], []Operand{a.X, a.Y}[len(f.In)-1]
	if f.Out == tensor.Float64 {
		replaceNaNs(a, second, compute)
	} else {
		replaceNaNs(a, second, func(x, y float32) float32 { return float32(compute(float64(x), float64(y))) })
	}
	return nil
}

func replaceNaNs[T any, R float32 | float64](a *Args, second Operand, compute func(x, y T) R) {
	for i := range a.Rows {
		z, x, y := rowOf[R](a.Z, i, a.Cols), rowOf[T](a.X, i, a.Cols), rowOf[T](second, i, a.Cols)
		for j, result := range z {
			if math.IsNaN(float64(result)) {
				z[j] = compute(x[min(j, len(x)-1)], y[min(j, len(y)-1)])
			}
		}
	}
}

func floorMod(x, y float64) float64 {
	rest := math.Mod(x, y)
	if rest != 0 && (rest < 0) != (y < 0) {
		return rest + y
	}
	return rest
}

// Atan2 is [math.Atan2], which loses the sign of y if y/x underflows.
func Atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

// LogGamma is the logarithm of |Γ(x)|.
func LogGamma(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Inf(1)
	}
	value, _ := math.Lgamma(x)
	return value
}

// Digamma is the derivative of [LogGamma], and NaN at its poles.
func Digamma(x float64) float64 {
	if x <= 0 {
		if x == math.Floor(x) {
			return math.NaN()
		}
		return Digamma(1-x) - math.Pi/math.Tan(math.Pi*(x-math.Round(x)))
	}
	steps := 0.0
	for ; x < 12; x++ { // ψ(x) = ψ(x+1) - 1/x, up to where the asymptotic series is exact.
		steps += 1 / x
	}
	s := 1 / (x * x)
	series := s * (1.0/12 - s*(1.0/120-s*(1.0/252-s*(1.0/240-s*(1.0/132-s*(691.0/32760))))))
	return math.Log(x) - 0.5/x - series - steps
}
