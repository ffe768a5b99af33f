package text

import (
	"unicode/utf8"

	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// eachOps make one value of each string.
func eachOps() []op.Op {
	return []op.Op{{
		Signature: "StringLower(input: string) -> (output: string) {encoding: string = ''}",
		Shape:     op.SameShape, Kernel: changeCase('A', cases.Lower), Cost: textCost,
	}, {
		Signature: "StringUpper(input: string) -> (output: string) {encoding: string = ''}",
		Shape:     op.SameShape, Kernel: changeCase('a', cases.Upper), Cost: textCost,
	}, {
		Signature: "StringStrip(input: string) -> (output: string)",
		Shape:     op.SameShape, Kernel: kit.Plain(each(kit.TrimSpace)), Cost: textCost,
	}, {
		Signature: "StringLength(input: string) -> (output: int32) {unit: BYTE|UTF8_CHAR = BYTE}",
		Shape:     op.SameShape, Kernel: measure, Cost: textCost,
	}, {
		Signature: "StringToNumber(string_tensor: string) -> (output: out_type) {out_type: type = float32}",
		Shape:     op.SameShape, Cost: textCost,
		Kernel: kit.ByType("out_type", kit.Factories{
			tensor.Float32: tryEach(kit.ParseNumber[float32]), tensor.Float64: tryEach(kit.ParseNumber[float64]),
			tensor.Int32: tryEach(kit.ParseNumber[int32]), tensor.Int64: tryEach(kit.ParseNumber[int64]),
			tensor.Uint32: tryEach(kit.ParseNumber[uint32]), tensor.Uint64: tryEach(kit.ParseNumber[uint64]),
		}),
	}, {
		Signature: "StringToHashBucket(string_tensor: string) -> (output: int64) {num_buckets: int >= 1}",
		Shape:     op.SameShape, Kernel: bucketBy(kit.Hash64), Cost: textCost,
	}, {
		Signature: "StringToHashBucketFast(input: string) -> (output: int64) {num_buckets: int >= 1}",
		Shape:     op.SameShape, Kernel: bucketBy(fingerprint), Cost: textCost,
	}, {
		Signature: "StringToHashBucketStrong(input: string) -> (output: int64) {num_buckets: int >= 1, key: list(int)}",
		Shape:     op.SameShape, Kernel: bucketByKeyedHash, Cost: textCost,
	}}
}

// each returns the kernel that applies f to each string of its first input.
func each[T tensor.Element](f func(string) T) op.Kernel {
	return func(c *op.Context) error {
		texts, results := tensor.MustData[string](c.Inputs[0]), op.Output[T](c, 0, c.Inputs[0].Shape())
		return c.Parallel(len(texts), stringCost+totalLength(texts)/max(len(texts), 1), func(first, end int) {
			for i := first; i < end; i++ {
				results[i] = f(texts[i])
			}
		})
	}
}

// tryEach is [each] for an f that can fail. It works in order, so as to report the first failure.
func tryEach[T tensor.Element](f func(string) (T, error)) kit.Factory {
	return kit.Plain(func(c *op.Context) (err error) {
		results := op.Output[T](c, 0, c.Inputs[0].Shape())
		for i, text := range tensor.MustData[string](c.Inputs[0]) {
			if c.Aborted.Load() {
				return op.ErrAborted
			}
			if results[i], err = f(text); err != nil {
				return err
			}
		}
		return nil
	})
}

// changeCase changes the 26 letters from first or, if the encoding is UTF-8, all that Unicode can.
func changeCase(first byte, caser func(language.Tag, ...cases.Option) cases.Caser) kit.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		switch encoding := n.Str("encoding"); encoding {
		case "":
			return each(func(text string) string { return flipLetters(text, first) }), nil
		case "utf-8":
			return each(func(text string) string { return caser(language.Und).String(text) }), nil
		default:
			return nil, errs.Invalid(`encoding must be "utf-8", or empty for ASCII, but is %q`, encoding)
		}
	}
}

func flipLetters(text string, first byte) string {
	flipped := []byte(text)
	for i, b := range flipped {
		if b-first < 26 {
			flipped[i] ^= 'a' - 'A'
		}
	}
	return string(flipped)
}

func measure(n *op.Node) (op.Kernel, error) {
	if n.Str("unit") == "BYTE" {
		return each(func(text string) int32 { return int32(len(text)) }), nil
	}
	return each(func(text string) int32 { return int32(countCharacters(text)) }), nil
}

// countCharacters counts the bytes that start one, as TensorFlow does even in invalid UTF-8.
func countCharacters(text string) (count int) {
	for i := range len(text) {
		if utf8.RuneStart(text[i]) {
			count++
		}
	}
	return count
}

func fingerprint(text string) uint64 { return farm.Fingerprint64([]byte(text)) }

func bucketBy(hash func(string) uint64) kit.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		buckets := uint64(n.Int("num_buckets"))
		return each(func(text string) int64 { return int64(hash(text) % buckets) }), nil
	}
}

func bucketByKeyedHash(n *op.Node) (op.Kernel, error) {
	key := n.Ints("key")
	if len(key) != 2 {
		return nil, errs.Invalid("key must be two integers, but is %d", len(key))
	}
	return bucketBy(func(text string) uint64 { return siphash.Hash(uint64(key[0]), uint64(key[1]), []byte(text)) })(n)
}
