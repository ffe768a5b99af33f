package kernels_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Many ops need only inputs of the right types, so they are checked without a row in largeCalls.
// One that does no more than a pass over its input at the speed of memory need not poll.
func TestEveryCostlyOpThatTakesPlainInputsStopsAtAnAbort(t *testing.T) {
	var ops op.Registry
	for _, family := range families {
		expect.OK(t, ops.Add(family...))
	}
	d, guesses, stopped := newDevice(t), newGuesses(), map[string]bool{}
	d.Aborted.Store(true)
	for _, name := range ops.Names() {
		for _, g := range guesses {
			c := g.callOf(ops.Find(name).Proto)
			if !c.isWellTyped(d) {
				continue
			}
			if cost, run := c.prepared(t, d); cost >= 8*large && cost != op.Unbounded {
				if err := run(); errors.Is(err, op.ErrAborted) {
					stopped[name] = true
				} else if err == nil {
					t.Errorf("%s ignored an abort, at cost %d with an input of %v%v", name, cost, g.data.DType(), g.data.Shape())
				}
			}
		}
	}
	for _, name := range []string{"Pow", "CumulativeLogsumexp", "Unique", "FFT", "StringLower"} {
		expect.Equal(t, "whether a guess suits "+name, stopped[name], true)
	}
}

// guess is a large input, and the value that stands for each axis or count.
type guess struct{ data, integer *tensor.Tensor }

func newGuesses() (guesses []guess) {
	for _, dims := range [][]int{{large}, {1, large}, {large, 1}, {1, side, side, 1}} {
		for _, data := range []*tensor.Tensor{ones(dims...), filled[int32](1, dims...), filled[complex64](1, dims...), filled("1", dims...)} {
			guesses = append(guesses, guess{data, scalar(-1)}, guess{data, scalar(1)}, guess{data, i32(0)})
		}
	}
	return guesses
}

func (g guess) callOf(signature *tfpb.OpDef) call {
	c := call{op: signature.GetName()}
	for i, arg := range signature.GetInputArg() {
		input := g.data
		if i > 0 && (tensor.DType(arg.GetType()) == tensor.Int32 || arg.GetTypeAttr() != "T" && strings.HasPrefix(arg.GetTypeAttr(), "T")) {
			input = g.integer
		}
		if c.inputs = append(c.inputs, input); arg.GetNumberAttr() != "" {
			c.inputs = append(c.inputs, input)
		}
	}
	return c
}

func (c call) isWellTyped(d *kerneltest.Device) bool {
	node, _, err := d.Prepare(c.op, c.attrs, c.inputs...)
	return err == nil && slices.EqualFunc(node.InputTypes, c.inputs, func(want tensor.DType, input *tensor.Tensor) bool { return input.DType() == want })
}
