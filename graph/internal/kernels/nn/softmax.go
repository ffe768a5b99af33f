package nn

import (
	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// value is short for the type that bodies are written with.
type value = formula.Value

// logitCost is about the nanoseconds that a logit takes.
const logitCost = 3

// onFloats returns the factory of an op that is a formula.
func onFloats(body formula.Body) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		if !isFloat(n.Type("T")) {
			return nil, kernelutil.Unsupported("T", n.Type("T"))
		}
		return formula.New(body).Run, nil
	}
}

func isFloat(dtype tensor.DType) bool {
	return dtype == tensor.Float32 || dtype == tensor.Float64 || dtype == tensor.Float16 || dtype == tensor.BFloat16
}

// lastAxisOp returns an op that maps each row of logits.
func lastAxisOp(signature string, body formula.Body) op.Op {
	return op.Op{
		Signature: signature, Kernel: onFloats(body), Cost: kernelutil.PerElement(logitCost),
		Shape: func(in *op.Inference) error {
			if logits := in.Inputs[0].Shape; logits.HasRank && len(logits.Dims) == 0 {
				return scalarLogits()
			}
			return op.SameShape(in)
		},
	}
}

func scalarLogits() error { return errs.Invalid("the logits must have an axis, but are a scalar") }

// distribution is what softmax and the cross-entropies make of some logits.
type distribution struct {
	largest, shifted value // The largest of a row is subtracted, so that no exponential overflows.
	weights, total   value
}

func distributionOf(logits value) (d distribution) {
	if len(logits.Shape) == 0 {
		formula.Check(scalarLogits())
	}
	logits = logits.Widened()
	d.largest = logits.ReduceLast("Largest")
	d.shifted = logits.Sub(d.largest)
	d.weights = d.shifted.Apply("Exp")
	d.total = d.weights.ReduceLast("Sum")
	return d
}

func (d distribution) probabilities() value {
	return d.weights.Mul(d.total.Apply("Reciprocal").Cast(d.weights.DType))
}

func softmax(x []value) []value {
	return []value{distributionOf(x[0]).probabilities().Cast(x[0].DType)}
}

func logSoftmax(x []value) []value {
	d := distributionOf(x[0])
	return []value{d.shifted.Sub(d.total.Apply("Log").Cast(d.shifted.DType)).Cast(x[0].DType)}
}
