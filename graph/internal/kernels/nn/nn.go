// Package nn holds the ops that normalize a neural network's activations, and its losses.
package nn

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	const planar, solid = "NHWC|NCHW", "NHWC|NCHW|NDHWC|NCDHW"
	return slices.Concat(crossEntropyOps(), responseNormOps(), []op.Op{
		lastAxisOp("Softmax(logits: T) -> (softmax: T)", softmax[float32], softmax[float64]),
		lastAxisOp("LogSoftmax(logits: T) -> (logsoftmax: T)", logSoftmax[float32], logSoftmax[float64]),
		batchNormOp("FusedBatchNorm", "T", "", planar),
		batchNormOp("FusedBatchNormV2", "U", "", planar),
		batchNormOp("FusedBatchNormV3", "U", ", reserve_space_3: U", solid),
		batchNormGradientOp("FusedBatchNormGrad", "T", "T", 2, planar),
		batchNormGradientOp("FusedBatchNormGradV2", "float32", "U", 2, planar),
		batchNormGradientOp("FusedBatchNormGradV3", "float32", "U", 3, solid),
	})
}
