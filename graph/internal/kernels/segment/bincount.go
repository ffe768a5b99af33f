package segment

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func binCounts[T kit.Real]() []kit.Row {
	const (
		weightTypes = "T: int32|int64|float32|float64"
		flat        = "Bincount(arr: int32, size: int32, weights: T) -> (bins: T) {" + weightTypes + "}"
		dense       = "DenseBincount(input: Tidx, size: Tidx, weights: T) -> (output: T) {Tidx: int32|int64, " + weightTypes + ", binary_output: bool = false}"
	)
	return []kit.Row{
		kit.RowOf[T](flat, inferBincount, binCountCost, kit.Plain(func(c *op.Context) error {
			if values, weights := c.Inputs[0], c.Inputs[2]; weights.Size() > 0 && weights.Size() != values.Size() {
				return badWeights(values, weights)
			}
			return countInBins[T](c, nil, false)
		})),
		kit.RowOf[T](dense, inferDenseBincount, binCountCost, func(n *op.Node) (op.Kernel, error) {
			binary := n.Bool("binary_output")
			return func(c *op.Context) error {
				values, weights := c.Inputs[0], c.Inputs[2]
				if weights.Size() > 0 && !weights.Shape().Equal(values.Shape()) {
					return badWeights(values, weights)
				}
				batch, err := batchOf(values.Shape())
				if err != nil {
					return err
				}
				return countInBins[T](c, batch, binary)
			}, nil
		}),
	}
}

func badWeights(values, weights *tensor.Tensor) error {
	return errs.Invalid("the weights must be empty or match the input's shape %v, but have shape %v", values.Shape(), weights.Shape())
}

// batchOf returns the axis, if there is one, along which DenseBincount counts separately.
func batchOf(dims []int) ([]int, error) {
	if len(dims) > 2 {
		return nil, errs.Invalid("the input must have rank 2 or less, but has rank %d", len(dims))
	}
	return dims[:max(len(dims)-1, 0)], nil
}

// countInBins adds each value's weight, or 1, to its bin. Values beyond the last bin are dropped.
func countInBins[T kit.Real](c *op.Context, batch tensor.Shape, binary bool) error {
	size, err := readCount(c.Inputs[1], "size")
	if err != nil {
		return err
	}
	var dims [2]int
	values, weights := kit.WideIndices(c, c.Inputs[0]), tensor.MustData[T](c.Inputs[2])
	out := op.Output[T](c, 0, append(append(dims[:0], batch...), size))
	clear(out)
	for i, width := 0, len(values)/max(batch.Size(), 1); i < len(values); out = out[size:] {
		for end := i + width; i < end; i++ {
			switch bin := values[i]; {
			case bin < 0:
				return errs.Invalid("the input must not be negative, but element %d is %d", i, bin)
			case bin >= int64(size):
			case binary:
				out[bin] = 1
			case len(weights) > 0:
				out[bin] += weights[i]
			default:
				out[bin]++
			}
		}
	}
	return nil
}

func binCountCost(inputs []*tensor.Tensor) int {
	size, _ := readCount(inputs[1], "size") // One that is refused reads as 0.
	bins := float64(size)
	if inputs[0].Rank() == 2 {
		bins *= float64(inputs[0].Shape()[0])
	}
	return kit.Linear(inputs) + int(min(bins, tensor.MaxBytes))
}

func inferBincount(in *op.Inference) error {
	in.Outputs[0].Shape = tensor.Ranked(knownCount(in.Inputs[1]))
	return nil
}

func inferDenseBincount(in *op.Inference) error {
	input := in.Inputs[0].Shape
	batch, err := batchOf(input.Dims)
	if err == nil && input.HasRank {
		in.Outputs[0].Shape = tensor.Ranked(append(append([]int(nil), batch...), knownCount(in.Inputs[1]))...)
	}
	return err
}
