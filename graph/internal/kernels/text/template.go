package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// templateOps put their inputs into a fixed text.
func templateOps() []op.Op {
	return []op.Op{{
		Signature: `StringFormat(inputs: T...) -> (output: string)
			{T: list(type) >= 0, template: string = '%s', placeholder: string = '%s', summarize: int = 3}`,
		Shape: op.ScalarShape, Kernel: fillTemplate, Cost: kit.PerElement(formatCost),
	}, {
		Signature: "ShardedFilename(basename: string, shard: int32, num_shards: int32) -> (filename: string)",
		Shape:     op.ScalarShape, Kernel: kit.Plain(shardedFilename), Cost: kit.Free,
	}}
}

func shardedFilename(c *op.Context) error {
	base, err := kit.Scalar[string](c.Inputs[0], "basename")
	if err != nil {
		return err
	}
	shard, err := kit.Int(c.Inputs[1], "shard")
	if err != nil {
		return err
	}
	count, err := kit.Int(c.Inputs[2], "num_shards")
	op.Output[string](c, 0, nil)[0] = fmt.Sprintf("%s-%05d-of-%05d", base, shard, count)
	return err
}

func fillTemplate(n *op.Node) (op.Kernel, error) {
	parts, edge := strings.Split(n.Str("template"), n.Str("placeholder")), n.Int("summarize")
	if len(parts) != len(n.InputTypes)+1 {
		return nil, errs.Invalid("the template has %d placeholders for %d inputs", len(parts)-1, len(n.InputTypes))
	}
	return func(c *op.Context) error {
		text := []byte(parts[0])
		for i, input := range c.Inputs {
			text = append(appendSummary(text, input, 0, 0, edge), parts[i+1]...)
		}
		op.Output[string](c, 0, nil)[0] = string(text)
		return nil
	}, nil
}

// appendSummary writes the part of t at an offset, from an axis inwards, in nested brackets.
// Unless edge is negative, it shows only so many entries at each end of an axis.
func appendSummary(to []byte, t *tensor.Tensor, axis, offset, edge int) []byte {
	if axis == t.Rank() {
		return appendElement(to, t.At(offset))
	}
	if t.Size() == 0 {
		return append(to, "[]"...)
	}
	count, stride, gap := t.Shape()[axis], t.Shape()[axis+1:].Size(), " "
	if inner := t.Rank() - axis - 1; inner > 0 {
		gap = strings.Repeat("\n", inner) + strings.Repeat(" ", axis+1)
	}
	to = append(to, '[')
	for i := 0; i < count; i++ {
		if i > 0 {
			to = append(to, gap...)
		}
		if i == edge && count-edge > edge {
			to, i = append(to, "..."...), count-edge-1
		} else {
			to = appendSummary(to, t, axis+1, offset+i*stride, edge)
		}
	}
	return append(to, ']')
}

func appendElement(to []byte, element any) []byte {
	switch e := element.(type) {
	case string:
		return appendQuoted(to, e)
	case bool:
		if e {
			return append(to, '1')
		}
		return append(to, '0')
	case interface{ Float32() float32 }:
		return appendExactly(to, float64(e.Float32()), 32, 6, 9)
	case float32:
		return appendExactly(to, float64(e), 32, 6, 9)
	case float64:
		return appendExactly(to, e, 64, 15, 17)
	}
	return fmt.Append(to, element)
}

// appendExactly writes a float with few digits if they read back the same, and otherwise with enough.
func appendExactly(to []byte, f float64, bits, few, enough int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(to, strings.ToLower(strings.TrimPrefix(fmt.Sprint(f), "+"))...)
	}
	short := strconv.FormatFloat(f, 'g', few, 64)
	if back, _ := strconv.ParseFloat(short, bits); back == f {
		return append(to, short...)
	}
	return strconv.AppendFloat(to, f, 'g', enough, 64)
}

// appendQuoted escapes as C does, but leaves the bytes of UTF-8 alone.
func appendQuoted(to []byte, text string) []byte {
	to = append(to, '"')
	for _, b := range []byte(text) {
		if i := strings.IndexByte("\n\r\t\"'\\", b); i >= 0 {
			to = append(to, '\\', `nrt"'\`[i])
		} else if b < ' ' || b == 0x7F {
			to = fmt.Appendf(to, `\%03o`, b)
		} else {
			to = append(to, b)
		}
	}
	return append(to, '"')
}
