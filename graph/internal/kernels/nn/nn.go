// Package nn holds the ops that normalize a neural network's activations, and its losses.
package nn

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/op"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	const planar, solid = "NHWC|NCHW", "NHWC|NCHW|NDHWC|NCDHW"
	return slices.Concat(crossEntropyOps(), responseNormOps(), []op.Op{
		lastAxisOp("Softmax(logits: T) -> (softmax: T)", softmax),
		lastAxisOp("LogSoftmax(logits: T) -> (logsoftmax: T)", logSoftmax),
		batchNormOp("FusedBatchNorm", "T", "", planar),
		batchNormOp("FusedBatchNormV2", "U", "", planar),
		batchNormOp("FusedBatchNormV3", "U", ", reserve_space_3: U", solid),
		batchNormGradientOp("FusedBatchNormGrad", "T", "T", 2, planar),
		batchNormGradientOp("FusedBatchNormGradV2", "float32", "U", 2, planar),
		batchNormGradientOp("FusedBatchNormGradV3", "float32", "U", 3, solid),
	})
}

// Lower returns nil for a node that is not of this family, or that can't be fused.
func Lower(n *op.Node) *formula.Lowered {
	switch name := n.Def.Proto.GetName(); {
	case !isFloat(n.Type("T")):
	case name == "Softmax":
		return &formula.Lowered{Body: softmax, Reduces: true}
	case name == "LogSoftmax":
		return &formula.Lowered{Body: logSoftmax, Reduces: true}
	case slices.Contains([]string{"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}, name) && checkBatchNormTypes(n) == nil:
		return &formula.Lowered{Body: newBatchNorm(n).normalize, Reduces: n.Bool("is_training")}
	}
	return nil
}
