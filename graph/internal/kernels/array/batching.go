package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// blocking divides the axes that follow the batch into blocks, once margins are added to them.
// The elements that have one place in their blocks make up one part of a larger batch.
type blocking struct{ blocks, margins []int }

// direction is the way in which an op trades between space and batch.
type direction bool

const (
	toBatch direction = true
	toSpace direction = false
)

func (d direction) anyBlocks(c *op.Context) error {
	blocks, err := readVector(newDims(), c.Inputs[1], "block_shape")
	if err != nil {
		return err
	}
	return d.run(c, blocks, c.Inputs[2])
}

func (d direction) squareBlocks(n *op.Node) (op.Kernel, error) {
	blocks := []int{n.Int("block_size"), n.Int("block_size")}
	return func(c *op.Context) error {
		if err := checkImages(c.Inputs[0]); err != nil {
			return err
		}
		return d.run(c, blocks, c.Inputs[1])
	}, nil
}

func (d direction) run(c *op.Context, blocks []int, given *tensor.Tensor) error {
	input, what := c.Inputs[0], "crops"
	if d == toBatch {
		what = "paddings"
	}
	margins, err := readMargins(make([]int, 0, 2*usualRank), given, len(blocks), what)
	if err != nil {
		return err
	}
	b := blocking{blocks, margins}
	shape, places, err := d.resized(newDims(), input.Shape(), b)
	if err != nil {
		return err
	}
	output := c.NewOutput(0, input.DType(), shape)
	if output.Size() > input.Size() {
		zeroBytes(c, output)
	}
	if output.Size() == 0 || input.Size() == 0 {
		return nil
	}
	for place := 0; place < places && err == nil; place++ {
		if room := newAxes(); d == toBatch {
			err = b.part(room, input.Shape(), shape, place).run(c, output, input)
		} else {
			err = b.part(room, shape, input.Shape(), place).inverse().run(c, output, input)
		}
	}
	return err
}

// part returns the move from space to batch of the elements at one place in their blocks.
func (b blocking) part(room []stride, space, batch tensor.Shape, place int) move {
	m := between(room, space, batch)
	m.carry(0, cut{0, 1, space[0]}, place*space[0])
	for i := len(b.blocks) - 1; i >= 0; i-- {
		block := b.blocks[i]
		origin := place%block - b.margins[2*i] // of the first block's element, which may be in the margin
		first, end := (block-1-origin)/block, (block-1-origin+space[i+1])/block
		m.carry(i+1, cut{origin + first*block, block, end - first}, first)
		place /= block
	}
	return m
}

// resized returns the output's shape, and how many places a block has.
func (d direction) resized(room, dims []int, b blocking) (shape []int, places int, err error) {
	if len(dims) <= len(b.blocks) {
		return nil, 0, errs.Invalid("the input must have a batch axis and %d more, but has rank %d", len(b.blocks), len(dims))
	}
	places = 1
	for _, block := range b.blocks {
		if block < 1 && block != op.UnknownInt {
			return nil, 0, errs.Invalid("the sizes of a block must be positive, but one is %d", block)
		}
		if places, err = multiplySizes(places, block); err != nil {
			return nil, 0, err
		}
	}
	if room = append(room, dims...); d == toBatch {
		return room, places, b.shrink(room, places)
	}
	return room, places, b.grow(room, places)
}

// shrink changes the shape of a space to that of its batch.
func (b blocking) shrink(shape []int, places int) error {
	sides, err := padded(shape[1:1], shape[1:][:len(b.blocks)], b.margins)
	if err != nil {
		return err
	}
	for i, block := range b.blocks {
		if sides[i], err = countBlocks(sides[i], block, i+1); err != nil {
			return err
		}
	}
	shape[0], err = multiplySizes(shape[0], places)
	return err
}

// grow undoes shrink.
func (b blocking) grow(shape []int, places int) (err error) {
	if shape[0], err = countBlocks(shape[0], places, 0); err != nil {
		return err
	}
	sides := shape[1:][:len(b.blocks)]
	for i, block := range b.blocks {
		if sides[i], err = multiplySizes(sides[i], block); err != nil {
			return err
		}
	}
	_, err = cropped(sides[:0], sides, b.margins)
	return err
}

func (d direction) infer(in *op.Inference) error {
	input := in.Inputs[0].Shape
	if !input.HasRank {
		return nil
	}
	blocks, ok := entries(in.Inputs[1])
	if !ok {
		return setShape(in, tensor.OfRank(len(input.Dims)).Dims, nil)
	}
	b := blocking{blocks, unknownInts(2 * len(blocks))}
	if margins := in.Inputs[2].Value; margins != nil && margins.Size() == len(b.margins) {
		b.margins = readInts(nil, margins)
	}
	dims, _, err := d.resized(nil, input.Dims, b)
	return setShape(in, dims, err)
}

func (d direction) inferSquares(in *op.Inference) error {
	images, err := in.InputOfRank(0, 4)
	if err != nil {
		return err
	}
	block := in.Int("block_size")
	return inferWith(in, d.infer, op.Fact{Shape: images}, op.Fact{Ints: []int{block, block}}, in.Inputs[1])
}

// toBatchCost goes by the padded size. The paddings are the last input, and are for the axes after the first.
func toBatchCost(inputs []*tensor.Tensor) int {
	dims, paddings := inputs[0].Shape(), inputs[len(inputs)-1]
	axes := paddings.Size() / 2
	if axes >= len(dims) {
		return 0
	}
	margins, err := readMargins(make([]int, 0, 2*usualRank), paddings, axes, "paddings")
	if err != nil {
		return 0
	}
	sides, _ := padded(newDims(), dims[1:][:axes], margins) // The kernel reports the error.
	return kernelutil.Product(dims[0], kernelutil.Product(sides...), dims[1+axes:].Size())
}
