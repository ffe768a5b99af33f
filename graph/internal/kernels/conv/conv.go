// Package conv holds the ops that slide a window over images: convolutions, pools and their gradients.
package conv

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	ops := slices.Concat(convolutionOps(), gradientOps(), genericOps(), depthwiseOps(), maxPoolOps(), avgPoolOps(), patchOps())
	for i := range ops {
		ops[i].Cost = kernelutil.Linear // For a node whose attributes are too wrong for its NodeCost.
	}
	return ops
}

// Attributes that most signatures share.
const (
	paddingAttrs  = "padding: SAME|VALID|EXPLICIT, explicit_paddings: list(int) = []"
	formatAttr    = "data_format: NHWC|NCHW = NHWC"
	dilationsAttr = "dilations: list(int) = [1, 1, 1, 1]"
	volumeAttrs   = "strides: list(int) >= 5, padding: SAME|VALID, data_format: NDHWC|NCDHW = NDHWC"

	conv2DAttrs = "strides: list(int), use_cudnn_on_gpu: bool = true, " + paddingAttrs + ", " + formatAttr + ", " + dilationsAttr
	conv3DAttrs = volumeAttrs + ", dilations: list(int) = [1, 1, 1, 1, 1]"
	pool2DAttrs = "ksize: list(int) >= 4, strides: list(int) >= 4"
	pool3DAttrs = "ksize: list(int) >= 5, " + volumeAttrs
)
