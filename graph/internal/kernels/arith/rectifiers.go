package arith

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	activationArgs = "(features: T) -> (activations: T)"
	backpropArgs   = "(gradients: T, features: T) -> (backprops: T)"
)

func rectifiers[T kit.Real]() []row { return []row{unaryOp("Relu"+activationArgs, 1, relu[T])} }

func leakyRectifiers[T kit.Float]() []row {
	const attrs = " {alpha: float = 0.2, T: type = float32}"
	return []row{
		rowOf[T]("LeakyRelu"+activationArgs+attrs, op.SameShape, kit.Linear, func(n *op.Node) (op.Kernel, error) {
			alpha := T(n.Float("alpha"))
			return unary[T, T]{func(y, x []T) { leak(y, x, x, alpha) }, 1}.kernel(), nil
		}),
		rowOf[T]("LeakyReluGrad"+backpropArgs+attrs, inferCommonShape, kit.Linear, func(n *op.Node) (op.Kernel, error) {
			alpha := T(n.Float("alpha"))
			return binary[T, T]{func(z, x, y []T) { leak(z, x, y, alpha) }, 1}.pairingKernel(tensor.Shape.Equal), nil
		}),
	}
}

func relu[T kit.Real](y, x []T) { each(func(a T) T { return max(a, 0) })(y, x) }

// leak scales by alpha the values whose features are not positive.
func leak[T kit.Float](z, values, features []T, alpha T) {
	slopes := [2]T{alpha, 1} // A branch on the sign would be mispredicted half the time.
	zip(func(value, feature T) T { return value * slopes[bit(feature > 0)] })(z, values, features)
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}
