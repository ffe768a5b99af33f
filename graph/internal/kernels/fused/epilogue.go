package fused

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// epilogue is the stages that can be done in one pass over a float32 product,
// with its channels last. They give the bits that their own kernels would.
type epilogue []step

type step struct {
	action  action
	operand int     // among the node's inputs; a batch norm's first
	scalar  float32 // the epsilon or the slope
}

type action uint8

const (
	addBias action = iota
	add
	multiply
	normalize
	relu
	relu6
	leakyRelu
)

var actions = map[string]action{
	"BiasAdd": addBias, "AddV2": add, "Mul": multiply, "FusedBatchNorm": normalize, "Relu": relu, "Relu6": relu6, "LeakyRelu": leakyRelu,
}

// epilogueOf returns as many of the first stages as have a step.
func epilogueOf(n *op.Node, stages []stage) (e epilogue) {
	if n.Type("T") != tensor.Float32 || n.Str("data_format") == "NCHW" {
		return nil
	}
	for _, s := range stages {
		action, ok := actions[s.op]
		if !ok || action == normalize && len(e) > 0 { // There is room for one batch norm's gains.
			break
		}
		scalar := n.Float("leakyrelu_alpha")
		if action == normalize {
			scalar = n.Float("epsilon")
		}
		e = append(e, step{action, s.first, scalar})
	}
	return e
}

// fitting returns how many of the steps can be done in place. What is left has
// operands that broadcast in some other way, or are wrong.
func (e epilogue) fitting(y *tensor.Tensor, inputs []*tensor.Tensor) int {
	if y.Size() == 0 || !y.Exclusive() {
		return 0
	}
	for i, s := range e {
		if !s.fits(y.Shape(), inputs[s.operand:]) {
			return i
		}
	}
	return len(e)
}

func (s step) fits(shape tensor.Shape, operands []*tensor.Tensor) bool {
	channels := shape[len(shape)-1:]
	switch s.action {
	case addBias:
		return operands[0].Shape().Equal(channels)
	case normalize:
		return len(shape) == 4 && !slices.ContainsFunc(operands[:4], func(t *tensor.Tensor) bool { return !t.Shape().Equal(channels) })
	case add, multiply:
		own := operands[0].Shape()
		isRow := len(own) > 0 && len(own) <= len(shape) && own[len(own)-1] == channels[0] && own.Size() == channels[0]
		return isRow || own.Equal(shape)
	}
	return true
}

// blockSize is how many elements take all the steps together. They fill half of a small L1 cache.
const blockSize = 4096

func (e epilogue) apply(c *op.Context, output *tensor.Tensor) error {
	if len(e) == 0 {
		return nil
	}
	y, channels := floats(output), output.Shape()[output.Rank()-1]
	var gains []float32
	if s := e[0]; s.action == normalize {
		gains = floats(c.Temp(tensor.Float32, tensor.Shape{channels}))
		for i, variance := range floats(c.Inputs[s.operand+3]) {
			gains[i] = floats(c.Inputs[s.operand])[i] / float32(math.Sqrt(float64(variance+s.scalar)))
		}
	}
	p := pass{e, c.Inputs, y, gains, channels}
	if len(y) <= op.ChunkCost { // Spares allocating the closure.
		p.rows(0, len(y)/channels)
		return nil
	}
	return c.Parallel(len(y)/channels, channels, func(first, end int) { p.rows(first, end) })
}

func floats(t *tensor.Tensor) []float32 { return tensor.MustData[float32](t) }

// pass is one call's use of an epilogue.
type pass struct {
	steps    epilogue
	inputs   []*tensor.Tensor
	y, gains []float32
	channels int
}

func (p pass) rows(first, end int) {
	size := max(blockSize/p.channels, 1) * p.channels
	for start := first * p.channels; start < end*p.channels; start += size {
		block := p.y[start:min(start+size, end*p.channels)]
		for _, s := range p.steps {
			switch s.action {
			case addBias, add:
				addRows(block, p.operand(s.operand, start, len(block)))
			case multiply:
				multiplyRows(block, p.operand(s.operand, start, len(block)))
			case normalize:
				normalizeRows(block, floats(p.inputs[s.operand+2]), p.gains, floats(p.inputs[s.operand+1]))
			case relu:
				rectify(block)
			case relu6:
				rectifyToSix(block)
			case leakyRelu:
				leak(block, s.scalar)
			}
		}
	}
}

// operand returns what repeats along a block: a row, or the block's own part of a whole tensor.
func (p pass) operand(input, start, size int) []float32 {
	x := floats(p.inputs[input])
	if len(x) == p.channels {
		return x
	}
	return x[start : start+size]
}
