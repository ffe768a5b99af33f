package arith

import (
	"math"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// complexParts are the ops that take a complex number apart, or make one.
func complexParts() []*entry {
	const (
		partArgs  = "(input: T) -> (output: Tout)"
		partAttrs = " {T: complex64|complex128 = complex64, Tout: float32|float64 = float32}"
	)
	all := append(allNamed(partArgs+partAttrs, complexes, "Real", "Imag"),
		&entry{signature: "Angle" + partArgs + partAttrs, types: complexes, weight: 5, compute: func(_ *op.Node, x []value) value {
			return x[0].Apply("Imag").Apply("Atan2", x[0].Apply("Real"))
		}},
		&entry{signature: "ComplexAbs(x: T) -> (y: Tout)" + partAttrs, types: complexes, weight: 6, compute: modulus},
		named("Complex(real: T, imag: T) -> (out: Tout) {T: float32|float64 = float32, Tout: complex64|complex128 = complex64}", floats),
	)
	for _, e := range all {
		e.refuses = unlessPartsMatch
	}
	return append(all, &entry{signature: "Conj(input: T) -> (output: T) {T: type = complex64}", types: complexes, compute: func(_ *op.Node, x []value) value {
		return x[0].Apply("Real").Apply("Complex", x[0].Apply("Imag").Apply("Neg"))
	}})
}

func unlessPartsMatch(n *op.Node) error {
	counterparts := map[tensor.DType]tensor.DType{
		tensor.Complex64: tensor.Float32, tensor.Complex128: tensor.Float64, tensor.Float32: tensor.Complex64, tensor.Float64: tensor.Complex128,
	}
	if got, want := n.Type("Tout"), counterparts[n.Type("T")]; got != want {
		return errs.Invalid("with T = %v, Tout must be %v, not %v", n.Type("T"), want, got)
	}
	return nil
}

// modulus squares a complex64's parts in float64, where they can't overflow. An infinite part outweighs a NaN.
func modulus(_ *op.Node, x []value) value {
	if x[0].DType == tensor.Complex128 {
		return x[0].Apply("ComplexAbs")
	}
	re, im := x[0].Apply("Real"), x[0].Apply("Imag")
	root := squaredModulus(re, im).Apply("Sqrt").Cast(tensor.Float32)
	return re.Apply("IsInf").Apply("LogicalOr", im.Apply("IsInf")).Apply("Select", root.Number(math.Inf(1)), root)
}

func squaredModulus(re, im value) value {
	return re.Cast(tensor.Float64).Apply("Square").Add(im.Cast(tensor.Float64).Apply("Square"))
}
