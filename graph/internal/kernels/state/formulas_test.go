package state

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestRoutinesMatchPlainLoops(t *testing.T) {
	for _, o := range optimizers() {
		t.Run(o.name, func(t *testing.T) {
			for _, path := range simd.Supported() {
				compareWithPlainLoop[float32](t, path, o, 2e-5)
				compareWithPlainLoop[float64](t, path, o, 1e-13)
			}
		})
	}
}

func compareWithPlainLoop[T kernelutil.Float](t *testing.T, path simd.Path, o optimizer, tolerance float64) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for size := range 40 {
		var got, want run[T]
		for i := range maxVariables {
			for range size + 2 {
				got.variables[i] = append(got.variables[i], T(random.Float64()+float64(i*i)-0.5))
			}
			want.variables[i] = slices.Clone(got.variables[i])
		}
		for range size {
			got.gradient = append(got.gradient, T(random.IntN(41)-20)/3)
		}
		want.gradient = got.gradient
		s := settings{[maxScalars]float64{0.5, 0.625, 0.125, 0.75, 0.875, 0.25}, o.option != "" && size%3 == 0}
		if power := map[string]int{"Ftrl": 3, "FtrlV2": 4}[o.name]; power > 0 {
			s.scalars[power] = []float64{-0.5, -0.25}[size%2]
		}
		formulaFor[T](path, o.name, s.option)(got.part(1, 0, size), s) // The elements at both ends show a stray write.
		plainLoops[T]()[o.name](want.part(1, 0, size), s)
		for i := range maxVariables {
			kerneltest.Near(t, tensor.Of(got.variables[i]), tensor.Of(want.variables[i]), tolerance)
		}
	}
}

func TestHalvesAreUpdatedInFloat32(t *testing.T) {
	var halves run[tensor.F16]
	var wide run[float32]
	for i := range 600 {
		for j := range 2 {
			halves.variables[j], wide.variables[j] = append(halves.variables[j], tensor.ToF16(float32(i+j))), append(wide.variables[j], float32(i+j))
		}
		halves.gradient, wide.gradient = append(halves.gradient, tensor.ToF16(float32(i%7))), append(wide.gradient, float32(i%7))
	}
	s := settings{scalars: [maxScalars]float64{0.25, 0.5}}
	halfFormulaFor[tensor.F16](slices.Max(simd.Supported()), "Momentum", false)(halves, s)
	momentum(wide, s)
	for j := range 2 {
		for i, want := range wide.variables[j] {
			if got := halves.variables[j][i]; got != tensor.ToF16(want) {
				t.Fatalf("element %d of variable %d is %v, want %v", i, j, got.Float32(), want)
			}
		}
	}
}

// plainLoops returns the reference for each optimizer. Each names the scalars in the order of its op's inputs.
func plainLoops[T kernelutil.Float]() map[string]formula[T] {
	return map[string]formula[T]{
		"GradientDescent":         descend[T],
		"ProximalGradientDescent": proximalDescend[T],
		"Momentum":                momentum[T],
		"KerasMomentum":           kerasMomentum[T],
		"Adam":                    adam[T],
		"AdamWithAmsgrad":         amsgrad[T],
		"AdaMax":                  adaMax[T],
		"Adagrad":                 adagrad[T],
		"AdagradV2":               adagrad[T],
		"ProximalAdagrad":         proximalAdagrad[T],
		"AdagradDA":               dualAveraging[T],
		"Adadelta":                adadelta[T],
		"RMSProp":                 rmsProp[T],
		"CenteredRMSProp":         centeredRMSProp[T],
		"Ftrl":                    ftrl[T],
		"FtrlV2":                  ftrlV2[T],
		"AddSign":                 addSign[T],
		"PowerSign":               powerSign[T],
	}
}

func scalars[T kernelutil.Float](s *settings) (a, b, c T) {
	return T(s.scalars[0]), T(s.scalars[1]), T(s.scalars[2])
}

func laterScalars[T kernelutil.Float](s *settings) (d, e, f T) {
	return T(s.scalars[3]), T(s.scalars[4]), T(s.scalars[5])
}

func (r *run[T]) variable(i int) []T { return r.variables[i][:len(r.gradient)] }

func sqrt[T kernelutil.Float](x T) T { return T(math.Sqrt(float64(x))) }

// sign keeps a zero or a NaN.
func sign[T kernelutil.Float](x T) T {
	switch {
	case x > 0:
		return 1
	case x < 0:
		return -1
	}
	return x
}

// shrink moves x towards zero, but not past it: the effect of an L1 penalty, if that is positive.
func shrink[T kernelutil.Float](x, by T) T {
	if by > 0 {
		return x - max(min(x, by), -by)
	}
	return x
}

func descend[T kernelutil.Float](r run[T], s settings) {
	w, rate := r.variable(0), T(s.scalars[0])
	for i, g := range r.gradient {
		w[i] -= g * rate
	}
}

func proximalDescend[T kernelutil.Float](r run[T], s settings) {
	w := r.variable(0)
	rate, l1, l2 := scalars[T](&s)
	for i, g := range r.gradient {
		w[i] = shrink(w[i]-g*rate, rate*l1) / (1 + l2*rate)
	}
}

func momentum[T kernelutil.Float](r run[T], s settings) {
	w, velocity := r.variable(0), r.variable(1)
	rate, keep, _ := scalars[T](&s)
	if s.option {
		for i, g := range r.gradient {
			v := velocity[i]*keep + g
			velocity[i], w[i] = v, w[i]-(g*rate+v*keep*rate)
		}
		return
	}
	for i, g := range r.gradient {
		v := velocity[i]*keep + g
		velocity[i], w[i] = v, w[i]-v*rate
	}
}

func kerasMomentum[T kernelutil.Float](r run[T], s settings) {
	w, velocity := r.variable(0), r.variable(1)
	rate, keep, _ := scalars[T](&s)
	for i, g := range r.gradient {
		step := velocity[i]*keep - g*rate
		velocity[i] = step
		if s.option {
			step = step*keep - g*rate
		}
		w[i] += step
	}
}

// adamScalars returns the rate with its bias corrected, and the decays and epsilon as they are.
func adamScalars[T kernelutil.Float](s *settings) (rate, beta1, beta2, epsilon T) {
	power1, power2, rate := scalars[T](s)
	beta1, beta2, epsilon = laterScalars[T](s)
	return rate * sqrt(1-power2) / (1 - power1), beta1, beta2, epsilon
}

func adam[T kernelutil.Float](r run[T], s settings) {
	w, means, squares := r.variable(0), r.variable(1), r.variable(2)
	rate, beta1, beta2, epsilon := adamScalars[T](&s)
	fresh1, fresh2, nesterov := 1-beta1, 1-beta2, s.option
	for i, g := range r.gradient {
		m, v := means[i]+(g-means[i])*fresh1, squares[i]+(g*g-squares[i])*fresh2
		means[i], squares[i] = m, v
		if nesterov {
			m = g*fresh1 + beta1*m
		}
		w[i] -= m * rate / (sqrt(v) + epsilon)
	}
}

func amsgrad[T kernelutil.Float](r run[T], s settings) {
	w, means, squares, peaks := r.variable(0), r.variable(1), r.variable(2), r.variable(3)
	rate, beta1, beta2, epsilon := adamScalars[T](&s)
	for i, g := range r.gradient {
		means[i] += (g - means[i]) * (1 - beta1)
		squares[i] += (g*g - squares[i]) * (1 - beta2)
		peaks[i] = max(peaks[i], squares[i])
		w[i] -= means[i] * rate / (sqrt(peaks[i]) + epsilon)
	}
}

func adaMax[T kernelutil.Float](r run[T], s settings) {
	w, means, norms := r.variable(0), r.variable(1), r.variable(2)
	power, rate, beta1 := scalars[T](&s)
	beta2, epsilon, _ := laterScalars[T](&s)
	rate /= 1 - power
	for i, g := range r.gradient {
		means[i] += (g - means[i]) * (1 - beta1)
		norms[i] = max(beta2*norms[i], g, -g)
		w[i] -= rate * (means[i] / (norms[i] + epsilon))
	}
}

// adagrad serves both versions: the first has no epsilon, so it reads as zero.
func adagrad[T kernelutil.Float](r run[T], s settings) {
	w, squares := r.variable(0), r.variable(1)
	rate, epsilon, _ := scalars[T](&s)
	for i, g := range r.gradient {
		if s.option {
			squares[i] += g * g
		}
		w[i] -= g * rate / (sqrt(squares[i]) + epsilon)
	}
}

func proximalAdagrad[T kernelutil.Float](r run[T], s settings) {
	w, squares := r.variable(0), r.variable(1)
	baseRate, l1, l2 := scalars[T](&s)
	for i, g := range r.gradient {
		squares[i] += g * g
		rate := baseRate / sqrt(squares[i])
		w[i] = shrink(w[i]-g*rate, rate*l1) / (1 + l2*rate)
	}
}

func dualAveraging[T kernelutil.Float](r run[T], s settings) {
	w, sums, squares := r.variable(0), r.variable(1), r.variable(2)
	rate, l1, l2 := scalars[T](&s)
	steps := T(s.scalars[3])
	for i, g := range r.gradient {
		sums[i] += g
		squares[i] += g * g
		w[i] = -rate * shrink(sums[i], steps*l1) / (l2*steps*rate + sqrt(squares[i]))
	}
}

func adadelta[T kernelutil.Float](r run[T], s settings) {
	w, squares, stepSquares := r.variable(0), r.variable(1), r.variable(2)
	rate, rho, epsilon := scalars[T](&s)
	for i, g := range r.gradient {
		squares[i] = squares[i]*rho + g*g*(1-rho)
		step := sqrt(stepSquares[i]+epsilon) / sqrt(squares[i]+epsilon) * g
		w[i] -= step * rate
		stepSquares[i] = stepSquares[i]*rho + step*step*(1-rho)
	}
}

func rmsProp[T kernelutil.Float](r run[T], s settings) {
	w, squares, velocity := r.variable(0), r.variable(1), r.variable(2)
	rate, rho, keep := scalars[T](&s)
	epsilon := T(s.scalars[3])
	for i, g := range r.gradient {
		squares[i] += (g*g - squares[i]) * (1 - rho)
		velocity[i] = velocity[i]*keep + g*rate/sqrt(squares[i]+epsilon)
		w[i] -= velocity[i]
	}
}

func centeredRMSProp[T kernelutil.Float](r run[T], s settings) {
	w, means, squares, velocity := r.variable(0), r.variable(1), r.variable(2), r.variable(3)
	rate, rho, keep := scalars[T](&s)
	epsilon := T(s.scalars[3])
	for i, g := range r.gradient {
		means[i] += (g - means[i]) * (1 - rho)
		squares[i] += (g*g - squares[i]) * (1 - rho)
		velocity[i] = velocity[i]*keep + g*rate/sqrt(squares[i]-means[i]*means[i]+epsilon)
		w[i] -= velocity[i]
	}
}

// ftrl is ftrlV2 without shrinkage.
func ftrl[T kernelutil.Float](r run[T], s settings) {
	s.scalars[3], s.scalars[4] = 0, s.scalars[3]
	ftrlV2(r, s)
}

func ftrlV2[T kernelutil.Float](r run[T], s settings) {
	w, squares, linear := r.variable(0), r.variable(1), r.variable(2)
	rate, l1, l2 := scalars[T](&s)
	shrinkage, power, _ := laterScalars[T](&s)
	scale := T(1)
	if s.option { // The linear slot is kept multiplied by the rate, which may then be zero.
		scale, rate = rate, 1
	}
	for i, g := range r.gradient {
		before := raise(squares[i], -power)
		squares[i] += g * g
		after := raise(squares[i], -power)
		linear[i] += (g+2*shrinkage*w[i])*scale - (after-before)/rate*w[i]
		w[i] = 0
		if excess := shrink(linear[i], l1*scale); excess != 0 {
			w[i] = -excess / (after/rate + 2*l2*scale)
		}
	}
}

func raise[T kernelutil.Float](x, power T) T {
	if power == 0.5 {
		return sqrt(x)
	}
	return T(math.Pow(float64(x), float64(power)))
}

func addSign[T kernelutil.Float](r run[T], s settings) {
	bySign(r, s, func(alpha, decay T) T { return alpha + decay })
}

func powerSign[T kernelutil.Float](r run[T], s settings) {
	bySign(r, s, func(logBase, decay T) T { return T(math.Exp(float64(logBase * decay))) })
}

// bySign scales each step by whether the gradient agrees in sign with its running mean.
func bySign[T kernelutil.Float](r run[T], s settings, scale func(base, signedDecay T) T) {
	w, means := r.variable(0), r.variable(1)
	rate, base, decay := scalars[T](&s)
	beta := T(s.scalars[3])
	for i, g := range r.gradient {
		means[i] = means[i]*beta + g*(1-beta)
		w[i] -= rate * scale(base, decay*sign(g)*sign(means[i])) * g
	}
}
