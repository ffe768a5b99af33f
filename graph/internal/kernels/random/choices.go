package random

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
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

// shuffle permutes the first axis.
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
			order, out := permutation(c, p, rows), c.NewOutput(0, input.DType(), input.Shape())
			width := input.Size() / rows
			if rowSize := width * input.DType().Size(); input.DType().IsPlain() && rowSize > 0 && rowSize <= op.ChunkCost {
				return c.Parallel(rows, indexed.Cost(1, width), func(first, end int) {
					indexed.Gather(out.Bytes()[first*rowSize:], input.Bytes(), order[first:end], rowSize)
				})
			}
			for i, row := range order {
				kernelutil.CopyElements(c, out, i*width, input, int(row)*width, width)
			}
			return nil
		}, nil
	}
}

// permutation uses the method of Fisher and Yates.
func permutation(c *op.Context, p philox, count int) []int64 {
	order := kernelutil.TempSlice[int64](c, count)
	for i := range order {
		c.Poll()
		order[i] = int64(i)
	}
	b, _ := batches.Get().(*batch)
	defer batches.Put(b)
	for first := 0; first < count; first += len(b.words) {
		c.Poll()
		words := b.words[:min(len(b.words), count-first)]
		p.skipped(uint64(first/4)).fill(b, blocksFor(words), 1)
		for k, word := range words {
			i := first + k
			j := i + int(uint64(word)%uint64(count-i))
			order[i], order[j] = order[j], order[i]
		}
	}
	return order
}

func multinomialShape(in *op.Inference) error {
	logits, err := in.InputOfRank(0, 2)
	in.Outputs[0].Shape = tensor.Ranked(logits.Dim(0), kernelutil.KnownCount(in.Inputs[1]))
	return err
}

// About how many nanoseconds it takes to weigh a class, and to draw a sample.
const (
	classCost  = 3
	sampleCost = 32
)

func multinomialCost(inputs []*tensor.Tensor) int {
	samples, _ := kernelutil.Int(inputs[1], "num_samples") // The kernel reports the error.
	return classCost*inputs[0].Size() + kernelutil.Product(sampleCost, tensor.Ranked(inputs[0].Shape()...).Dim(0), samples)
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
			out := c.Temp(tensor.Int64, tensor.Shape{rows, samples})
			p, err := generator(c, rows*((samples+3)/4*4)*2*reservedBlocks)
			if err != nil {
				return err
			}
			chunk := max(op.ChunkCost/(classCost*classes+sampleCost*samples), 1)
			chunks := (rows + chunk - 1) / chunk * min(samples, 1)
			group := min(max(weightsAtOnce/classes, 1), rows) // Short rows share their calls of vector routines.
			room, drawn := kernelutil.TempSlice[float64](c, min(c.Threads.Threads(), chunks)*group*classes), tensor.MustData[int64](out)
			err = c.Each(chunks, func(worker, i int) {
				for row, end := i*chunk, min((i+1)*chunk, rows); row < end; row += group {
					count := min(group, end-row)
					totals := room[worker*group*classes:][:count*classes]
					accumulate(c, totals, logits[row*classes:][:count*classes], classes)
					drawClasses(c, drawn[row*samples:][:count*samples], totals, classes, p, row*samples)
				}
			})
			kernelutil.OutputIndices(c, 0, dtype, out.Shape(), drawn)
			return err
		}, nil
	}
}

// drawClasses draws as many samples for each row of totals. They follow so many others in a generator's sequence, and each takes half a block.
func drawClasses(c *op.Context, drawn []int64, totals []float64, classes int, p philox, earlier int) {
	b, _ := batches.Get().(*batch)
	defer batches.Put(b)
	var words []uint32
	for i, samples := 0, len(drawn)/(len(totals)/classes); i < len(drawn); totals = totals[classes:] {
		for end := i + samples; i < end; i, words = i+1, words[2:] {
			if c.Poll(); len(words) == 0 {
				used := (earlier + i) % 2 * 2
				words = b.words[:min(len(b.words), used+2*(len(drawn)-i))]
				p.skipped(uint64((earlier+i)/2)).fill(b, blocksFor(words), 1)
				words = words[used:]
			}
			point, class := unitDouble(words[0], words[1])*totals[classes-1], 0
			for left := classes + 1; left > 1; left -= left / 2 {
				class += left / 2 & -oneIf(totals[class+left/2-1] <= point)
			}
			drawn[i] = int64(class)
		}
	}
}

var exponential = vector.Find("Exp", tensor.Float64)

// weightsAtOnce is how many exponentials are taken in one call.
const weightsAtOnce = 1024

// accumulate sets the running totals of the classes' weights, in each row. A logit that is not finite has none.
func accumulate[T kernelutil.Float](c *op.Context, totals []float64, logits []T, classes int) {
	for start := 0; start < len(totals); start += classes {
		subtractLargest(c, totals[start:][:classes], logits[start:][:classes])
	}
	total, class := 0.0, 0
	for weights := range slices.Chunk(totals, weightsAtOnce) {
		c.Poll()
		vector.Unary(exponential, weights, weights)
		for i, weight := range weights {
			total += weight
			weights[i] = total
			if class++; class == classes {
				total, class = 0, 0
			}
		}
	}
}

func subtractLargest[T kernelutil.Float](c *op.Context, to []float64, logits []T) {
	largest := -math.MaxFloat64
	for first := 0; first < len(to); first += weightsAtOnce {
		c.Poll()
		for i := first; i < min(first+weightsAtOnce, len(to)); i++ {
			if to[i] = float64(logits[i]); logits[i]*0 != 0 {
				to[i] = math.Inf(-1)
			} else if to[i] > largest {
				largest = to[i]
			}
		}
	}
	for piece := range slices.Chunk(to, weightsAtOnce) {
		c.Poll()
		for i := range piece {
			piece[i] -= largest
		}
	}
}
