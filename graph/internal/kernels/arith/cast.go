package arith

import (
	"math"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func castEntry() *entry {
	return &entry{
		signature: "Cast(x: SrcT) -> (y: DstT) {Truncate: bool = false}", shape: inferCast, cost: kernelutil.Linear,
		refuses: func(n *op.Node) error {
			if from, to := n.Type("SrcT"), n.Type("DstT"); from != to && (!(numbers | bools).has(from) || !(numbers | bools).has(to)) {
				return errs.New(codes.Unimplemented, "%v can't be cast to %v", from, to)
			}
			return nil
		},
		compute: func(n *op.Node, x []value) value {
			if n.Bool("Truncate") {
				return truncated(x[0], n.Type("DstT"))
			}
			return x[0].Cast(n.Type("DstT"))
		},
	}
}

// truncated clears the bits that rounding would look at.
func truncated(x value, to tensor.DType) value {
	switch {
	case x.DType == to:
		return x
	case x.DType == tensor.Complex128 && to == tensor.Complex64:
		return truncated(x.Apply("Real"), tensor.Float32).Apply("Complex", truncated(x.Apply("Imag"), tensor.Float32))
	case complexes.has(x.DType) && !complexes.has(to):
		x = x.Apply("Real")
	case halves.has(x.DType):
		x = x.Widened()
	}
	fractionBits := map[tensor.DType]int{tensor.Float16: 10, tensor.BFloat16: 7, tensor.Float32: 23, tensor.Float64: 52}
	dropped := fractionBits[x.DType] - fractionBits[to]
	// TensorFlow rounds a float64 to a bfloat16 even when told to truncate.
	if fractionBits[to] == 0 || dropped <= 0 || x.DType == tensor.Float64 && to == tensor.BFloat16 {
		return x.Cast(to)
	}
	bits := x.Bitcast(either(x.DType == tensor.Float32, tensor.Int32, tensor.Int64))
	cleared := bits.Apply("BitwiseAnd", bits.Number(-math.Ldexp(1, dropped))).Bitcast(x.DType)
	return x.Apply("IsNan").Apply("Select", x, cleared).Cast(to)
}

func inferCast(in *op.Inference) error {
	out := &in.Outputs[0]
	out.Shape = in.Inputs[0].Shape
	switch in.Type("DstT") {
	case tensor.Int64:
		out.Ints = in.Inputs[0].Ints
	case tensor.Int32:
		out.Ints = slices.Clone(in.Inputs[0].Ints)
		for i, value := range out.Ints {
			if value != op.UnknownInt {
				out.Ints[i] = int(int32(value))
			}
		}
	}
	return nil
}
