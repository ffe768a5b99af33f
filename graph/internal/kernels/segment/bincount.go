package segment

import (
	"slices"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func binCounts[T kernelutil.Real]() []kernelutil.Row {
	const (
		weightTypes = "T: int32|int64|float32|float64"
		flat        = "Bincount(arr: int32, size: int32, weights: T) -> (bins: T) {" + weightTypes + "}"
		dense       = "DenseBincount(input: Tidx, size: Tidx, weights: T) -> (output: T) {Tidx: int32|int64, " + weightTypes + ", binary_output: bool = false}"
		ragged      = "RaggedBincount(splits: int64, values: Tidx, size: Tidx, weights: T) -> (output: T) {Tidx: int32|int64, " + weightTypes + ", binary_output: bool = false}"
	)
	return []kernelutil.Row{
		kernelutil.RowOf[T](flat, inferBincount, binCountCost, kernelutil.Plain(func(c *op.Context) error {
			if values, weights := c.Inputs[0], c.Inputs[2]; weights.Size() > 0 && weights.Size() != values.Size() {
				return badWeights(values, weights)
			}
			return countInBins[T](c, nil, nil, false)
		})),
		kernelutil.RowOf[T](dense, inferDenseBincount, binCountCost, func(n *op.Node) (op.Kernel, error) {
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
				return countInBins[T](c, batch, nil, binary)
			}, nil
		}),
		kernelutil.RowOf[T](ragged, inferRaggedBincount, raggedBinCountCost, raggedBincount[T]),
	}
}

func raggedBincount[T kernelutil.Real](n *op.Node) (op.Kernel, error) {
	binary := n.Bool("binary_output")
	return func(c *op.Context) error {
		splits, values, weights := tensor.MustData[int64](c.Inputs[0]), c.Inputs[1], c.Inputs[3]
		if len(splits) == 0 || splits[0] != 0 || !slices.IsSorted(splits) || splits[len(splits)-1] != int64(values.Size()) {
			return errs.Invalid("splits must ascend from 0 to the %d values, but are %v", values.Size(), c.Inputs[0])
		}
		if weights.Size() > 0 && weights.Size() != values.Size() {
			return badWeights(values, weights)
		}
		return countInBins[T](c, tensor.Shape{len(splits) - 1}, splits[1:], binary)
	}, nil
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
// The values, size and weights are the last three inputs. Rows are equally long, unless ends tells where each ends.
func countInBins[T kernelutil.Real](c *op.Context, batch tensor.Shape, ends []int64, binary bool) error {
	inputs := c.Inputs[len(c.Inputs)-3:]
	size, err := kernelutil.Count(inputs[1], "size")
	if err != nil {
		return err
	}
	var dims [2]int
	out, weights := op.Output[T](c, 0, append(append(dims[:0], batch...), size)), tensor.MustData[T](inputs[2])
	kernelutil.Clear(c, out)
	if inputs[0].DType() == tensor.Int32 {
		return countRows(c, out, tensor.MustData[int32](inputs[0]), weights, batch.Size(), size, ends, binary)
	}
	return countRows(c, out, tensor.MustData[int64](inputs[0]), weights, batch.Size(), size, ends, binary)
}

func countRows[T kernelutil.Real, I int32 | int64](c *op.Context, out []T, values []I, weights []T, rows, size int, ends []int64, binary bool) error {
	const valuesPerBin = 8 // With fewer, threads would spend their time on adding their bins.
	parts := min(c.Threads.Threads(), len(values)/op.ChunkCost, len(values)/valuesPerBin/max(size, 1))
	if isInteger := T(1)/2 == 0; isInteger && rows == 1 && parts > 1 && len(weights) == 0 && !binary && countInParts(c, out, values, parts) {
		return nil
	}
	for i, width := 0, len(values)/max(rows, 1); i < len(values); out = out[size:] {
		end := i + width
		if len(ends) > 0 {
			end, ends = int(ends[0]), ends[1:]
		}
		for ; i < end; i = min(i+op.ChunkCost, end) {
			c.Poll()
			if err := addToBins(out[:size], values[:min(i+op.ChunkCost, end)], weights, i, binary); err != nil {
				return err
			}
		}
	}
	return nil
}

// countInParts gives each part of the values bins of its own. It leaves out as it is, and returns false, after a bad value or an abort.
func countInParts[T kernelutil.Real, I int32 | int64](c *op.Context, out []T, values []I, parts int) bool {
	const apart = 16 // Threads don't share lines of the cache.
	size := len(out) + apart
	all := kernelutil.TempSlice[T](c, parts*size)
	var isBad atomic.Bool
	if c.Each(parts, func(_, i int) {
		bins, some := all[i*size:][:len(out)], values[i*len(values)/parts:(i+1)*len(values)/parts]
		kernelutil.Clear(c, bins)
		for first, end := range c.Chunks(len(some), 1) {
			if addToBins(bins, some[first:end], nil, 0, false) != nil {
				isBad.Store(true)
			}
		}
	}) != nil || isBad.Load() {
		return false
	}
	for bins := range slices.Chunk(all, size) {
		c.Poll()
		for i := range out {
			out[i] += bins[i]
		}
	}
	return true
}

// addToBins counts the values from the one at first.
func addToBins[T kernelutil.Real, I int32 | int64](bins []T, values []I, weights []T, first int, binary bool) error {
	var signs I
	switch some := values[first:]; {
	case binary:
		for _, bin := range some {
			if signs |= bin; uint64(bin) < uint64(len(bins)) {
				bins[bin] = 1
			}
		}
	case len(weights) > 0:
		for i, bin := range some {
			if signs |= bin; uint64(bin) < uint64(len(bins)) {
				bins[bin] += weights[first+i]
			}
		}
	default:
		for _, bin := range some {
			if signs |= bin; uint64(bin) < uint64(len(bins)) {
				bins[bin]++
			}
		}
	}
	if signs < 0 {
		i := slices.IndexFunc(values, func(bin I) bool { return bin < 0 })
		return errs.Invalid("the input must not be negative, but element %d is %d", i, values[i])
	}
	return nil
}

func binCountCost(inputs []*tensor.Tensor) int {
	size, _ := kernelutil.Count(inputs[1], "size") // One that is refused reads as 0.
	if inputs[0].Rank() == 2 {
		size = kernelutil.Product(size, inputs[0].Shape()[0])
	}
	return kernelutil.Linear(inputs) + kernelutil.Product(size)
}

func raggedBinCountCost(inputs []*tensor.Tensor) int {
	size, _ := kernelutil.Count(inputs[2], "size")
	return kernelutil.Linear(inputs) + kernelutil.Product(size, inputs[0].Size())
}

func inferRaggedBincount(in *op.Inference) error {
	return kernelutil.SetShapes(in, tensor.Ranked(tensor.Unknown, kernelutil.KnownCount(in.Inputs[2])))
}

func inferBincount(in *op.Inference) error {
	return kernelutil.SetShapes(in, tensor.Ranked(kernelutil.KnownCount(in.Inputs[1])))
}

func inferDenseBincount(in *op.Inference) error {
	input := in.Inputs[0].Shape
	batch, err := batchOf(input.Dims)
	if err == nil && input.HasRank {
		in.Outputs[0].Shape = tensor.Ranked(append(append([]int(nil), batch...), kernelutil.KnownCount(in.Inputs[1]))...)
	}
	return err
}
