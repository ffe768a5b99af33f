package text

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// byteOps treat strings as bytes.
func byteOps() []op.Op {
	return []op.Op{{
		Signature: "EncodeBase64(input: string) -> (output: string) {pad: bool = false}",
		Shape:     op.SameShape, Kernel: encodeBase64, Cost: textCost,
	}, {
		Signature: "DecodeBase64(input: string) -> (output: string)",
		Shape:     op.SameShape, Kernel: tryEach(decodeBase64), Cost: textCost,
	}, {
		Signature: "DecodeRaw(bytes: string) -> (output: out_type) {little_endian: bool = true}",
		Shape:     rawShape, Kernel: decodeRaw, Cost: textCost,
	}, {
		Signature: "DecodePaddedRaw(input_bytes: string, fixed_length: int32) -> (output: out_type) {little_endian: bool = true}",
		Shape:     rawShape, Kernel: decodeRaw,
		Cost: func(inputs []*tensor.Tensor) int {
			length, _ := rawLength(inputs) // The kernel reports the error.
			return inputs[0].Size() * (stringCost + max(length, 0))
		},
	}, {
		Signature: "ReadFile(filename: string) -> (contents: string)",
		Shape:     op.ScalarShape, Kernel: kernelutil.Plain(readFile), Cost: kernelutil.Blocking,
	}}
}

func encodeBase64(n *op.Node) (op.Kernel, error) {
	encoding := base64.RawURLEncoding
	if n.Bool("pad") {
		encoding = base64.URLEncoding
	}
	return each(1, func(b *builder, text string) string {
		b.grow(encoding.EncodedLen(len(text)))
		for first, end := range b.Chunks((len(text)+2)/3, scanCost) {
			b.buffer = encoding.AppendEncode(b.buffer, bytesOf(text[3*first:min(3*end, len(text))]))
		}
		return b.finish()
	}), nil
}

func decodeBase64(b *builder, text string) (_ string, err error) {
	b.grow(base64.RawURLEncoding.DecodedLen(len(text)))
	for first, end := range b.Chunks((len(text)+3)/4, scanCost) {
		piece, encoding := text[4*first:min(4*end, len(text))], base64.RawURLEncoding
		if 4*end >= len(text) && strings.HasSuffix(text, "=") {
			encoding = base64.URLEncoding
		}
		// Go skips line breaks, which TensorFlow refuses.
		if b.buffer, err = encoding.AppendDecode(b.buffer, bytesOf(piece)); err != nil || strings.Contains(piece, "\n") || strings.Contains(piece, "\r") {
			return "", errs.Invalid("the input must be one line of base64, with - and _ for + and /, but is %.100q", text)
		}
	}
	return b.finish(), nil
}

func rawShape(in *op.Inference) error {
	if input := in.Inputs[0].Shape; input.HasRank {
		in.Outputs[0].Shape = tensor.Ranked(append(slices.Clone(input.Dims), tensor.Unknown)...)
	}
	return nil
}

func decodeRaw(n *op.Node) (op.Kernel, error) {
	dtype, swap := n.Type("out_type"), !n.Bool("little_endian")
	if !dtype.IsPlain() {
		return nil, kernelutil.Unsupported("out_type", dtype)
	}
	word := dtype.Size()
	if dtype == tensor.Complex64 || dtype == tensor.Complex128 {
		word /= 2
	}
	return func(c *op.Context) error {
		length, err := rawLength(c.Inputs)
		if err != nil {
			return err
		}
		if length%dtype.Size() != 0 {
			return errs.Invalid("%d bytes are not a whole number of %v", length, dtype)
		}
		raw := c.NewOutput(0, dtype, append(slices.Clone(c.Inputs[0].Shape()), length/dtype.Size())).Bytes()
		for i, text := range tensor.MustData[string](c.Inputs[0]) {
			for first, end := range c.Chunks(length, 1) { // A chunk holds whole numbers, since their sizes are powers of two.
				piece := raw[i*length:][first:end]
				clear(piece[copy(piece, text[min(first, len(text)):]):])
				if dtype == tensor.Bool {
					for j, b := range piece {
						piece[j] = min(b, 1)
					}
				} else if swap {
					for number := range slices.Chunk(piece, word) {
						slices.Reverse(number)
					}
				}
			}
		}
		return nil
	}, nil
}

// rawLength returns how many bytes to take of each string: fixed_length, or else all.
func rawLength(inputs []*tensor.Tensor) (length int, err error) {
	if len(inputs) > 1 {
		if length, err = kernelutil.Int(inputs[1], "fixed_length"); err == nil && length <= 0 {
			err = errs.Invalid("fixed_length must be positive, but is %d", length)
		}
		return length, err
	}
	for i, text := range tensor.MustData[string](inputs[0]) {
		if i > 0 && len(text) != length {
			return 0, errs.Invalid("the strings must have one length, but string %d has %d bytes and the first has %d", i, len(text), length)
		}
		length = len(text)
	}
	return length, nil
}

func readFile(c *op.Context) (err error) {
	op.Output[string](c, 0, nil)[0], err = kernelutil.ReadFile(c, c.Inputs[0])
	return err
}
