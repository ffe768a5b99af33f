package text

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// Short strings share allocations of up to sharedBytes, and longer ones than maxShared have their own.
const (
	sharedBytes = 4 << 10
	maxShared   = sharedBytes / 8
)

// builder makes strings one after another, on one thread and within the budget.
type builder struct {
	*op.Context
	buffer []byte // the string so far
	shared []byte // holds finished strings, and has room for more
	short  [64]byte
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
	text := b.copyOf(b.buffer)
	b.buffer = b.buffer[:0]
	return text
}

// copyOf returns a string with a copy of some bytes.
func (b *builder) copyOf(text []byte) string {
	switch n := len(text); {
	case n == 0:
		return ""
	case n > maxShared:
		b.Reserve(n, 1)
		return string(text)
	case n > cap(b.shared)-len(b.shared):
		b.shared = op.Scratch[byte](b.Context, min(2*cap(b.shared)+n, sharedBytes))[:0]
	}
	start := len(b.shared)
	b.shared = append(b.shared, text...)
	return unsafe.String(&b.shared[start], len(text))
}
