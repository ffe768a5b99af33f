package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// formula takes an optimizer's scalars, in the order of its op's inputs, and returns what it does to each element.
// That replaces x, which is the weights and then their slots, given their gradient g.
type formula func(s []vec, option bool) func(x []vec, g vec)

// update is the routines of one formula. If it has an option, a second routine is for when that is set.
type update struct {
	name               string
	variables, scalars int
	hasOption          bool
	formula            formula
}

func addUpdates(t table) {
	for _, u := range []update{
		{"GradientDescent", 1, 1, false, descend},
		{"ProximalGradientDescent", 1, 3, false, proximalDescend},
		{"Momentum", 2, 2, true, momentum},
		{"KerasMomentum", 2, 2, true, kerasMomentum},
		{"Adam", 3, 6, true, adam},
		{"AdamWithAmsgrad", 4, 6, false, amsgrad},
		{"AdaMax", 3, 5, false, adaMax},
		{"Adagrad", 2, 2, true, adagrad},
		{"ProximalAdagrad", 2, 3, false, proximalAdagrad},
		{"AdagradDA", 3, 4, false, dualAveraging},
		{"Adadelta", 3, 3, false, adadelta},
		{"RMSProp", 3, 4, false, rmsProp},
		{"CenteredRMSProp", 4, 4, false, centeredRMSProp},
		{"Ftrl", 3, 5, false, ftrl},
		{"BySign", 2, 5, false, bySign},
	} {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
			t.add(u.name, dtype, func(f *compiler.Func) { u.emit(f, dtype, false) })
			if u.hasOption {
				t.add(u.name+"WithOption", dtype, func(f *compiler.Func) { u.emit(f, dtype, true) })
			}
		}
	}
}

// emit doesn't unroll, since these loops wait for memory.
func (u update) emit(f *compiler.Func, dtype tensor.DType, option bool) {
	scalars := make([]vec, u.scalars)
	for i := range scalars {
		scalars[i] = f.Broadcast(dtype, f.Arg("scalars").Offset(i*dtype.Size()))
	}
	step := u.formula(scalars, option)
	pointers := []compiler.Int{f.Pointer(f.Arg("gradient"))}
	for _, name := range []string{"weights", "slot1", "slot2", "slot3"}[:u.variables] {
		pointers = append(pointers, f.Pointer(f.Arg(name)))
	}
	f.Loop(f.Int(f.Arg("count")), dtype.Size(), 1, func(g compiler.Group) {
		x := make([]vec, len(pointers))
		for i, p := range pointers {
			x[i] = g.Load(dtype, p.At())
		}
		step(x[1:], x[0])
		for i := len(x) - 1; i > 0; i-- {
			g.Store(dtype, pointers[i].At(), x[i])
		}
		for _, p := range pointers {
			p.Add(g.Elements() * dtype.Size())
		}
	})
}

func oneMinus(x vec) vec { return x.Like(1).Sub(x) }

// approach moves a running mean towards x by a share of the way.
func approach(mean, x, share vec) vec { return mean.Add(x.Sub(mean).Mul(share)) }

// shrink moves x towards zero, but not past it: the effect of an L1 penalty, if that is positive.
func shrink(x, by vec) vec { return by.Greater(0).Select(x.Sub(x.Min(by).Max(by.Neg())), x) }

// proximalStep is a step of gradient descent under L1 and L2 penalties.
func proximalStep(w, g, rate, l1, l2 vec) vec {
	return shrink(w.Sub(g.Mul(rate)), rate.Mul(l1)).Div(l2.Mul(rate).Add(1))
}

func descend(s []vec, _ bool) func([]vec, vec) {
	return func(x []vec, g vec) { x[0] = x[0].Sub(g.Mul(s[0])) }
}

func proximalDescend(s []vec, _ bool) func([]vec, vec) {
	return func(x []vec, g vec) { x[0] = proximalStep(x[0], g, s[0], s[1], s[2]) }
}

func momentum(s []vec, nesterov bool) func([]vec, vec) {
	rate, keep := s[0], s[1]
	return func(x []vec, g vec) {
		if x[1] = x[1].Mul(keep).Add(g); nesterov {
			x[0] = x[0].Sub(g.Mul(rate).Add(x[1].Mul(keep).Mul(rate)))
		} else {
			x[0] = x[0].Sub(x[1].Mul(rate))
		}
	}
}

func kerasMomentum(s []vec, nesterov bool) func([]vec, vec) {
	rate, keep := s[0], s[1]
	return func(x []vec, g vec) {
		push := g.Mul(rate)
		step := x[1].Mul(keep).Sub(push)
		if x[1] = step; nesterov {
			step = step.Mul(keep).Sub(push)
		}
		x[0] = x[0].Add(step)
	}
}

// adamScalars returns the rate with its bias corrected, and the share of each new gradient in the two means.
func adamScalars(s []vec) (rate, fresh1, fresh2, epsilon vec) {
	return s[2].Mul(oneMinus(s[1]).Sqrt()).Div(oneMinus(s[0])), oneMinus(s[3]), oneMinus(s[4]), s[5]
}

func adam(s []vec, nesterov bool) func([]vec, vec) {
	rate, fresh1, fresh2, epsilon := adamScalars(s)
	return func(x []vec, g vec) {
		x[1], x[2] = approach(x[1], g, fresh1), approach(x[2], g.Mul(g), fresh2)
		mean := x[1]
		if nesterov {
			mean = g.Mul(fresh1).Add(s[3].Mul(mean))
		}
		x[0] = x[0].Sub(mean.Mul(rate).Div(x[2].Sqrt().Add(epsilon)))
	}
}

func amsgrad(s []vec, _ bool) func([]vec, vec) {
	rate, fresh1, fresh2, epsilon := adamScalars(s)
	return func(x []vec, g vec) {
		x[1], x[2] = approach(x[1], g, fresh1), approach(x[2], g.Mul(g), fresh2)
		x[3] = x[3].Max(x[2])
		x[0] = x[0].Sub(x[1].Mul(rate).Div(x[3].Sqrt().Add(epsilon)))
	}
}

func adaMax(s []vec, _ bool) func([]vec, vec) {
	rate, fresh, beta2, epsilon := s[1].Div(oneMinus(s[0])), oneMinus(s[2]), s[3], s[4]
	return func(x []vec, g vec) {
		x[1], x[2] = approach(x[1], g, fresh), beta2.Mul(x[2]).Max(g.Abs())
		x[0] = x[0].Sub(rate.Mul(x[1].Div(x[2].Add(epsilon))))
	}
}

// adagrad serves both versions: the first has no epsilon, so that reads as zero.
func adagrad(s []vec, updatesSlots bool) func([]vec, vec) {
	rate, epsilon := s[0], s[1]
	return func(x []vec, g vec) {
		if updatesSlots {
			x[1] = x[1].Add(g.Mul(g))
		}
		x[0] = x[0].Sub(g.Mul(rate).Div(x[1].Sqrt().Add(epsilon)))
	}
}

func proximalAdagrad(s []vec, _ bool) func([]vec, vec) {
	return func(x []vec, g vec) {
		x[1] = x[1].Add(g.Mul(g))
		x[0] = proximalStep(x[0], g, s[0].Div(x[1].Sqrt()), s[1], s[2])
	}
}

func dualAveraging(s []vec, _ bool) func([]vec, vec) {
	rate, steps := s[0], s[3]
	descent, l1, l2 := rate.Neg(), steps.Mul(s[1]), s[2].Mul(steps).Mul(rate)
	return func(x []vec, g vec) {
		x[1], x[2] = x[1].Add(g), x[2].Add(g.Mul(g))
		x[0] = descent.Mul(shrink(x[1], l1)).Div(l2.Add(x[2].Sqrt()))
	}
}

func adadelta(s []vec, _ bool) func([]vec, vec) {
	rate, rho, fresh, epsilon := s[0], s[1], oneMinus(s[1]), s[2]
	return func(x []vec, g vec) {
		x[1] = x[1].Mul(rho).Add(g.Mul(g).Mul(fresh))
		step := x[2].Add(epsilon).Sqrt().Div(x[1].Add(epsilon).Sqrt()).Mul(g)
		x[0], x[2] = x[0].Sub(step.Mul(rate)), x[2].Mul(rho).Add(step.Mul(step).Mul(fresh))
	}
}

func rmsProp(s []vec, _ bool) func([]vec, vec) {
	rate, fresh, keep, epsilon := s[0], oneMinus(s[1]), s[2], s[3]
	return func(x []vec, g vec) {
		x[1] = approach(x[1], g.Mul(g), fresh)
		x[2] = x[2].Mul(keep).Add(g.Mul(rate).Div(x[1].Add(epsilon).Sqrt()))
		x[0] = x[0].Sub(x[2])
	}
}

func centeredRMSProp(s []vec, _ bool) func([]vec, vec) {
	rate, fresh, keep, epsilon := s[0], oneMinus(s[1]), s[2], s[3]
	return func(x []vec, g vec) {
		x[1], x[2] = approach(x[1], g, fresh), approach(x[2], g.Mul(g), fresh)
		variance := x[2].Sub(x[1].Mul(x[1]))
		x[3] = x[3].Mul(keep).Add(g.Mul(rate).Div(variance.Add(epsilon).Sqrt()))
		x[0] = x[0].Sub(x[3])
	}
}

// ftrl is for the usual lr_power of -0.5. Its scalars are those that package state's ftrlScalars returns.
func ftrl(s []vec, _ bool) func([]vec, vec) {
	rate, l1, l2, shrinkage, scale := s[0], s[1], s[2], s[3], s[4]
	return func(x []vec, g vec) {
		before := x[1].Sqrt()
		x[1] = x[1].Add(g.Mul(g))
		after := x[1].Sqrt()
		x[2] = x[2].Add(g.Add(shrinkage.Mul(x[0])).Mul(scale).Sub(after.Sub(before).Div(rate).Mul(x[0])))
		excess := shrink(x[2], l1)
		x[0] = excess.NotEqual(0).Select(excess.Neg().Div(after.Div(rate).Add(l2)), 0)
	}
}

// bySign scales each step by whether the gradient agrees in sign with its running mean.
// Its scalars are the rates for when they agree, when they disagree and when either is zero, and then the mean's two weights.
func bySign(s []vec, _ bool) func([]vec, vec) {
	agreeing, disagreeing, neutral, keep, fresh := s[0], s[1], s[2], s[3], s[4]
	return func(x []vec, g vec) {
		x[1] = x[1].Mul(keep).Add(g.Mul(fresh))
		agreement := x[1].Xor(g.SignBit())
		rate := agreement.Greater(0).Select(agreeing, agreement.Less(0).Select(disagreeing, neutral))
		rate = x[1].IsNaN().Select(x[1], g.Equal(0).Select(neutral, rate))
		x[0] = x[0].Sub(rate.Mul(g))
	}
}
