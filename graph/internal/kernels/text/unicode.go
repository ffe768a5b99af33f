package text

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func unicodeOps() []op.Op {
	const (
		shared   = "replacement_char: int = 65533, Tsplits: int32|int64 = int64}"
		decoding = " {input_encoding: string, errors: strict|replace|ignore = replace, replace_control_characters: bool = false, " + shared
	)
	return []op.Op{{
		Signature: "UnicodeDecode(input: string) -> (row_splits: Tsplits, char_values: int32)" + decoding,
		Shape:     kernelutil.VectorShapes, Kernel: decodeUnicode, Cost: textCostTimes(2 * scanCost),
	}, {
		Signature: "UnicodeDecodeWithOffsets(input: string) -> (row_splits: Tsplits, char_values: int32, char_to_byte_starts: int64)" + decoding,
		Shape:     kernelutil.VectorShapes, Kernel: decodeUnicode, Cost: textCostTimes(2 * scanCost),
	}, {
		Signature: `UnicodeEncode(input_values: int32, input_splits: Tsplits) -> (output: string)
			{errors: ignore|replace|strict = replace, output_encoding: 'UTF-8'|'UTF-16-BE'|'UTF-32-BE', ` + shared,
		Shape: kernelutil.VectorShapes, Kernel: encodeUnicode, Cost: kernelutil.PerElement(stringCost),
	}}
}

// errorPolicy is what to do about a character that isn't valid.
type errorPolicy struct {
	refuse, drop bool
	replacement  rune
}

func readErrorPolicy(n *op.Node) (errorPolicy, error) {
	replacement := n.Int("replacement_char")
	if replacement < 0 || replacement > unicode.MaxRune {
		return errorPolicy{}, errs.Invalid("replacement_char is %d, which is not in [0, %d]", replacement, unicode.MaxRune)
	}
	return errorPolicy{n.Str("errors") == "strict", n.Str("errors") == "ignore", rune(replacement)}, nil
}

// firstRune decodes a character. As Unicode advises, the start of one that breaks off is a single fault, however long.
func firstRune(text string) (r rune, size int, valid bool) {
	if r, size = utf8.DecodeRuneInString(text); r != utf8.RuneError || size > 1 {
		return r, size, true
	}
	for size < len(text) && !utf8.FullRuneInString(text[:size+1]) {
		size++
	}
	return r, size, false
}

func decodeUnicode(n *op.Node) (op.Kernel, error) {
	if name := n.Str("input_encoding"); !strings.EqualFold(strings.ReplaceAll(name, "-", ""), "UTF8") {
		return nil, errs.New(codes.Unimplemented, "input_encoding is %q, but only UTF-8 is supported", name)
	}
	bad, err := readErrorPolicy(n)
	noControls := n.Bool("replace_control_characters")
	return func(c *op.Context) error {
		texts := tensor.MustData[string](c.Inputs[0])
		room := totalLength(texts)
		splits, runes, starts := op.Scratch[int](c, len(texts)+1), kernelutil.TempSlice[rune](c, room)[:0], kernelutil.TempSlice[int64](c, room)[:0]
		for i, text := range texts {
			for at := 0; at < len(text); {
				c.Poll()
				r, size, valid := rune(text[at]), 1, true
				if r >= utf8.RuneSelf {
					r, size, valid = firstRune(text[at:])
				}
				if !valid && bad.refuse { // A control character is replaced even then.
					return errs.Invalid("string %d has an invalid character at byte %d", i, at)
				}
				if valid = valid && (r >= ' ' || !noControls); !valid {
					r = bad.replacement
				}
				if valid || !bad.drop {
					runes, starts = append(runes, r), append(starts, int64(at))
				}
				at += size
			}
			splits[i+1] = len(runes)
		}
		kernelutil.Copy(c, op.Output[rune](c, 1, tensor.Shape{len(runes)}), runes)
		if c.Outputs() > 2 {
			kernelutil.Copy(c, op.Output[int64](c, 2, tensor.Shape{len(starts)}), starts)
		}
		return kernelutil.IntOutput(c, 0, n.OutputTypes[0], tensor.Shape{len(splits)}, splits...)
	}, err
}

var encodings = map[string]func([]byte, rune) []byte{
	"UTF-8":     utf8.AppendRune,
	"UTF-32-BE": func(to []byte, r rune) []byte { return binary.BigEndian.AppendUint32(to, uint32(r)) },
	"UTF-16-BE": func(to []byte, r rune) []byte {
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			to, r = binary.BigEndian.AppendUint16(to, uint16(high)), low
		}
		return binary.BigEndian.AppendUint16(to, uint16(r))
	},
}

func encodeUnicode(n *op.Node) (op.Kernel, error) {
	bad, err := readErrorPolicy(n)
	encode := encodings[n.Str("output_encoding")]
	return func(c *op.Context) error {
		runes, splits := tensor.MustData[rune](c.Inputs[0]), kernelutil.WideIndices(c, c.Inputs[1])
		if c.Inputs[0].Rank() != 1 || c.Inputs[1].Rank() != 1 || len(splits) == 0 ||
			splits[0] != 0 || !slices.IsSorted(splits) || splits[len(splits)-1] != int64(len(runes)) {
			return errs.Invalid("input_splits must ascend from 0 to the length of a vector of values, but are %v for shape %v", c.Inputs[1], c.Inputs[0].Shape())
		}
		b, texts := newBuilder(c), op.Output[string](c, 0, tensor.Shape{len(splits) - 1})
		for i := range texts {
			for row := runes[splits[i]:splits[i+1]]; len(row) > 0; row = row[1:] {
				c.Poll()
				b.grow(utf8.UTFMax)
				switch r := row[0]; {
				case utf8.ValidRune(r) && !unicode.Is(unicode.Noncharacter_Code_Point, r):
					b.buffer = encode(b.buffer, r)
				case bad.refuse:
					return errs.Invalid("string %d has %d, which is not a Unicode character", i, r)
				case !bad.drop:
					b.buffer = encode(b.buffer, bad.replacement)
				case len(row) > 1 && utf16.DecodeRune(r, row[1]) != unicode.ReplacementChar: // TensorFlow goes through UTF-16.
					b.buffer, row = encode(b.buffer, utf16.DecodeRune(r, row[1])), row[1:]
				case 0 <= r && r <= unicode.MaxRune: // TensorFlow drops only what is out of range.
					b.buffer = encode(b.buffer, r)
				}
			}
			texts[i] = b.finish()
		}
		return nil
	}, err
}
