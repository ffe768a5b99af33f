// Package nn holds the ops that normalize a neural network's activations.
package nn

import "github.com/tensortroupe/troupe/graph/op"

// Ops returns the family's ops.
func Ops() []op.Op {
	return []op.Op{
		lastAxisOp("Softmax(logits: T) -> (softmax: T)", softmax[float32], softmax[float64]),
		batchNormOp("FusedBatchNormV3", "U", ", reserve_space_3: U", "NHWC|NCHW|NDHWC|NCDHW"),
	}
}
