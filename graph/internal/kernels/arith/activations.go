package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	activationArgs     = "(features: T) -> (activations: T)"
	backpropArgs       = "(gradients: T, features: T) -> (backprops: T)"
	outputBackpropArgs = "(gradients: T, outputs: T) -> (backprops: T)"
)

func activations() []*entry {
	const attrs = " {alpha: float = 0.2, T: type = float32}"
	leak := func(n *op.Node, x []value) value {
		values, features := x[0].Widened(), x[len(x)-1].Widened()
		return values.Apply("Leak", features, values.Number(float64(n.Float("alpha")))).Cast(x[0].DType)
	}
	backprops := slices.Concat(
		allNamed(backpropArgs, reals, "ReluGrad", "Relu6Grad"),
		allNamed(backpropArgs, floats, "SoftplusGrad", "SoftsignGrad"),
		allNamed(outputBackpropArgs, floats, "EluGrad", "SeluGrad"),
		[]*entry{{signature: "LeakyReluGrad" + backpropArgs + attrs, types: floats, compute: leak}},
	)
	for _, e := range backprops {
		e.accepts, e.shape = tensor.Shape.Equal, inferCommonShape
	}
	return slices.Concat(backprops,
		allNamed(activationArgs, reals, "Relu", "Relu6"),
		allNamed(activationArgs, floats, "Elu", "Selu", "Softplus", "Softsign"),
		[]*entry{{signature: "LeakyRelu" + activationArgs + attrs, types: floats, compute: leak}},
	)
}

// gradients take a function's output y, not its input.
func gradients() []*entry {
	const args = "(y: T, dy: T) -> (z: T)"
	all := append(allNamed(args, inexact, "TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad"),
		&entry{signature: "InvGrad" + args, types: inexact, function: "ReciprocalGrad"})
	for _, e := range all {
		e.accepts, e.shape = func(x, y tensor.Shape) bool { return x.Size() == y.Size() }, op.SameShape
	}
	return all
}
