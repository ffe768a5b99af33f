// Package conv holds the ops that slide a window over images: convolutions, pools and their gradients.
package conv

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
)

// Ops returns the family's ops.
func Ops() []op.Op { return slices.Concat(convolutionOps(), depthwiseOps(), poolOps()) }

// Attributes that most signatures share.
const (
	paddingAttrs  = "padding: SAME|VALID|EXPLICIT, explicit_paddings: list(int) = []"
	formatAttr    = "data_format: NHWC|NCHW = NHWC"
	dilationsAttr = "dilations: list(int) = [1, 1, 1, 1]"
)
