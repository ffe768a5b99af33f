package rewrite

import (
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// maxPadding is far more than a model has, and well within what a convolution accepts.
const maxPadding = 1 << 16

// absorbPadding lets a convolution do the work of a Pad before it, which spares a copy of its input.
func (f *fuser) absorbPadding(n *graph.Node) {
	if n.Op != "Conv2D" && n.Op != "DepthwiseConv2dNative" || n.Str("padding") != "VALID" || !hasChannelsLast(n) || n.Type("T") != tensor.Float32 {
		return
	}
	pad := n.Inputs[0].Node
	if pad.Op != "Pad" || f.uses[pad.ID()] != 1 || f.Preserved[pad] || pad.Device != n.Device || len(n.Ints("explicit_paddings")) > 0 {
		return
	}
	amounts := spatialPadding(pad.Inputs[1])
	if amounts == nil {
		return
	}
	attrs := maps.Clone(n.Attrs)
	attrs["padding"], attrs["explicit_paddings"] = op.Attr("EXPLICIT"), op.Attr(amounts)
	n.Controls = append(n.Controls, pad.Controls...)
	f.waitFor(n, pad.Inputs[1])
	f.replace(n, n.Op, attrs, pad.Inputs[0], n.Inputs[1])
	f.absorbedBy[pad] = n
}

// spatialPadding returns the amounts in a constant that pads only the rows and columns of images, or nil.
func spatialPadding(o graph.Output) []int {
	value := smallConstant(o)
	if value == nil || !value.Shape().Equal(tensor.Shape{4, 2}) {
		return nil
	}
	amounts := kernelutil.Ints(value)
	if slices.Min(amounts) < 0 || slices.Max(amounts) > maxPadding || amounts[0]+amounts[1]+amounts[6]+amounts[7] > 0 {
		return nil
	}
	return amounts
}
