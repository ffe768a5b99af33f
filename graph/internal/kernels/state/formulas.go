package state

import (
	"math"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/tensor"
)

//go:generate go run ./generate

// routineKey names a routine of ./generate, which has the optimizers' formulas.
type routineKey struct {
	name  string
	dtype tensor.DType
}

// updateArgs is one call of an optimizer's routine.
type updateArgs struct {
	weights, slot1, slot2, slot3, gradient unsafe.Pointer

	count   int
	scalars [maxScalars]float64 // room for that many of either type
}

// formulaFor returns an optimizer's formula, with its option set or not.
func formulaFor[T kernelutil.Float](path simd.Path, optimizer string, option bool) formula[T] {
	switch optimizer {
	case "AdagradV2":
		optimizer = "Adagrad"
	case "Ftrl":
		withShrinkage := ftrlFormula[T](path)
		return func(r run[T], s settings) {
			s.scalars[3], s.scalars[4] = 0, s.scalars[3]
			withShrinkage(r, s)
		}
	case "FtrlV2":
		return ftrlFormula[T](path)
	case "AddSign":
		return signFormula(path, func(alpha, decay T) T { return alpha + decay })
	case "PowerSign":
		return signFormula(path, func(logBase, decay T) T { return T(math.Exp(float64(logBase * decay))) })
	}
	if option {
		optimizer += "WithOption"
	}
	routine := findRoutine[T](path, optimizer)
	return func(r run[T], s settings) { routine.call(&r, scalarsOf[T](&s)) }
}

func scalarsOf[T kernelutil.Float](s *settings) (scalars [maxScalars]T) {
	for i, scalar := range &s.scalars {
		scalars[i] = T(scalar)
	}
	return scalars
}

type updateRoutine[T kernelutil.Float] struct {
	path   simd.Path
	number int
}

func findRoutine[T kernelutil.Float](path simd.Path, name string) updateRoutine[T] {
	number, ok := updateRoutines[routineKey{name, tensor.DTypeOf[T]()}]
	if !ok {
		panic("no routine was generated for optimizer " + name)
	}
	return updateRoutine[T]{path, number}
}

func (u updateRoutine[T]) call(r *run[T], scalars [maxScalars]T) {
	start := func(data []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }
	v := &r.variables
	args := updateArgs{weights: start(v[0]), slot1: start(v[1]), slot2: start(v[2]), slot3: start(v[3]), gradient: start(r.gradient), count: len(r.gradient)}
	*(*[maxScalars]T)(unsafe.Pointer(&args.scalars)) = scalars
	runUpdate(u.path, u.number, &args)
}

// signFormula takes the factor of a step, given the decay times the signs of the gradient and of its running mean.
func signFormula[T kernelutil.Float](path simd.Path, scale func(base, signedDecay T) T) formula[T] {
	routine := findRoutine[T](path, "BySign")
	return func(r run[T], s settings) {
		k := scalarsOf[T](&s)
		rate, base, decay, beta := k[0], k[1], k[2], k[3]
		routine.call(&r, [maxScalars]T{rate * scale(base, decay), rate * scale(base, -decay), rate * scale(base, decay*0), beta, 1 - beta})
	}
}

func ftrlFormula[T kernelutil.Float](path simd.Path) formula[T] {
	routine := findRoutine[T](path, "Ftrl")
	return func(r run[T], s settings) {
		if power := -s.scalars[4]; power == 0.5 {
			routine.call(&r, ftrlScalars[T](&s))
		} else {
			ftrlWithPower(r, ftrlScalars[T](&s), power)
		}
	}
}

// ftrlScalars returns the rate, the factors of the L1, L2 and shrinkage penalties, and the scale of the linear slot.
func ftrlScalars[T kernelutil.Float](s *settings) [maxScalars]T {
	k := scalarsOf[T](s)
	rate, scale := k[0], T(1)
	if s.option { // The linear slot is kept multiplied by the rate, which may then be zero.
		scale, rate = rate, 1
	}
	return [maxScalars]T{rate, k[1] * scale, 2 * k[2] * scale, 2 * k[3], scale}
}

func ftrlWithPower[T kernelutil.Float](r run[T], k [maxScalars]T, power float64) {
	w, squares, linear := r.variables[0], r.variables[1], r.variables[2]
	rate, l1, l2, shrinkage, scale := k[0], k[1], k[2], k[3], k[4]
	for i, g := range r.gradient {
		before := T(math.Pow(float64(squares[i]), power))
		squares[i] += g * g
		after := T(math.Pow(float64(squares[i]), power))
		linear[i] += (g+shrinkage*w[i])*scale - (after-before)/rate*w[i]
		w[i] = 0
		if excess := linear[i] - max(min(linear[i], l1), -l1); excess != 0 {
			w[i] = -excess / (after/rate + l2)
		}
	}
}

// halfFormulaFor computes in float32, and rounds once.
func halfFormulaFor[H tensor.F16 | tensor.BF16](path simd.Path, optimizer string, option bool) formula[H] {
	const piece = 256
	f, dtype := formulaFor[float32](path, optimizer, option), tensor.DTypeOf[H]()
	widen, round := vector.FindCast(dtype, tensor.Float32), vector.FindCast(tensor.Float32, dtype)
	return func(all run[H], s settings) {
		room := min(len(all.gradient), piece)
		scratch := make([]float32, (1+maxVariables)*room)
		for at := 0; at < len(all.gradient); at += piece {
			r := all.part(at, at, min(len(all.gradient)-at, piece))
			wide := run[float32]{gradient: scratch[:len(r.gradient)]}
			vector.Unary(widen, wide.gradient, r.gradient)
			for i, v := range r.variables {
				wide.variables[i] = scratch[(1+i)*room:][:len(v)]
				vector.Unary(widen, wide.variables[i], v)
			}
			f(wide, s)
			for i, v := range wide.variables {
				vector.Unary(round, r.variables[i], v)
			}
		}
	}
}
