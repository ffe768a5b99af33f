package fused

import (
	"math"
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// translation turns as many of a node's first stages as it can into a product's epilogue,
// which gives the bits that their own kernels would. It serves one call at a time.
type translation struct {
	stages  []stage
	epsilon float32
	plan    gemm.Planner // the method, bound once

	steps gemm.Epilogue
	done  int // stages
}

// withEpilogue returns the kernel that runs a product and the stages after it.
func withEpilogue(product gemm.Kernel, stages []stage, epsilon float32) op.Kernel {
	translations := sync.Pool{New: func() any {
		t := &translation{stages: stages, epsilon: epsilon}
		t.plan = t.translate
		return t
	}}
	return func(c *op.Context) error {
		t := translations.Get().(*translation)
		err := product(c, t.plan)
		done := t.done
		clear(t.steps)
		t.steps, t.done = t.steps[:0], 0
		if translations.Put(t); err != nil {
			return err
		}
		return runStages(c, stages[done:])
	}
}

func (t *translation) translate(c *op.Context, output *tensor.Tensor) gemm.Epilogue {
	for t.done < len(t.stages) && t.add(c, &t.stages[t.done], output.Shape()) {
		t.done++
	}
	return t.steps
}

// add reports false for a stage that has no steps, or whose operands broadcast in some other way or are wrong.
func (t *translation) add(c *op.Context, s *stage, shape tensor.Shape) bool {
	operands, channels := c.Inputs[s.first:s.end], shape[len(shape)-1:]
	notChannels := func(operand *tensor.Tensor) bool { return !operand.Shape().Equal(channels) }
	switch s.op {
	case "BiasAdd":
		return !notChannels(operands[0]) && t.combine(gemm.Add, operands[0], shape)
	case "AddV2":
		return t.combine(gemm.Add, operands[0], shape)
	case "Mul":
		return t.combine(gemm.Scale, operands[0], shape)
	case "FusedBatchNorm":
		if len(shape) != 4 || slices.ContainsFunc(operands, notChannels) {
			return false
		}
		t.normalize(c, floats(operands[0]), floats(operands[1]), floats(operands[2]), floats(operands[3]))
	case "Relu":
		t.steps = append(t.steps, gemm.Step{Action: gemm.Rectify})
	case "Relu6":
		t.steps = append(t.steps, gemm.Step{Action: gemm.Rectify}, gemm.Step{Action: gemm.Cap, Limit: 6})
	default:
		return false
	}
	return true
}

func (t *translation) combine(action gemm.Action, operand *tensor.Tensor, shape tensor.Shape) bool {
	own, channels := operand.Shape(), shape[len(shape)-1]
	isRow := len(own) > 0 && len(own) <= len(shape) && own[len(own)-1] == channels && operand.Size() == channels
	if !isRow && !own.Equal(shape) {
		return false
	}
	t.steps = append(t.steps, gemm.Step{Action: action, Data: floats(operand), Whole: !isRow})
	return true
}

func (t *translation) normalize(c *op.Context, scales, offsets, means, variances []float32) {
	both := floats(c.Temp(tensor.Float32, tensor.Shape{2, len(means)}))
	shifts, gains := both[:len(means)], both[len(means):]
	for i, variance := range variances {
		shifts[i], gains[i] = -means[i], scales[i]/float32(math.Sqrt(float64(variance+t.epsilon)))
	}
	t.steps = append(t.steps,
		gemm.Step{Action: gemm.Add, Data: shifts}, gemm.Step{Action: gemm.Scale, Data: gains}, gemm.Step{Action: gemm.Add, Data: offsets})
}

func floats(t *tensor.Tensor) []float32 { return tensor.MustData[float32](t) }
