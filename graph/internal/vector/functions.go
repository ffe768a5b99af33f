package vector

// Function is the loop of an element-wise op. It has either Unary or Binary.
type Function struct {
	Unary  func(y, x []float32)
	Binary func(z, x, y []float32)
}

// Functions are the loops of the ops that have no attribute but their type, and
// that broadcast their operands, by the ops' names. It must not be changed.
var Functions = map[string]Function{
	"Add": {Binary: Add}, "AddV2": {Binary: Add}, "Sub": {Binary: Subtract}, "Mul": {Binary: Multiply},
	"Div": {Binary: Divide}, "RealDiv": {Binary: Divide}, "SquaredDifference": {Binary: SquaredDifference},
	"Minimum": {Binary: Minimum}, "Maximum": {Binary: Maximum},
	"Neg": {Unary: Negate}, "Abs": {Unary: Abs}, "Square": {Unary: Square}, "Sqrt": {Unary: Sqrt}, "Rsqrt": {Unary: Rsqrt},
	"Reciprocal": {Unary: Reciprocal}, "Inv": {Unary: Reciprocal}, "Relu": {Unary: Relu}, "Relu6": {Unary: Relu6},
	"Exp": {Unary: Exp}, "Sigmoid": {Unary: Sigmoid}, "Tanh": {Unary: Tanh}, "Erf": {Unary: Erf}, "Erfc": {Unary: Erfc},
}
