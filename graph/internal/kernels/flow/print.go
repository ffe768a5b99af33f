package flow

import (
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// streamLevels are the levels at which TensorFlow's output streams are logged.
var streamLevels = map[string]zerolog.Level{
	"stdout": zerolog.InfoLevel, "stderr": zerolog.InfoLevel,
	"log(info)": zerolog.InfoLevel, "log(warning)": zerolog.WarnLevel, "log(error)": zerolog.ErrorLevel,
}

// logCopies is about how many times its size a message takes while it is escaped and written.
const logCopies = 8

// printer logs what one node prints.
type printer struct {
	node, stream string
	level        zerolog.Level
}

// print calls message only if the log takes it.
func (p printer) print(c *op.Context, message func() string) {
	if c.Log == nil {
		return
	}
	if event := c.Log.WithLevel(p.level); event.Enabled() {
		text := message()
		c.Reserve(len(text), logCopies)
		defer subnormal.Suspend().Restore() // The log's writer is the host's code, and may block.
		event.Str("node", p.node).Str("stream", p.stream).Msg(text)
	}
}

func printString(n *op.Node) (op.Kernel, error) {
	stream := n.Str("output_stream")
	level, known := streamLevels[stream]
	if strings.HasPrefix(stream, "file://") {
		level = zerolog.InfoLevel
	} else if !known {
		return nil, errs.Invalid("output_stream can't be %q; the choices are %s", stream, wording.Keys(streamLevels))
	}
	p := printer{n.Name, stream, level}
	end := strings.TrimSuffix(n.Str("end"), "\n") // The log ends each line itself.
	return func(c *op.Context) error {
		text, err := kernelutil.Scalar[string](c.Inputs[0], "the input")
		if err == nil {
			p.print(c, func() string { return text + end })
		}
		return err
	}, nil
}

func printTensors(n *op.Node) (op.Kernel, error) {
	p := printer{n.Name, "stderr", zerolog.InfoLevel}
	message, maxCalls, maxElements := n.Str("message"), int64(n.Int("first_n")), n.Int("summarize")
	var calls atomic.Int64
	return func(c *op.Context) error {
		if maxCalls < 0 || calls.Add(1) <= maxCalls {
			p.print(c, func() string {
				text := []byte(message)
				for _, data := range c.Inputs[1:] {
					text = appendFirst(c, text, data, maxElements)
				}
				return string(text)
			})
		}
		return forward(c)
	}, nil
}

// appendFirst appends up to limit elements of t, or all if that is negative, with brackets around each axis.
func appendFirst(c *op.Context, to []byte, t *tensor.Tensor, limit int) []byte {
	if limit < 0 || limit > t.Size() {
		limit = t.Size()
	}
	// rowsEndingAt counts the inner axes that end just before element i.
	rowsEndingAt := func(i int) (rows int) {
		for axis := t.Rank() - 1; axis > 0 && i%t.Shape()[axis:].Size() == 0; axis-- {
			rows++
		}
		return rows
	}
	to, open := append(to, '['), 0
	for i := range limit {
		c.Poll()
		if opened := rowsEndingAt(i); opened > 0 {
			to, open = append(to, strings.Repeat("[", opened)...), open+opened
		} else if i > 0 {
			to = append(to, ' ')
		}
		closed := rowsEndingAt(i + 1)
		to, open = append(kernelutil.AppendElement(c, to, t.At(i)), strings.Repeat("]", closed)...), open-closed
	}
	if limit < t.Size() {
		to = append(to, "..."...)
	}
	return append(to, strings.Repeat("]", open+1)...)
}
