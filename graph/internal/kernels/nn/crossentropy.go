package nn

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// crossEntropyOps give each row's loss, and its gradient with respect to the logits.
func crossEntropyOps() []op.Op {
	return []op.Op{{
		Signature: "SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> (loss: T, backprop: T)",
		Shape:     inferDenseEntropy,
		Kernel:    kernelutil.ByFloat(kernelutil.Plain(denseEntropy[float32]), kernelutil.Plain(denseEntropy[float64])),
		Cost:      denseEntropyCost,
	}, {
		Signature: "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> (loss: T, backprop: T) {Tlabels: int32|int64 = int64}",
		Shape:     inferSparseEntropy,
		Kernel:    kernelutil.ByFloat(sparseEntropies[float32](), sparseEntropies[float64]()),
		Cost:      logitsCost,
	}}
}

// asMatrix returns the sizes that a shape of rank 2 or less has when it is broadcast to rank 2.
func asMatrix(dims []int) [2]int {
	sizes := [2]int{1, 1}
	copy(sizes[2-len(dims):], dims)
	return sizes
}

// commonMatrix returns the sizes of the matrix that logits and labels broadcast to. Any may be unknown.
func commonMatrix(logits, labels []int) ([2]int, error) {
	var sizes [2]int
	if dims, ok := kernelutil.Broadcast(sizes[:0], logits, labels); !ok || len(dims) != 2 {
		return sizes, errs.Invalid("the logits and labels must broadcast to a matrix, but have shapes %v and %v", tensor.Ranked(logits...), tensor.Ranked(labels...))
	}
	return sizes, nil
}

// spread returns a tensor's elements, broadcast to a matrix.
func spread[T kernelutil.Float](c *op.Context, t *tensor.Tensor, rows, classes int) []T {
	data, own := tensor.MustData[T](t), asMatrix(t.Shape())
	if own == [2]int{rows, classes} {
		return data
	}
	full := kernelutil.TempSlice[T](c, rows*classes)
	for first, end := range c.Chunks(len(full), 4) {
		for i := first; i < end; i++ {
			full[i] = data[i/classes%own[0]*own[1]+i%own[1]]
		}
	}
	return full
}

func denseEntropyCost(inputs []*tensor.Tensor) int {
	sizes, _ := commonMatrix(inputs[0].Shape(), inputs[1].Shape()) // The kernel reports any error.
	return exponentialsCost(inputs[0].DType(), 2*float64(sizes[0])*float64(sizes[1]))
}

func denseEntropy[T kernelutil.Float](c *op.Context) error {
	sizes, err := commonMatrix(c.Inputs[0].Shape(), c.Inputs[1].Shape())
	if err != nil {
		return err
	}
	rows, classes := sizes[0], sizes[1]
	losses, gradient := op.Output[T](c, 0, sizes[:1]), tensor.MustData[T](c.OverwriteInput(1, c.Inputs[0].DType(), sizes[:], c.Inputs[0]))
	if classes == 0 {
		clear(losses)
		return nil
	}
	logits, labels := spread[T](c, c.Inputs[0], rows, classes), spread[T](c, c.Inputs[1], rows, classes)
	if !kernelutil.WorthSharing(len(logits), softmaxCost) {
		denseRows(c, losses, gradient, logits, labels, classes)
		return nil
	}
	return c.Parallel(rows, classes*softmaxCost, func(first, end int) {
		denseRows(c, losses[first:end], gradient[first*classes:], logits[first*classes:], labels[first*classes:], classes)
	})
}

func denseRows[T kernelutil.Float](c *op.Context, losses, gradient, logits, labels []T, classes int) {
	for i := range losses {
		row, weights := gradient[i*classes:][:classes], labels[i*classes:][:classes]
		shiftToZero(c, row, logits[i*classes:][:classes])
		var mass, expected float64
		for j, weight := range weights {
			mass, expected = mass+float64(weight), expected+float64(weight*row[j])
		}
		losses[i] = T(mass*math.Log(exponentiate(c, row)) - expected)
		for j, weight := range weights {
			row[j] -= weight
		}
	}
}

func inferDenseEntropy(in *op.Inference) (err error) {
	sizes := [2]int{tensor.Unknown, tensor.Unknown}
	if logits, labels := in.Inputs[0].Shape, in.Inputs[1].Shape; logits.HasRank && labels.HasRank {
		sizes, err = commonMatrix(logits.Dims, labels.Dims)
	}
	in.Outputs[0].Shape, in.Outputs[1].Shape = tensor.Ranked(sizes[0]), tensor.Ranked(sizes[:]...)
	return err
}

func sparseEntropies[T kernelutil.Float]() kernelutil.Factory {
	return kernelutil.ByType("Tlabels", kernelutil.Factories{tensor.Int32: kernelutil.Plain(sparseEntropy[T, int32]), tensor.Int64: kernelutil.Plain(sparseEntropy[T, int64])})
}

func sparseEntropy[T kernelutil.Float, Label int32 | int64](c *op.Context) error {
	input, shape, batch := c.Inputs[0], c.Inputs[0].Shape(), c.Inputs[1].Shape()
	if len(shape) != 2 || !batch.Equal(shape[:1]) || shape[1] == 0 {
		return errs.Invalid("the logits must be a matrix with a row for each label and at least one class, but the shapes are %v and %v", shape, batch)
	}
	logits, labels, classes := tensor.MustData[T](input), tensor.MustData[Label](c.Inputs[1]), shape[1]
	for i, label := range labels {
		if label < 0 || int(label) >= classes {
			return errs.Invalid("label %d is %d, which is not in [0, %d)", i, label, classes)
		}
	}
	losses, gradient := op.Output[T](c, 0, batch), tensor.MustData[T](c.OverwriteInput(1, input.DType(), shape, input))
	if !kernelutil.WorthSharing(len(logits), softmaxCost) {
		sparseRows(c, losses, gradient, logits, labels, classes)
		return nil
	}
	return c.Parallel(len(labels), classes*softmaxCost, func(first, end int) {
		sparseRows(c, losses[first:], gradient[first*classes:], logits[first*classes:], labels[first:end], classes)
	})
}

func sparseRows[T kernelutil.Float, Label int32 | int64](c *op.Context, losses, gradient, logits []T, labels []Label, classes int) {
	for i, label := range labels {
		row := gradient[i*classes:][:classes]
		shiftToZero(c, row, logits[i*classes:][:classes])
		chosen := float64(row[label])
		losses[i] = T(math.Log(exponentiate(c, row)) - chosen)
		row[label]--
	}
}

func inferSparseEntropy(in *op.Inference) error {
	logits, err := in.InputOfRank(0, 2)
	if err != nil {
		return err
	}
	batch, err := tensor.Ranked(logits.Dims[0]).Merge(in.Inputs[1].Shape)
	in.Outputs[0].Shape, in.Outputs[1].Shape = batch, tensor.Ranked(batch.Dim(0), logits.Dims[1])
	return err
}
