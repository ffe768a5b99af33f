package text

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// reserveStep is how many bytes of short strings share one check of the budget.
const reserveStep = 1 << 10

// builder makes strings one after another, on one thread and within the budget.
type builder struct {
	*op.Context
	buffer     []byte // the string so far
	unreserved int
	short      [64]byte
}

func newBuilder(c *op.Context) *builder {
	b := &builder{Context: c}
	b.buffer = b.short[:0]
	return b
}

// grow makes room to append so many bytes to the buffer.
func (b *builder) grow(more int) { b.buffer = kernelutil.Grow(b.Context, b.buffer, more) }

func (b *builder) write(text string) { b.buffer = kernelutil.AppendText(b.Context, b.buffer, text) }

// finish returns the string, and starts another.
func (b *builder) finish() string {
	if b.unreserved += len(b.buffer); b.unreserved >= reserveStep {
		b.Reserve(b.unreserved, 1)
		b.unreserved = 0
	}
	text := string(b.buffer)
	b.buffer = b.buffer[:0]
	return text
}
