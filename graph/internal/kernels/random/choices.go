package random

import (
	"math"
	"sort"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func choiceOps() []op.Op {
	const outputType = "output_dtype: int32|int64 = int64"
	return []op.Op{{
		Signature: "RandomShuffle(value: T) -> (output: T) {" + seedAttrs + "} stateful random",
		Shape:     op.SameShape, Kernel: shuffle(fromAttrs), Cost: kernelutil.PerElement(8),
	}, {
		Signature: "StatelessShuffle(value: T, " + keyInputs + ") -> (output: T)",
		Shape:     op.SameShape, Kernel: shuffle(fromKey), Cost: kernelutil.PerElement(8),
	}, {
		Signature: "Multinomial(logits: T, num_samples: int32) -> (output: output_dtype) {" + seedAttrs + ", " + outputType + "} stateful random",
		Shape:     multinomialShape, Kernel: multinomialKernel(fromAttrs), Cost: multinomialCost,
	}, {
		Signature: "StatelessMultinomial(logits: T, num_samples: int32, seed: Tseed) -> (output: output_dtype) " +
			"{" + seedType + ", " + outputType + "}",
		Shape: multinomialShape, Kernel: multinomialKernel(fromSeed), Cost: multinomialCost,
	}}
}

// shuffle permutes the first axis by the method of Fisher and Yates.
func shuffle(newSource func(*op.Node) source) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		generator := newSource(n)
		return func(c *op.Context) error {
			input, rows := c.Inputs[0], 1
			if input.Size() > 1 {
				rows = input.Shape()[0]
			}
			p, err := generator(c, (rows+2)/4)
			if err != nil {
				return err
			}
			order, w := kernelutil.TempSlice[int64](c, rows), wordReader{philox: p}
			for i := range order {
				c.Poll()
				order[i] = int64(i)
			}
			out, width := c.NewOutput(0, input.DType(), input.Shape()), input.Size()/rows
			for i := range order {
				j := i + int(w.word())%(rows-i)
				kernelutil.CopyElements(c, out, i*width, input, int(order[j])*width, width)
				order[j] = order[i]
			}
			return nil
		}, nil
	}
}

func multinomialShape(in *op.Inference) error {
	logits, err := in.InputOfRank(0, 2)
	in.Outputs[0].Shape = tensor.Ranked(logits.Dim(0), kernelutil.KnownCount(in.Inputs[1]))
	return err
}

func multinomialCost(inputs []*tensor.Tensor) int {
	samples, _ := kernelutil.Int(inputs[1], "num_samples") // The kernel reports the error.
	return 12*inputs[0].Size() + kernelutil.Product(40, tensor.Ranked(inputs[0].Shape()...).Dim(0), samples)
}

func multinomialKernel(newSource func(*op.Node) source) kernelutil.Factory {
	return kernelutil.ByFloat(multinomial[float32](newSource), multinomial[float64](newSource))
}

// multinomial draws for all rows from one sequence, as TensorFlow does on one thread.
// On several, its own numbers depend on how they share the rows.
func multinomial[T kernelutil.Float](newSource func(*op.Node) source) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		generator, dtype := newSource(n), n.OutputTypes[0]
		return func(c *op.Context) error {
			shape, logits := c.Inputs[0].Shape(), tensor.MustData[T](c.Inputs[0])
			if len(shape) != 2 || shape[1] == 0 {
				return errs.Invalid("logits must be a matrix with at least one class, but has shape %v", shape)
			}
			samples, err := kernelutil.Int(c.Inputs[1], "num_samples")
			if err != nil {
				return err
			}
			rows, classes := shape[0], shape[1]
			out := c.NewOutput(0, dtype, tensor.Shape{rows, samples})
			p, err := generator(c, rows*((samples+3)/4*4)*2*reservedBlocks)
			if err != nil {
				return err
			}
			totals, w := kernelutil.TempSlice[float64](c, classes), wordReader{philox: p}
			for i := range out.Size() {
				c.Poll()
				if i%samples == 0 {
					accumulate(c, totals, logits[i/samples*classes:][:classes])
				}
				point := unitDouble(w.word(), w.word()) * totals[classes-1]
				class := sort.Search(classes, func(j int) bool { return totals[j] > point })
				if dtype == tensor.Int32 {
					tensor.MustData[int32](out)[i] = int32(class)
				} else {
					tensor.MustData[int64](out)[i] = int64(class)
				}
			}
			return nil
		}, nil
	}
}

// accumulate sets the running totals of the classes' weights. A logit that is not finite has none.
func accumulate[T kernelutil.Float](c *op.Context, totals []float64, logits []T) {
	finite := func(x T) bool { return math.Abs(float64(x)) <= math.MaxFloat64 }
	largest, total := math.Inf(-1), 0.0
	for _, logit := range logits {
		c.Poll()
		if finite(logit) {
			largest = max(largest, float64(logit))
		}
	}
	for i, logit := range logits {
		c.Poll()
		if finite(logit) {
			total += math.Exp(float64(logit) - largest)
		}
		totals[i] = total
	}
}
