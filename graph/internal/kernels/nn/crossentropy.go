package nn

import (
	"github.com/tensortroupe/troupe/graph/internal/formula"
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
		Kernel:    onFloats(denseEntropy),
		Cost:      denseEntropyCost,
	}, {
		Signature: "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> (loss: T, backprop: T) {Tlabels: int32|int64 = int64}",
		Shape:     inferSparseEntropy,
		Kernel:    kernelutil.ByFloat(sparseEntropyKernel[float32], sparseEntropyKernel[float64]),
		Cost:      kernelutil.PerElement(logitCost),
	}}
}

// commonMatrix returns the sizes of the matrix that logits and labels broadcast to. Any may be unknown.
func commonMatrix(logits, labels []int) ([2]int, error) {
	var sizes [2]int
	if dims, ok := kernelutil.Broadcast(sizes[:0], logits, labels); !ok || len(dims) != 2 {
		return sizes, errs.Invalid("the logits and labels must broadcast to a matrix, but have shapes %v and %v", tensor.Ranked(logits...), tensor.Ranked(labels...))
	}
	return sizes, nil
}

func denseEntropyCost(inputs []*tensor.Tensor) int {
	sizes, _ := commonMatrix(inputs[0].Shape(), inputs[1].Shape()) // The kernel reports any error.
	return kernelutil.Product(sizes[0], sizes[1], 2*logitCost)
}

func denseEntropy(x []value) []value {
	sizes, err := commonMatrix(x[0].Shape, x[1].Shape)
	formula.Check(err)
	dtype, logits, labels := x[0].DType, x[0].Broadcast(sizes[:]), x[1].Widened().Broadcast(sizes[:])
	if sizes[1] == 0 {
		return []value{logits.Number(0).Broadcast(sizes[:1]), logits}
	}
	d := distributionOf(logits)
	loss := labels.ReduceLast("Sum").Mul(d.total.Apply("Log")).Sub(labels.Mul(d.shifted).ReduceLast("Sum"))
	return []value{loss.Cast(dtype).Reshape(sizes[0]), d.probabilities().Sub(labels).Cast(dtype)}
}

func inferDenseEntropy(in *op.Inference) (err error) {
	sizes := [2]int{tensor.Unknown, tensor.Unknown}
	if logits, labels := in.Inputs[0].Shape, in.Inputs[1].Shape; logits.HasRank && labels.HasRank {
		sizes, err = commonMatrix(logits.Dims, labels.Dims)
	}
	in.Outputs[0].Shape, in.Outputs[1].Shape = tensor.Ranked(sizes[0]), tensor.Ranked(sizes[:]...)
	return err
}

// sparseEntropy takes the logits, and a column of those that the labels choose. Its gradient lacks the labels' own part.
func sparseEntropy(x []value) []value {
	d := distributionOf(x[0])
	loss := d.total.Apply("Log").Sub(x[1].Sub(d.largest).Cast(d.total.DType))
	return []value{loss.Cast(x[0].DType).Reshape(x[1].Shape[0]), d.probabilities()}
}

func sparseEntropyKernel[T kernelutil.Float](*op.Node) (op.Kernel, error) {
	f := formula.New(sparseEntropy)
	return func(c *op.Context) error {
		logits, shape, batch := c.Inputs[0], c.Inputs[0].Shape(), c.Inputs[1].Shape()
		if len(shape) != 2 || !batch.Equal(shape[:1]) || shape[1] == 0 {
			return errs.Invalid("the logits must be a matrix with a row for each label and at least one class, but the shapes are %v and %v", shape, batch)
		}
		labels, classes, chosen := kernelutil.WideIndices(c, c.Inputs[1]), shape[1], c.Temp(logits.DType(), tensor.Shape{shape[0], 1})
		for i, label := range labels {
			if c.Poll(); label < 0 || int(label) >= classes {
				return errs.Invalid("label %d is %d, which is not in [0, %d)", i, label, classes)
			}
			tensor.MustData[T](chosen)[i] = tensor.MustData[T](logits)[i*classes+int(label)]
		}
		var outputs [2]*tensor.Tensor
		if err := (&op.Context{Env: c.Env}).Call(f.Run, []*tensor.Tensor{logits, chosen}, outputs[:]); err != nil {
			return err
		}
		gradient := tensor.MustData[T](outputs[1])
		for i, label := range labels {
			c.Poll()
			gradient[i*classes+int(label)]--
		}
		for i, output := range outputs {
			c.SetOutput(i, output)
			output.Release()
		}
		return nil
	}, nil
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
