package remapped

import (
	"math"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/fused"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// composite lists the activations that are no single op, and so no stage of our fused products.
var composite = []string{"GeluApproximate", "GeluExact", "_MklSwish", "_MklFusedMish"}

// fuse adds the fused form of a product of x and input 1.
func (e *expansion) fuse(product string, x value, stages []string, operands []value) value {
	own := slices.IndexFunc(stages, func(name string) bool { return slices.Contains(composite, name) })
	if own < 0 {
		own = len(stages)
	}
	attrs := op.With("fused_ops", stages[:own], "num_args", len(operands), "TArgs", e.TypesOf(operands), "num_host_args", 0)
	return e.follow(e.like("_Fused"+product, attrs, append([]value{x, 1}, operands...)...), stages[own:], nil)
}

// staged is for a product that has no fused form here.
func staged(product string) expandFunc {
	return func(e *expansion) []value {
		var x value
		if sizes := e.Ints("padding_list"); len(sizes) > 0 && len(sizes)%2 == 0 {
			x = e.apply("Pad", x, e.constant(tensor.Of(int64s(sizes), len(sizes)/2, 2)))
		}
		return []value{e.follow(e.like(product, nil, x, 1), e.Strs("fused_ops"), fused.Span(2, e.Int("num_args")))}
	}
}

// follow adds what fused_ops lists.
func (e *expansion) follow(y value, stages []string, operands []value) value {
	binary := map[string]string{"BiasAdd": "BiasAdd", "Add": "AddV2", "Mul": "Mul"}
	for _, name := range stages {
		switch {
		case binary[name] == "":
			y = e.activate(name, y)
		case len(operands) == 0:
			e.Fail(errs.Invalid("there are too few inputs for fused_ops %q", stages))
		case name == "BiasAdd" && e.Str("data_format") == "NCDHW":
			y, operands = e.Add(name, op.With("data_format", "NCHW"), y, operands[0]), operands[1:]
		default:
			y, operands = e.apply(binary[name], y, operands[0]), operands[1:]
		}
	}
	return y
}

func (e *expansion) activate(name string, x value) value {
	var gate value
	switch name {
	case "Relu", "Relu6", "Elu", "Tanh", "Sigmoid":
		return e.apply(name, x)
	case "LeakyRelu":
		return e.Add(name, op.With("alpha", e.Float("leakyrelu_alpha")), x)
	case "_MklSwish":
		gate = e.apply("Sigmoid", x)
	case "_MklFusedMish":
		gate = e.apply("Tanh", e.apply("Softplus", x))
	case "GeluExact":
		gate = e.toUnit(e.apply("Erf", e.apply("Mul", x, e.number(1/math.Sqrt2))))
	case "GeluApproximate":
		scale := math.Sqrt(2 / math.Pi)
		slope := e.apply("AddV2", e.number(scale), e.apply("Mul", e.apply("Square", x), e.number(0.044715*scale)))
		gate = e.toUnit(e.apply("Tanh", e.apply("Mul", x, slope)))
	default:
		e.Fail(errs.New(codes.Unimplemented, "%q is not an activation that can be fused", name))
	}
	return e.apply("Mul", x, gate)
}

// toUnit maps the range from -1 to 1 onto that from 0 to 1.
func (e *expansion) toUnit(x value) value {
	return e.apply("Mul", e.apply("AddV2", x, e.number(1)), e.number(0.5))
}

// normalize gives input 0 a mean of offset and a deviation of scale, over some axes.
func (e *expansion) normalize(axes []int, scale, offset value) value {
	over, keep := e.constant(tensor.Of(int64s(axes))), op.With("keep_dims", true)
	centred := e.apply("Sub", 0, e.Add("Mean", keep, 0, over))
	variance := e.Add("Mean", keep, e.apply("Square", centred), over)
	factor := e.apply("Rsqrt", e.apply("AddV2", variance, e.number(float64(e.Float("epsilon")))))
	return e.apply("AddV2", e.apply("Mul", e.apply("Mul", centred, factor), scale), offset)
}

func int64s(numbers []int) []int64 {
	wide := make([]int64, len(numbers))
	for i, n := range numbers {
		wide[i] = int64(n)
	}
	return wide
}
