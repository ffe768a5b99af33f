package vector

import (
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestPowersOfIntegersAgreeWithALoop(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		checkPowers[int32](t)
		checkPowers[int64](t)
	})
}

func checkPowers[T int32 | int64](t *testing.T) {
	const n = 211
	z, x, y := make([]T, n), make([]T, n), make([]T, n)
	for i := range x {
		x[i], y[i] = T(i%23-11), T(i%71)
	}
	for _, exponents := range [][]T{y, {3}, {0}} {
		Binary(Find("Pow", tensor.DTypeOf[T]()), z, x, exponents)
		for i, got := range z {
			want, exponent := T(1), exponents[i%len(exponents)]
			for range int(exponent) {
				want *= x[i]
			}
			if got != want {
				t.Fatalf("%d to the power %d is %d, not %d", x[i], exponent, got, want)
			}
		}
	}
}

func TestComplexExponentialsAndQuotientsAgreeWithGo(t *testing.T) {
	var x []complex64
	for _, re := range edges {
		for _, im := range edges {
			x = append(x, complex64(complex(re, im)))
		}
	}
	agree := func(got complex64, exact complex128) bool {
		want := complex128(complex64(exact))
		near := func(part float32, wanted float64) bool {
			if wanted*0 != 0 {
				return float64(part) == wanted || math.IsNaN(float64(part)) && math.IsNaN(wanted)
			}
			return math.Abs(float64(part)-wanted) <= 1e-6*cmplx.Abs(want)+1e-37 || float64(part) == wanted
		}
		return near(real(got), real(want)) && near(imag(got), imag(want))
	}
	onEachPath(t, func(t *testing.T) {
		z := slices.Clone(x)
		Unary(Find("Exp", tensor.Complex64), z, z)
		for i, a := range x {
			if want := cmplx.Exp(complex128(a)); !agree(z[i], want) {
				t.Errorf("exp%v is %v, not %v", a, z[i], want)
			}
		}
		for _, b := range x {
			Binary(Find("Div", tensor.Complex64), z, x, []complex64{b})
			for i, a := range x {
				if want := complex128(a) / complex128(b); !agree(z[i], want) {
					t.Fatalf("%v / %v is %v, not %v", a, b, z[i], want)
				}
			}
		}
	})
}
