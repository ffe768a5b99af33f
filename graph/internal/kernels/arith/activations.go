package arith

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	activationArgs     = "(features: T) -> (activations: T)"
	backpropArgs       = "(gradients: T, features: T) -> (backprops: T)"
	outputBackpropArgs = "(gradients: T, outputs: T) -> (backprops: T)"
)

func rectifiers[T kernelutil.Real]() []kernelutil.Row {
	return []kernelutil.Row{
		unaryOp("Relu"+activationArgs, 1, relu[T]),
		unaryOp("Relu6"+activationArgs, 1, relu6[T]),
		backpropOp("ReluGrad"+backpropArgs, 1, reluGradient[T]),
		backpropOp("Relu6Grad"+backpropArgs, 1, relu6Gradient[T]),
	}
}

func activations[T kernelutil.Float]() []kernelutil.Row {
	const attrs = " {alpha: float = 0.2, T: type = float32}"
	return []kernelutil.Row{
		kernelutil.RowOf[T]("LeakyRelu"+activationArgs+attrs, op.SameShape, kernelutil.Linear, func(n *op.Node) (op.Kernel, error) {
			alpha := T(n.Float("alpha"))
			return unary[T, T]{func(y, x []T) { leak(y, x, x, alpha) }, 1}.kernel(), nil
		}),
		kernelutil.RowOf[T]("LeakyReluGrad"+backpropArgs+attrs, inferCommonShape, kernelutil.Linear, func(n *op.Node) (op.Kernel, error) {
			alpha := T(n.Float("alpha"))
			return binary[T, T]{func(z, x, y []T) { leak(z, x, y, alpha) }, 1}.pairingKernel(tensor.Shape.Equal), nil
		}),
		unaryOp("Elu"+activationArgs, 12, inFloat64[T](elu)),
		unaryOp("Selu"+activationArgs, 12, inFloat64[T](selu)),
		unaryOp("Softplus"+activationArgs, 30, inFloat64[T](softplus)),
		unaryOp("Softsign"+activationArgs, 2, softsign[T]),
		backpropOp("EluGrad"+outputBackpropArgs, 1, eluGradient[T]),
		backpropOp("SeluGrad"+outputBackpropArgs, 1, seluGradient[T]),
		backpropOp("SoftplusGrad"+backpropArgs, 15, pairInFloat64[T](softplusGradient)),
		backpropOp("SoftsignGrad"+backpropArgs, 2, softsignGradient[T]),
	}
}

// backpropOp returns the row for an op that pairs up the elements of two inputs of one shape.
func backpropOp[T kernelutil.Real](signature string, cost int, loop binaryLoop[T, T]) kernelutil.Row {
	return kernelutil.RowOf[T](signature, inferCommonShape, kernelutil.PerElement(cost), kernelutil.Plain(binary[T, T]{loop, cost}.pairingKernel(tensor.Shape.Equal)))
}

func relu[T kernelutil.Real](y, x []T)  { each(func(a T) T { return max(a, 0) })(y, x) }
func relu6[T kernelutil.Real](y, x []T) { each(func(a T) T { return min(max(a, 0), 6) })(y, x) }

// reluGradient multiplies by 0, as TensorFlow does, so a gradient that is not finite gives NaN.
func reluGradient[T kernelutil.Real](z, dy, x []T) { leak(z, dy, x, 0) }

func relu6Gradient[T kernelutil.Real](z, dy, x []T) {
	zip(func(dy, x T) T { return dy * T(bit(x > 0)&bit(x < 6)) })(z, dy, x)
}

// leak scales by alpha the values whose features are not positive.
func leak[T kernelutil.Real](z, values, features []T, alpha T) {
	slopes := [2]T{alpha, 1} // A branch on the sign would be mispredicted half the time.
	zip(func(value, feature T) T { return value * slopes[bit(feature > 0)] })(z, values, features)
}

func elu(x float64) float64 {
	if x < 0 {
		return math.Expm1(x)
	}
	return x
}

func eluGradient[T kernelutil.Float](z, dy, y []T) {
	zip(func(dy, y T) T { return dy * either(y < 0, y+1, 1) })(z, dy, y)
}

// With these, Selu keeps a mean of 0 and a variance of 1.
const (
	seluSlope = 1.0507009873554805
	seluDepth = 1.7580993408473769 // how far below 0 it can go
)

func selu(x float64) float64 { return elu(x) * either(x < 0, seluDepth, seluSlope) }

func seluGradient[T kernelutil.Float](z, dy, y []T) {
	zip(func(dy, y T) T { return dy * either(y < 0, y+seluDepth, seluSlope) })(z, dy, y)
}

func softplus(x float64) float64             { return logOfSum(x, 0) }
func softplusGradient(dy, x float64) float64 { return dy / (1 + math.Exp(-x)) }

func softsign[T kernelutil.Float](y, x []T) { each(func(a T) T { return a / (1 + max(a, -a)) })(y, x) }

func softsignGradient[T kernelutil.Float](z, dy, x []T) {
	zip(func(dy, x T) T {
		divisor := 1 + max(x, -x)
		return dy / (divisor * divisor)
	})(z, dy, x)
}
