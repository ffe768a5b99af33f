package remapped

import (
	"math"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// composite lists the activations that are no single op, and so no stage of our fused products.
var composite = []string{"GeluApproximate", "GeluExact", "_MklSwish", "_MklFusedMish"}

// fuse adds the fused form of a product of x and input 1.
func (r *recipe) fuse(product string, x value, stages []string, operands []value) value {
	own := slices.IndexFunc(stages, func(name string) bool { return slices.Contains(composite, name) })
	if own < 0 {
		own = len(stages)
	}
	attrs := op.With("fused_ops", stages[:own], "num_args", len(operands), "TArgs", pick(r.types, operands), "num_host_args", 0)
	return r.follow(r.like("_Fused"+product, attrs, append([]value{x, 1}, operands...)...), stages[own:], nil)
}

// staged is for a product that has no fused form here.
func staged(product string) cook {
	return func(r *recipe) []value {
		var x value
		if sizes := r.Ints("padding_list"); len(sizes) > 0 && len(sizes)%2 == 0 {
			x = r.apply("Pad", x, r.constant(tensor.Of(int64s(sizes), len(sizes)/2, 2)))
		}
		return []value{r.follow(r.like(product, nil, x, 1), r.Strs("fused_ops"), span(2, r.Int("num_args")))}
	}
}

// follow adds what fused_ops lists.
func (r *recipe) follow(y value, stages []string, operands []value) value {
	binary := map[string]string{"BiasAdd": "BiasAdd", "Add": "AddV2", "Mul": "Mul"}
	for _, name := range stages {
		switch {
		case binary[name] == "":
			y = r.activate(name, y)
		case len(operands) == 0:
			r.fail(errs.Invalid("it has too few inputs for %q", stages))
		case name == "BiasAdd" && r.Str("data_format") == "NCDHW":
			y, operands = r.add(name, op.With("data_format", "NCHW"), y, operands[0]), operands[1:]
		default:
			y, operands = r.apply(binary[name], y, operands[0]), operands[1:]
		}
	}
	return y
}

func (r *recipe) activate(name string, x value) value {
	var gate value
	switch name {
	case "Relu", "Relu6", "Elu", "Tanh", "Sigmoid":
		return r.apply(name, x)
	case "LeakyRelu":
		return r.add(name, op.With("alpha", r.Float("leakyrelu_alpha")), x)
	case "_MklSwish":
		gate = r.apply("Sigmoid", x)
	case "_MklFusedMish":
		gate = r.apply("Tanh", r.apply("Softplus", x))
	case "GeluExact":
		gate = r.toUnit(r.apply("Erf", r.apply("Mul", x, r.number(1/math.Sqrt2))))
	case "GeluApproximate":
		scale := math.Sqrt(2 / math.Pi)
		slope := r.apply("AddV2", r.number(scale), r.apply("Mul", r.apply("Square", x), r.number(0.044715*scale)))
		gate = r.toUnit(r.apply("Tanh", r.apply("Mul", x, slope)))
	default:
		r.fail(errs.New(codes.Unimplemented, "%q is not an activation that can be fused", name))
	}
	return r.apply("Mul", x, gate)
}

// toUnit maps the range from -1 to 1 onto that from 0 to 1.
func (r *recipe) toUnit(x value) value {
	return r.apply("Mul", r.apply("AddV2", x, r.number(1)), r.number(0.5))
}

// normalize gives input 0 a mean of offset and a deviation of scale, over some axes.
func (r *recipe) normalize(axes []int, scale, offset value) value {
	over, keep := r.constant(tensor.Of(int64s(axes))), op.With("keep_dims", true)
	centred := r.apply("Sub", 0, r.add("Mean", keep, 0, over))
	variance := r.add("Mean", keep, r.apply("Square", centred), over)
	factor := r.apply("Rsqrt", r.apply("AddV2", variance, r.number(float64(r.Float("epsilon")))))
	return r.apply("AddV2", r.apply("Mul", r.apply("Mul", centred, factor), scale), offset)
}

func int64s(numbers []int) []int64 {
	wide := make([]int64, len(numbers))
	for i, n := range numbers {
		wide[i] = int64(n)
	}
	return wide
}
