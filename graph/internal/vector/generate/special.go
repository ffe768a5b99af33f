package main

import "math"

func (g generator) special() {
	g.unary("Erf", singles, erf)
	g.unary("Erfc", singles, erfc)
	g.unary("Erfinv", singles, erfinv, declining)
	g.unary("Lgamma", singles, lgamma, inDoubles, declining)
	g.unary("Digamma", singles, digamma, inDoubles, declining)
}

// erf is tanh(x × p(x²)), where p is a minimax fit that keeps the relative error below 1e-7 before rounding.
func erf(x vec) vec {
	x = clamp(x, 4.2) // From here on, erf rounds to 1.
	return tanh(x.Mul(polynomial(square(x), 1.12837927, 0.102769056, -1.91830862e-4, -6.19784814e-4, 8.76374534e-5, -5.66850577e-6, 1.41854412e-7)))
}

// scaledErfc is erfc(a) × e^(a²), for an a that is not negative. It is t × p(t - ½), where
// t = 2 / (2 + a) and p is a minimax fit with a relative error below 5e-8.
func scaledErfc(a vec) vec {
	t := a.Like(2).Div(a.Add(2))
	return t.Mul(polynomial(t.Sub(0.5), 0.510791372, 0.687160972, 0.558939239, 0.145740891, -0.171868028, -0.10300023, 0.095328113, 0.0483226834, -0.059093785))
}

// gaussian is e^(-a²), with what rounding the square loses put back, so that the far tail keeps its digits.
func gaussian(a vec) vec {
	a = a.AtMost(11)
	s := a.Mul(a.Neg())
	_, k, r := reduce(s, ln2, 2)
	return expm1Near0(r.Sub(a.MulAdd(a, s)), 3*epsilon(a)).Add(1).Scale(k)
}

func erfc(x vec) vec {
	tail := gaussian(x.Abs()).Mul(scaledErfc(x.Abs()))
	return x.Less(0).Select(x.Like(2).Sub(tail), tail)
}

// erfinv takes one step of Halley's method from Winitzki's approximation.
func erfinv(x vec) vec {
	const fit = 0.147
	a := x.Abs()
	w := log1p(square(a).Neg()).Neg()
	b, c := w.MulAdd(-0.5, 2/(math.Pi*fit)), w.Mul(1/fit)
	y := c.Div(b.MulAdd(b, c).Sqrt().Add(b)).Sqrt()
	slope := gaussian(y)
	excess := a.Less(0.5).Select(erf(y).Sub(a), a.Like(1).Sub(a).SubProduct(slope, scaledErfc(y)))
	step := excess.Div(slope).Mul(math.SqrtPi / 2)
	return y.Sub(step.Div(step.MulAdd(y, 1))).Or(x.SignBit())
}

// gammaShift is how far an argument is raised, so that Stirling's series is exact enough for a float32.
const gammaShift = 6

// nearRoot is the size of a result that has lost too many digits to cancellation.
const nearRoot = 1e-2

// rising returns the product of x, x+1 and so on, and its derivative.
func rising(x vec, withSlope bool) (product, slope vec) {
	product, slope = x, x.Like(1)
	for i := 1; i < gammaShift; i++ {
		factor := x.Add(i)
		if withSlope {
			slope = slope.MulAdd(factor, product)
		}
		product = product.Mul(factor)
	}
	return product, slope
}

func lgamma(x vec) vec {
	z := x.Add(gammaShift)
	product, _ := rising(x, false)
	r := reciprocal(z)
	tail := polynomial(square(r), 1.0/12, -1.0/360, 1.0/1260, -1.0/1680, 1.0/1188).MulAdd(r, 0.9189385332046728) // log √2π
	result := z.Sub(0.5).MulAdd(ln(z), tail.Sub(z)).Sub(ln(product))
	return declineUnless(x.Greater(0).And(result.Abs().Greater(nearRoot)), result)
}

func digamma(x vec) vec {
	z := x.Add(gammaShift)
	product, slope := rising(x, true)
	r := reciprocal(z)
	tail := polynomial(square(r), 1.0/12, -1.0/120, 1.0/252, -1.0/240, 1.0/132).MulAdd(r, 0.5)
	result := ln(z).SubProduct(tail, r).Sub(slope.Div(product))
	return declineUnless(x.Greater(0).And(result.Abs().Greater(nearRoot)), result)
}
