package text

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// templateOps put their inputs into a fixed text.
func templateOps() []op.Op {
	return []op.Op{{
		Signature: `StringFormat(inputs: T...) -> (output: string)
			{T: list(type) >= 0, template: string = '%s', placeholder: string = '%s', summarize: int = 3}`,
		Shape: op.ScalarShape, Kernel: fillTemplate,
		Cost: func(inputs []*tensor.Tensor) int {
			return formatCost*kernelutil.Linear(inputs) + scanCost*textCost(inputs)
		},
	}, {
		Signature: "ShardedFilename(basename: string, shard: int32, num_shards: int32) -> (filename: string)",
		Shape:     op.ScalarShape, Kernel: kernelutil.Plain(shardedFilename), Cost: kernelutil.Free,
	}}
}

func shardedFilename(c *op.Context) error {
	base, baseErr := kernelutil.Scalar[string](c.Inputs[0], "basename")
	shard, shardErr := kernelutil.Int(c.Inputs[1], "shard")
	count, countErr := kernelutil.Int(c.Inputs[2], "num_shards")
	op.Output[string](c, 0, nil)[0] = fmt.Sprintf("%s-%05d-of-%05d", base, shard, count)
	return cmp.Or(baseErr, shardErr, countErr)
}

func fillTemplate(n *op.Node) (op.Kernel, error) {
	parts, edge := strings.Split(n.Str("template"), n.Str("placeholder")), n.Int("summarize")
	if len(parts) != len(n.InputTypes)+1 {
		return nil, errs.Invalid("the template has %d placeholders for %d inputs", len(parts)-1, len(n.InputTypes))
	}
	return func(c *op.Context) error {
		b := newBuilder(c)
		b.write(parts[0])
		for i, input := range c.Inputs {
			b.buffer = appendSummary(c, b.buffer, input, 0, 0, edge)
			b.write(parts[i+1])
		}
		op.Output[string](c, 0, nil)[0] = b.finish()
		return nil
	}, nil
}

// appendSummary writes the part of t at an offset, from an axis inwards, in nested brackets.
// Unless edge is negative, it shows only so many entries at each end of an axis.
func appendSummary(c *op.Context, to []byte, t *tensor.Tensor, axis, offset, edge int) []byte {
	switch c.Poll(); {
	case axis == t.Rank() && t.DType() == tensor.String:
		return append(kernelutil.AppendElement(c, append(to, '"'), t.At(offset)), '"')
	case axis == t.Rank():
		return kernelutil.AppendElement(c, to, t.At(offset))
	case t.Size() == 0:
		return append(to, "[]"...)
	}
	count, stride, gap := t.Shape()[axis], t.Shape()[axis+1:].Size(), " "
	if inner := t.Rank() - axis - 1; inner > 0 {
		gap = strings.Repeat("\n", inner) + strings.Repeat(" ", axis+1)
	}
	to = append(to, '[')
	for i := 0; i < count; i++ {
		if i > 0 {
			to = kernelutil.AppendText(c, to, gap)
		}
		if i == edge && count-edge > edge {
			to, i = append(to, "..."...), count-edge-1
		} else {
			to = appendSummary(c, to, t, axis+1, offset+i*stride, edge)
		}
	}
	return append(to, ']')
}
