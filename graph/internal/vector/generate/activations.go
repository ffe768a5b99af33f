package main

import "math"

// With these, Selu keeps a mean of 0 and a variance of 1.
const (
	seluSlope = 1.0507009873554805
	seluDepth = 1.7580993408473769 // how far below 0 it can go
)

func (g generator) activations() {
	g.unary("Relu", numbers, func(x vec) vec { return x.Max(0) })
	g.unary("Relu6", numbers, func(x vec) vec { return x.Max(0).AtMost(6) })
	g.unary("Sigmoid", floats, sigmoid)
	g.unary("Elu", floats, func(x vec) vec { return x.Less(0).Select(smallExpm1(x), x) })
	g.unary("Selu", floats, func(x vec) vec { return x.Less(0).Select(smallExpm1(x).Mul(seluDepth), x.Mul(seluSlope)) })
	g.unary("Softplus", floats, softplus)
	g.unary("Softsign", floats, func(x vec) vec { return x.Div(x.Abs().Add(1)) })
	// Leak scales by its third operand the values whose features are not positive.
	g.each("Leak", 3, floats, func(x []vec) vec { return x[1].Greater(0).Select(x[0], x[0].Mul(x[2])) }, nil)

	// These multiply by 0, as TensorFlow does, so a gradient that is not finite gives NaN.
	g.binary("ReluGrad", numbers, func(dy, x vec) vec { return dy.Mul(x.Greater(0).Select(x.Like(1), 0)) })
	g.binary("Relu6Grad", numbers, func(dy, x vec) vec { return dy.Mul(x.Greater(0).And(x.Less(6)).Select(x.Like(1), 0)) })
	g.binary("EluGrad", floats, func(dy, y vec) vec { return dy.Mul(y.Less(0).Select(y.Add(1), 1)) })
	g.binary("SeluGrad", floats, func(dy, y vec) vec { return dy.Mul(y.Less(0).Select(y.Add(seluDepth), seluSlope)) })
	g.binary("SoftplusGrad", floats, func(dy, x vec) vec { return dy.Div(exp(x.Neg()).Add(1)) })
	g.binary("SoftsignGrad", floats, func(dy, x vec) vec { return dy.Div(square(x.Abs().Add(1))) })

	// These take a function's output y, not its input.
	g.binary("TanhGrad", floats, func(y, dy vec) vec { return dy.Mul(y.Like(1).Sub(square(y))) })
	g.binary("SigmoidGrad", floats, func(y, dy vec) vec { return dy.Mul(y).Mul(y.Like(1).Sub(y)) })
	g.binary("SqrtGrad", floats, func(y, dy vec) vec { return dy.NotEqual(0).Select(dy.Mul(0.5).Div(y), 0) })
	g.binary("RsqrtGrad", floats, func(y, dy vec) vec { return dy.NotEqual(0).Select(dy.Mul(y).Mul(-0.5).Mul(square(y)), 0) })
	g.binary("ReciprocalGrad", floats, func(y, dy vec) vec { return dy.NotEqual(0).Select(dy.Neg().Mul(square(y)), 0) })
}

// softplus is max(x, 0) + log(1 + e), where e = exp(-|x|). That logarithm is 2 atanh(t/2), with t = e / (1 + e/2).
func softplus(x vec) vec {
	e := exp(x.Abs().Neg())
	t := e.Div(e.MulAdd(0.5, 1))
	return x.Max(0).Add(odd(t, 2.0/3, epsilon(x), func(k int) float64 { return 1 / float64((2*k+1)<<(2*k)) }))
}

// sigmoid is 1 / (1 + e^-x). Its power of 2 takes one step, since it may be infinite once the result is subnormal, and need not be tiny.
func sigmoid(x vec) vec {
	shifted, _, r := reduce(x.Neg().AtMost(float64(x.MaxExponent()+1)*math.Ln2).AtLeast(-saturation(x)), ln2, 2)
	return reciprocal(expm1Near0(r, 3*epsilon(x)).Add(1).MulAdd(powerOf2(shifted), 1))
}
