package text

import (
	"encoding/base64"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ints(values ...int32) *tensor.Tensor { return tensor.Of(values) }

func TestOpsOnEachString(t *testing.T) {
	d := kerneltest.New(t, Ops())
	inUTF8, byCharacter := op.With("encoding", "utf-8"), op.With("unit", "UTF8_CHAR")
	d.Gives(words("aÖz@["), "StringLower", nil, words("AÖZ@["))
	d.Gives(words("ÖSS"), "StringUpper", inUTF8, words("öß"))
	d.Gives(words("a b\u00a0"), "StringStrip", nil, words("\t a b\u00a0\n"))
	d.Gives(ints(4), "StringLength", nil, words("日a"))
	d.Gives(ints(2), "StringLength", byCharacter, words("日a"))
	d.Gives(words("-_8"), "EncodeBase64", nil, words("\xfb\xff"))
	d.Gives(words("a", "a"), "DecodeBase64", nil, words("YQ", "YQ=="))
	d.Fails(codes.InvalidArgument, "base64", "DecodeBase64", nil, words("a+b/"))
	d.Fails(codes.InvalidArgument, "utf-8", "StringLower", op.With("encoding", "latin1"), words())

	d.Gives(tensor.Of([]float32{12, 26, float32(math.Inf(1))}), "StringToNumber", nil, words(" 12 ", "0x1A", "1e50"))
	d.Fails(codes.InvalidArgument, "1_0", "StringToNumber", nil, words("1_0"))
	d.Fails(codes.InvalidArgument, "int32", "StringToNumber", op.With("out_type", tensor.Int32), words("2147483648"))

	d.Gives(words("本a", "bc"), "Substr", byCharacter, words("日本ab", "abcd"), tensor.Scalar[int32](-3), tensor.Scalar[int32](2))
	d.Gives(tensor.Of([]string{"a", "bc", "d", "ef"}, 2, 2), "Substr", nil, tensor.Of([]string{"abc", "def"}, 2, 1), ints(0, 1), ints(1, -1))
	d.Fails(codes.InvalidArgument, "pos 2", "Substr", nil, words("a"), ints(2), ints(1))
}

// The expected buckets are TensorFlow 2.19's.
func TestHashes(t *testing.T) {
	d := kerneltest.New(t, Ops())
	input, attrs := words("", "abc", "more than two words"), op.With("num_buckets", 1000003, "key", []int{5, -7})
	d.Gives(longs(598820, 979194, 548187), "StringToHashBucket", attrs, input)
	d.Gives(longs(377723, 152962, 123175), "StringToHashBucketFast", attrs, input)
	d.Gives(longs(843337, 578871, 120239), "StringToHashBucketStrong", attrs, input)
}

func TestRegularExpressions(t *testing.T) {
	d := kerneltest.New(t, Ops())
	d.Gives(tensor.Of([]bool{true, true, false}), "StaticRegexFullMatch", op.With("pattern", "a|ab"), words("a", "ab", "ab\n"))
	d.Fails(codes.InvalidArgument, "a)(b", "RegexFullMatch", nil, words("a"), tensor.Scalar("a)(b"))
	d.Gives(words(`<a$1\ab><a$1\ab>`), "StaticRegexReplace", op.With("pattern", "(a)b", "rewrite", `<\1$1\\\0>`), words("abab"))
	d.Gives(words("ab"), "StaticRegexReplace", op.With("pattern", "a", "rewrite", `\3`), words("ab"))

	inputs := []*tensor.Tensor{words("abab"), tensor.Scalar(""), tensor.Scalar("-")}
	_, kernel, err := d.Prepare("RegexReplace", op.With("replace_global", false), inputs...)
	if err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]string{"a": "-bab", "b": "a-ab"} { // One kernel must follow a changing pattern.
		inputs[1] = tensor.Scalar(pattern)
		outputs := make([]*tensor.Tensor, 1)
		if err := (&op.Context{Env: d.Env}).Call(kernel, inputs, outputs); err != nil {
			t.Fatal(err)
		}
		kerneltest.Near(t, outputs[0], words(want), 0)
	}
}

func TestSplits(t *testing.T) {
	d := kerneltest.New(t, Ops())
	for _, test := range []struct {
		name, separator string
		attrs           op.Attrs
		want            string
	}{
		{"StringSplit", ", ", nil, "a|b|c"},
		{"StringSplit", ",", op.With("skip_empty", false), " a||b  c"},
		{"StringSplit", "", nil, " |a|,|,|b| | |c"},
		{"StringSplitV2", "", nil, "a,,b|c"},
		{"StringSplitV2", ",,", nil, " a|b  c"},
		{"StringSplitV2", ",", op.With("maxsplit", 1), " a|,b  c"},
		{"StringSplitV2", "", op.With("maxsplit", 0), " a,,b  c"},
	} {
		got := d.Run(test.name, test.attrs, words(" a,,b  c"), tensor.Scalar(test.separator))
		kerneltest.Near(t, got[1], words(strings.Split(test.want, "|")...), 0)
	}
	sparse := d.Run("StringSplitV2", nil, words("a b", "", "c"), tensor.Scalar(""))
	kerneltest.Near(t, sparse[0], tensor.Of([]int64{0, 0, 0, 1, 2, 0}, 3, 2), 0)
	kerneltest.Near(t, sparse[2], longs(3, 2), 0)
}

func TestReduceJoin(t *testing.T) {
	d := kerneltest.New(t, Ops())
	square := tensor.Of([]string{"a", "b", "c", "d"}, 2, 2)
	d.Gives(words("a-c", "b-d"), "ReduceJoin", op.With("separator", "-"), square, ints(0))
	d.Gives(tensor.Of([]string{"ab", "cd"}, 2, 1), "ReduceJoin", op.With("keep_dims", true), square, ints(-1))
	d.Gives(tensor.Scalar("acbd"), "ReduceJoin", nil, square, ints(0, 1))
	d.Gives(words("", ""), "ReduceJoin", nil, tensor.Of([]string{}, 2, 0), ints(1))
	d.Fails(codes.OutOfRange, "axis 2", "ReduceJoin", nil, square, ints(2))
	d.Fails(codes.InvalidArgument, "twice", "ReduceJoin", nil, square, ints(1, -1))
}

func TestNGrams(t *testing.T) {
	d := kerneltest.New(t, Ops())
	grams := func(pad int, widths ...int) op.Attrs {
		return op.With("separator", "", "left_pad", "<", "right_pad", ">", "pad_width", pad, "ngram_widths", widths, "preserve_short_sequences", true)
	}
	data, splits := words("a", "b", "c"), longs(0, 1, 3)
	got := d.Run("StringNGrams", grams(-1, 1, 2), data, splits)
	kerneltest.Near(t, got[0], words("a", "<a", "a>", "b", "c", "<b", "bc", "c>"), 0)
	kerneltest.Near(t, got[1], longs(0, 3, 8), 0)
	d.Gives(words("<a>", "<bc>"), "StringNGrams", grams(1, 5), data, splits)
	d.Fails(codes.InvalidArgument, "data_splits", "StringNGrams", grams(0, 1), data, longs(0, 4))
	d.Fails(codes.InvalidArgument, "positive", "StringNGrams", grams(0, 0), data, splits)
}

func TestTemplates(t *testing.T) {
	d := kerneltest.New(t, Ops())
	d.Gives(tensor.Scalar("[[1 ... 3]\n [4 ... 6]], 0.333333343, \"a\\n\"."), "StringFormat", op.With("template", "%s, %s, %s.", "summarize", 1),
		tensor.Of([]int32{1, 2, 3, 4, 5, 6}, 2, 3), tensor.Scalar[float32](1.0/3), tensor.Scalar("a\n"))
	d.Fails(codes.InvalidArgument, "1 placeholders for 2", "StringFormat", nil, ints(1), ints(2))
	d.Gives(tensor.Scalar("part-00002-of-00010"), "ShardedFilename", nil, tensor.Scalar("part"), tensor.Scalar[int32](2), tensor.Scalar[int32](10))
}

func TestRawBytes(t *testing.T) {
	d := kerneltest.New(t, Ops())
	shorts := op.With("out_type", tensor.Int16)
	d.Gives(tensor.Of([]int16{0x201}, 1, 1), "DecodeRaw", shorts, words("\x01\x02"))
	d.Gives(tensor.Of([]int16{0x102}, 1, 1), "DecodeRaw", op.With("out_type", tensor.Int16, "little_endian", false), words("\x01\x02"))
	d.Gives(tensor.Of([]int16{1, 0x201}, 2, 1), "DecodePaddedRaw", shorts, words("\x01", "\x01\x02\x03"), tensor.Scalar[int32](2))
	d.Fails(codes.InvalidArgument, "whole number", "DecodeRaw", shorts, words("a"))
	d.Fails(codes.InvalidArgument, "one length", "DecodeRaw", shorts, words("ab", "abcd"))

	folder := t.TempDir()
	path := filepath.Join(folder, "file")
	d.Fails(codes.NotFound, "file", "ReadFile", nil, tensor.Scalar(path))
	d.Fails(codes.FailedPrecondition, "regular", "ReadFile", nil, tensor.Scalar(folder))
	if err := os.WriteFile(path, []byte("\x00a"), 0o600); err != nil {
		t.Fatal(err)
	}
	d.Gives(tensor.Scalar("\x00a"), "ReadFile", nil, tensor.Scalar(path))
}

// The expected strings are TensorFlow 2.19's.
func TestIrregularText(t *testing.T) {
	d := kerneltest.New(t, Ops())
	inUTF8, byCharacter, scalar := op.With("encoding", "utf-8"), op.With("unit", "UTF8_CHAR"), tensor.Scalar[int32]
	d.Gives(words("caf\ufffd au", "\ufffdx\ufffd\ufffd", "a"), "StringLower", inUTF8, words("caf\xe9 AU", "\xe2\x82X\x80\x80", "A\x00B"))
	d.Gives(words("\ua7cb\U00010d50"), "StringUpper", inUTF8, words("\u0264\U00010d70"))
	d.Gives(words(strings.Repeat("οδος ", 2000)), "StringLower", inUTF8, words(strings.Repeat("ΟΔΟΣ ", 2000)))
	d.Gives(words("A"+strings.Repeat("Ι\u0308\u0301", 5000)), "StringUpper", inUTF8, words("a"+strings.Repeat("\u0390", 5000)))
	d.Gives(words("caf\xe9 au"), "StaticRegexReplace", op.With("pattern", "[^a-z ]", "rewrite", ""), words("caf\xe9 au!"))
	d.Gives(tensor.Of([]bool{true, false}), "StaticRegexFullMatch", op.With("pattern", `\Qa.b`), words("a.b", "a-b"))
	d.Gives(words("\x80"), "Substr", byCharacter, words("\x80ab"), scalar(-3), scalar(1))
	d.Gives(words(""), "Substr", byCharacter, words("\x80ab"), scalar(3), scalar(1))
	d.Fails(codes.InvalidArgument, "pos -1", "Substr", byCharacter, words("ab"), scalar(-1), scalar(-1))
	d.Fails(codes.InvalidArgument, "one line", "DecodeBase64", nil, words("QU\nJD"))
	d.Gives(tensor.Of([]float64{math.NaN()}), "StringToNumber", op.With("out_type", tensor.Float64), words("nan(1)"))
	strict := op.With("input_encoding", "UTF-8", "errors", "strict", "replace_control_characters", true, "replacement_char", 63)
	kerneltest.Near(t, d.Run("UnicodeDecode", strict, words("a\x01"))[1], ints('a', '?'), 0)
	d.Gives(words("😀\ufffd"), "UnicodeEncode", op.With("output_encoding", "UTF-8", "errors", "ignore"), ints(0xD83D, 0xDE00, 0xD800), longs(0, 3))
}

func TestALongStringIsTheSameInPieces(t *testing.T) {
	d, long := kerneltest.New(t, Ops()), strings.Repeat("abcdefg", op.ChunkCost/2)
	encoded := words(base64.URLEncoding.EncodeToString([]byte(long)))
	d.Gives(encoded, "EncodeBase64", op.With("pad", true), words(long))
	d.Gives(words(long), "DecodeBase64", nil, encoded)
	d.Gives(words(strings.ToUpper(long)), "StringUpper", nil, words(long))
	d.Gives(tensor.Of([]byte(long), 1, len(long)), "DecodeRaw", op.With("out_type", tensor.Uint8), words(long))
}
