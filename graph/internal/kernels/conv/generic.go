package conv

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func genericOps() []op.Op {
	return []op.Op{{
		Signature: "Conv(input: T, filter: T) -> (output: T) {strides: list(int), " + paddingAttrs + ", " +
			"data_format: CHANNELS_FIRST|CHANNELS_LAST = CHANNELS_LAST, dilations: list(int) = [], batch_dims: int = 1, groups: int = 1}",
		Shape: genericShape, Kernel: convolveBatches, NodeCost: genericCost,
	}}
}

// generic is a Conv node: a Conv2D or Conv3D whose batch has any number of axes.
type generic struct {
	plain             *op.Node // with the attributes of that op
	rank              int      // of that op's images
	batchAxes, groups int
	channelsAt        int // among the axes after the batch
}

func readGeneric(n *op.Node) (generic, error) {
	g := generic{rank: len(n.Ints("strides")), batchAxes: n.Int("batch_dims"), groups: n.Int("groups")}
	switch {
	case g.rank != 4 && g.rank != 5:
		return g, errs.Invalid("strides must be 4 or 5 numbers, but is %v", n.Ints("strides"))
	case g.batchAxes < 0 || g.batchAxes > tensor.MaxRank || g.groups < 1:
		return g, errs.Invalid("batch_dims is %d and groups is %d, but they must be from 0 to %d and at least 1", g.batchAxes, g.groups, tensor.MaxRank)
	}
	spatial := "DHW"[5-g.rank:]
	format := "NC" + spatial
	if n.Str("data_format") == "CHANNELS_LAST" {
		format, g.channelsAt = "N"+spatial+"C", g.rank-2
	}
	if g.plain = withAttrs(n, "data_format", format); len(n.Ints("dilations")) == 0 {
		delete(g.plain.Attrs, "dilations")
	}
	return g, nil
}

func genericShape(in *op.Inference) error {
	g, err := readGeneric(in.Node)
	if err != nil {
		return err
	}
	input, err := in.InputOfRank(0, g.batchAxes+g.rank-1)
	if err != nil {
		return err
	}
	image := tensor.Ranked(slices.Concat([]int{tensor.Unknown}, input.Dims[g.batchAxes:])...)
	if err := convolutionShape(&op.Inference{Node: g.plain, Inputs: []op.Fact{{Shape: image}, in.Inputs[1]}, Outputs: in.Outputs}); err != nil {
		return err
	}
	return kernelutil.SetShapes(in, tensor.Ranked(slices.Concat(input.Dims[:g.batchAxes], in.Outputs[0].Shape.Dims[1:])...))
}

func convolveBatches(n *op.Node) (op.Kernel, error) {
	g, err := readGeneric(n)
	if err != nil {
		return nil, err
	}
	kernel, err := convolutionKernel()(g.plain)
	return func(c *op.Context) error {
		shape, filter := c.Inputs[0].Shape(), c.Inputs[1]
		if len(shape) != g.batchAxes+g.rank-1 || filter.Rank() != g.rank {
			return errs.Invalid("the input and the filter must have ranks %d and %d, but have shapes %v and %v",
				g.batchAxes+g.rank-1, g.rank, shape, filter.Shape())
		}
		batch, image := shape[:g.batchAxes], shape[g.batchAxes:]
		if channels, depth := image[g.channelsAt], filter.Shape()[g.rank-2]; channels%g.groups != 0 || channels/g.groups != depth {
			return errs.Invalid("the input's %d channels are not %d groups of the filter's %d", channels, g.groups, depth)
		}
		input, err := c.Inputs[0].Reshape(slices.Concat([]int{batch.Size()}, image))
		if err != nil {
			return err
		}
		var outputs [1]*tensor.Tensor
		if err := (&op.Context{Env: c.Env}).Call(kernel, []*tensor.Tensor{input, filter}, outputs[:]); err != nil {
			return err
		}
		defer outputs[0].Release()
		return kernelutil.OutputReshaped(c, 0, outputs[0], slices.Concat(batch, outputs[0].Shape()[1:]))
	}, err
}
