package arith

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
)

// vectorLoops are the float32 loops of the ops that can be fused.
var vectorLoops = map[string]*op.Loop{
	"Add": {Binary: vector.Add}, "AddV2": {Binary: vector.Add}, "Sub": {Binary: vector.Subtract}, "Mul": {Binary: vector.Multiply},
	"Div": {Binary: vector.Divide}, "RealDiv": {Binary: vector.Divide}, "SquaredDifference": {Binary: vector.SquaredDifference},
	"Minimum": {Binary: vector.Minimum}, "Maximum": {Binary: vector.Maximum},
	"Neg": {Unary: vector.Negate}, "Abs": {Unary: vector.Abs}, "Square": {Unary: vector.Square}, "Sqrt": {Unary: vector.Sqrt}, "Rsqrt": {Unary: vector.Rsqrt},
	"Reciprocal": {Unary: vector.Reciprocal}, "Inv": {Unary: vector.Reciprocal}, "Relu": {Unary: vector.Relu}, "Relu6": {Unary: vector.Relu6},
	"Exp": {Unary: vector.Exp}, "Sigmoid": {Unary: vector.Sigmoid}, "Tanh": {Unary: vector.Tanh}, "Erf": {Unary: vector.Erf}, "Erfc": {Unary: vector.Erfc},
}

// vectorOps are the float32 ops, with package vector's loops in place of those that it has.
func vectorOps() []kernelutil.Row {
	rows := floatOps[float32]()
	for i, row := range rows {
		name, _, _ := strings.Cut(row.Signature, "(")
		if f := vectorLoops[name]; f != nil {
			rows[i].Kernel, rows[i].Replayer = kernelutil.Plain(vectorKernel(f)), vectorReplayer(f)
			if f.Unary != nil {
				rows[i].Cost = kernelutil.Linear
			}
		}
	}
	sum := summing(sumSingles, sumReals[float64, float64], narrowReals[float32, float64])
	return slices.Concat(rows, []kernelutil.Row{
		addNOp(vector.Add),
		biasAddOp("BiasAdd"+biasArgs+formatAttr, vector.Add),
		biasAddOp("BiasAddV1"+biasArgs, vector.Add),
		backpropOp("ReluGrad"+backpropArgs, 1, vector.ReluGradient),
		gradientOp("TanhGrad"+gradientArgs, 1, vector.TanhGradient),
		gradientOp("SigmoidGrad"+gradientArgs, 1, vector.SigmoidGradient),
		sum.named("Sum"),
		biasGradientOp(sum),
		summing(sumSingles, sumReals[float64, float64], averageReals[float32, float64]).named("Mean"),
	})
}

func vectorKernel(f *op.Loop) op.Kernel {
	if f.Unary != nil {
		return unary[float32, float32]{f.Unary, 1}.kernel()
	}
	return binary[float32, float32]{f.Binary, 1}.kernel()
}

func vectorReplayer(f *op.Loop) op.Replayer {
	if f.Unary != nil {
		return unary[float32, float32]{f.Unary, 1}.replay
	}
	return binary[float32, float32]{f.Binary, 1}.replay
}

func sumSingles(totals []float64, x []float32) {
	if len(totals) > 1 {
		vector.Accumulate(totals, x)
	} else {
		totals[0] += vector.Sum(x)
	}
}
