package arith

import "github.com/tensortroupe/troupe/graph/internal/kernelutil"

// These gradients take a function's output y, not its input.
const gradientArgs = "(y: T, dy: T) -> (z: T)"

func floatGradients[T kernelutil.Float]() []kernelutil.Row {
	return gradients(1, func(loop binaryLoop[T, T]) binaryLoop[T, T] { return loop })
}

// complexGradients are the same formulas, at the conjugate of y. For Tanh and Sigmoid,
// though, TensorFlow leaves it to the graph to conjugate.
func complexGradients[T kernelutil.Complex]() []kernelutil.Row {
	return gradients(8, func(loop binaryLoop[T, T]) binaryLoop[T, T] {
		return func(z, y, dy []T) {
			var mirrored [1]T
			for i := range z {
				conjugate(mirrored[:], y[i:i+1])
				loop(z[i:i+1], mirrored[:], dy[i:i+1])
			}
		}
	})
}

func gradients[T inexact](cost int, adapt func(binaryLoop[T, T]) binaryLoop[T, T]) []kernelutil.Row {
	return []kernelutil.Row{
		gradientOp("TanhGrad"+gradientArgs, cost, tanhGradient[T]),
		gradientOp("SigmoidGrad"+gradientArgs, cost, sigmoidGradient[T]),
		gradientOp("SqrtGrad"+gradientArgs, cost, adapt(sqrtGradient[T])),
		gradientOp("RsqrtGrad"+gradientArgs, cost, adapt(rsqrtGradient[T])),
		gradientOp("ReciprocalGrad"+gradientArgs, cost, adapt(reciprocalGradient[T])),
		gradientOp("InvGrad"+gradientArgs, cost, adapt(reciprocalGradient[T])),
	}
}

func tanhGradient[T inexact](z, y, dy []T) {
	zip(func(y, dy T) T { return dy * (1 - y*y) })(z, y, dy)
}

func sigmoidGradient[T inexact](z, y, dy []T) {
	zip(func(y, dy T) T { return dy * y * (1 - y) })(z, y, dy)
}

func sqrtGradient[T inexact](z, y, dy []T) {
	zip(func(y, dy T) T { return unlessZero(dy, 0.5*dy/y) })(z, y, dy)
}

func rsqrtGradient[T inexact](z, y, dy []T) {
	zip(func(y, dy T) T { return unlessZero(dy, -0.5*(dy*y)*(y*y)) })(z, y, dy)
}

func reciprocalGradient[T inexact](z, y, dy []T) {
	zip(func(y, dy T) T { return unlessZero(dy, -dy*(y*y)) })(z, y, dy)
}
