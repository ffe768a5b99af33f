package arith_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// The expected values in this file are TensorFlow's.

func TestZerosKeepTheirSigns(t *testing.T) {
	d, minusZero := kerneltest.New(t, arith.Ops()), float32(math.Copysign(0, -1))
	x := filled([]int{37}, minusZero)
	for name, inputs := range map[string][]*tensor.Tensor{
		"Tanh": list(x), "Erf": list(x), "Xdivy": list(x, f32(2)), "Xlogy": list(x, f32(2)), "Xlog1py": list(x, f32(2)),
	} {
		expect.Equal(t, name+" of -0", d.Run(name, nil, inputs...)[0].Bytes(), x.Bytes())
	}
}

func TestFunctionsAtTheEndsOfTheirRangesAndOnTheirCuts(t *testing.T) {
	d, minusZero := kerneltest.New(t, arith.Ops()), math.Copysign(0, -1)
	d.Gives(vec(1.3549863193146328e308, math.Inf(1)), "Exp", nil, vec(709.5, 709.8))
	d.Gives(vec(1.1169973830808557e308, math.Inf(1)), "Cosh", nil, vec(-710.0, 711))
	d.Gives(vec(-1.1169973830808557e308), "Sinh", nil, vec(-710.0))
	d.Gives(vec(-math.Pi), "Atan2", nil, vec(-1e-200), vec(-1e200))
	d.Gives(vec(1i), "Tan", nil, vec(1+400i))
	d.Gives(vec(0.785398+461.5567i), "Asin", nil, vec(1e200+1e200i))
	d.Gives(vec(0.785398-461.5567i), "Acos", nil, vec(1e200+1e200i))
	d.Gives(vec(-461.2102+0i), "Asinh", nil, vec(-1e200+1i))
	d.Gives(vec(461.2102+3.141593i), "Acosh", nil, vec(-1e200+1i))
	d.Gives(vec(1.570796+0.549306i, 1.570796), "Atan", nil, vec(2i, 1e200+1e200i))
	d.Gives(vec(0.255413-1.570796i), "Atanh", nil, vec(complex(4, minusZero)))
	d.Gives(vec(1.098612-3.141593i), "Log1p", nil, vec(complex(-4, minusZero)))
}

func TestComplexNumbersAreClippedByParts(t *testing.T) {
	kerneltest.New(t, arith.Ops()).Gives(vec(1+1i, -1i), "ClipByValue", nil, vec(1+2i, -3i), tensor.Scalar(-1-1i), tensor.Scalar(1+1i))
}

func TestARangeOfFloatsRoundsEachElementOnce(t *testing.T) {
	steps := kerneltest.New(t, arith.Ops()).Run("Range", nil, f32(0.3), f32(-1), f32(-0.1))[0]
	expect.Equal(t, "0.3 - 3 × 0.1", tensor.MustData[float32](steps)[3], float32(7.450581e-09))
}

func TestLongScansAgreeWithAPlainLoop(t *testing.T) {
	d, random := kerneltest.New(t, arith.Ops()), rand.New(rand.NewPCG(1, 2))
	for _, shape := range []tensor.Shape{{2, 40001, 1}, {2, 9001, 5}, {1, 3, 40001}, {1, 1, 40001}} {
		x, data := randomInts(random, shape)
		for flags := range 4 {
			exclusive, reverse := flags&1 != 0, flags&2 != 0
			want, totals := make([]int32, len(data)), make([]int32, shape[0]*shape[2])
			for i := range data {
				if reverse {
					i = len(data) - 1 - i
				}
				total := &totals[i/shape[1:].Size()*shape[2]+i%shape[2]]
				if want[i], *total = *total, *total+data[i]; !exclusive {
					want[i] = *total
				}
			}
			d.Gives(tensor.Of(want, shape...), "Cumsum", op.With("exclusive", exclusive, "reverse", reverse), x, tensor.Scalar[int32](1))
		}
	}
}
