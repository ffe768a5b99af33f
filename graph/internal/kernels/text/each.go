package text

import (
	"cmp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"
	"golang.org/x/text/cases"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// eachOps make one value of each string.
func eachOps() []op.Op {
	return []op.Op{{
		Signature: "StringLower(input: string) -> (output: string) {encoding: string = ''}",
		Shape:     op.SameShape, Kernel: changeCase('A', cases.Lower, lowerNewer), Cost: textCostTimes(scanCost),
	}, {
		Signature: "StringUpper(input: string) -> (output: string) {encoding: string = ''}",
		Shape:     op.SameShape, Kernel: changeCase('a', cases.Upper, upperNewer), Cost: textCostTimes(scanCost),
	}, {
		Signature: "StringStrip(input: string) -> (output: string)",
		Shape:     op.SameShape, Kernel: kernelutil.Plain(each(1, func(_ *builder, text string) string { return kernelutil.TrimSpace(text) })), Cost: textCost,
	}, {
		Signature: "StringLength(input: string) -> (output: int32) {unit: BYTE|UTF8_CHAR = BYTE}",
		Shape:     op.SameShape, Kernel: measure, Cost: textCost,
	}, {
		Signature: "StringToNumber(string_tensor: string) -> (output: out_type) {out_type: type = float32}",
		Shape:     op.SameShape, Cost: textCostTimes(scanCost),
		Kernel: kernelutil.ByType("out_type", kernelutil.Factories{
			tensor.Float32: tryEach(parseFloat[float32]), tensor.Float64: tryEach(parseFloat[float64]),
			tensor.Int32: tryEach(parseNumber[int32]), tensor.Int64: tryEach(parseNumber[int64]),
			tensor.Uint32: tryEach(parseNumber[uint32]), tensor.Uint64: tryEach(parseNumber[uint64]),
		}),
	}, {
		Signature: "StringToHashBucket(string_tensor: string) -> (output: int64) {num_buckets: int >= 1}",
		Shape:     op.SameShape, Kernel: bucketBy(kernelutil.Hash64), Cost: textCost,
	}, {
		Signature: "StringToHashBucketFast(input: string) -> (output: int64) {num_buckets: int >= 1}",
		Shape:     op.SameShape, Kernel: bucketBy(fingerprint), Cost: textCost,
	}, {
		Signature: "StringToHashBucketStrong(input: string) -> (output: int64) {num_buckets: int >= 1, key: list(int)}",
		Shape:     op.SameShape, Kernel: bucketByKeyedHash, Cost: textCost,
	}}
}

// each returns the kernel that applies f, which is so many times slower than a copy, to each string of its first input.
func each[T tensor.Element](slowness int, f func(*builder, string) T) op.Kernel {
	return func(c *op.Context) error {
		texts, results := tensor.MustData[string](c.Inputs[0]), op.Output[T](c, 0, c.Inputs[0].Shape())
		return c.Parallel(len(texts), stringCost+slowness*totalLength(texts)/max(len(texts), 1), func(first, end int) {
			b := newBuilder(c)
			for i := first; i < end; i++ {
				results[i] = f(b, texts[i])
			}
		})
	}
}

// tryEach is [each] for an f that can fail. It reports the failure of the earliest string.
func tryEach[T tensor.Element](f func(*builder, string) (T, error)) kernelutil.Factory {
	return kernelutil.Plain(func(c *op.Context) error {
		texts, results := tensor.MustData[string](c.Inputs[0]), op.Output[T](c, 0, c.Inputs[0].Shape())
		var earliest struct {
			sync.Mutex
			index int
			err   error
		}
		aborted := c.Parallel(len(texts), stringCost+scanCost*totalLength(texts)/max(len(texts), 1), func(first, end int) {
			b := newBuilder(c)
			for i := first; i < end; i++ {
				var err error
				if results[i], err = f(b, texts[i]); err != nil {
					if earliest.Lock(); earliest.err == nil || i < earliest.index {
						earliest.index, earliest.err = i, err
					}
					earliest.Unlock()
					return
				}
			}
		})
		return cmp.Or(aborted, earliest.err)
	})
}

func parseNumber[T kernelutil.Real](_ *builder, text string) (T, error) {
	return kernelutil.ParseNumber[T](text)
}

// parseFloat leaves to [parseNumber] only what Go and TensorFlow may read differently, a zero that may be a flushed subnormal included.
func parseFloat[T kernelutil.Float](b *builder, text string) (T, error) {
	if f, err := strconv.ParseFloat(text, 8*int(unsafe.Sizeof(T(0)))); err == nil && (f > 0 || f < 0) && strings.IndexByte(text, '_') < 0 {
		return T(f), nil
	}
	return parseNumber[T](b, text)
}

func measure(n *op.Node) (op.Kernel, error) {
	if n.Str("unit") == "BYTE" {
		return each(0, func(_ *builder, text string) int32 { return int32(len(text)) }), nil
	}
	return each(1, func(b *builder, text string) int32 { return int32(countCharacters(b.Context, text)) }), nil
}

// countCharacters counts the bytes that start one, as TensorFlow does even in invalid UTF-8.
func countCharacters(c *op.Context, text string) (count int) {
	for first, end := range c.Chunks(len(text), 1) {
		for _, b := range bytesOf(text[first:end]) {
			if utf8.RuneStart(b) {
				count++
			}
		}
	}
	return count
}

func fingerprint(text string) uint64 { return farm.Fingerprint64(bytesOf(text)) }

func bucketBy(hash func(string) uint64) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		buckets := uint64(n.Int("num_buckets"))
		return each(1, func(_ *builder, text string) int64 { return int64(hash(text) % buckets) }), nil
	}
}

func bucketByKeyedHash(n *op.Node) (op.Kernel, error) {
	key := n.Ints("key")
	if len(key) != 2 {
		return nil, errs.Invalid("key must be two integers, but is %d", len(key))
	}
	return bucketBy(func(text string) uint64 { return siphash.Hash(uint64(key[0]), uint64(key[1]), bytesOf(text)) })(n)
}
