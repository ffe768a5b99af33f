package text

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestDecodingUnicode(t *testing.T) {
	d, input := kerneltest.New(t, Ops()), words("é€", "", "a\xe2\x82b")
	for errors, want := range map[string][]*tensor.Tensor{
		"replace": {tensor.Of([]int64{0, 2, 2, 5}), tensor.Of([]rune("é€a\ufffdb")), tensor.Of([]int64{0, 2, 0, 1, 3})},
		"ignore":  {tensor.Of([]int64{0, 2, 2, 4}), tensor.Of([]rune("é€ab")), tensor.Of([]int64{0, 2, 0, 3})},
	} {
		for i, got := range d.Run("UnicodeDecodeWithOffsets", op.With("input_encoding", "UTF-8", "errors", errors), input) {
			kerneltest.Near(t, got, want[i], 0)
		}
	}
	d.Fails(codes.InvalidArgument, "string 2", "UnicodeDecode", op.With("input_encoding", "utf8", "errors", "strict"), input)
	d.Fails(codes.Unimplemented, "only UTF-8", "UnicodeDecode", op.With("input_encoding", "Shift_JIS"), input)
}

func TestEncodingUnicode(t *testing.T) {
	d, runes, splits := kerneltest.New(t, Ops()), tensor.Of([]rune{'é', 0x1f601, 0xd800}), tensor.Of([]int64{0, 2, 3})
	d.Gives(words("é\U0001f601", "\ufffd"), "UnicodeEncode", op.With("output_encoding", "UTF-8"), runes, splits)
	d.Gives(words("\x00\xe9\xd8\x3d\xde\x01", "\xff\xfd"), "UnicodeEncode", op.With("output_encoding", "UTF-16-BE"), runes, splits)
	d.Gives(words("a\ufffe", ""), "UnicodeEncode", op.With("output_encoding", "UTF-8", "errors", "ignore"), tensor.Of([]rune{'a', 0xfffe, -1}), splits)
	d.Fails(codes.InvalidArgument, "not a Unicode character", "UnicodeEncode", op.With("output_encoding", "UTF-8", "errors", "strict"), runes, splits)
	d.Fails(codes.InvalidArgument, "must ascend", "UnicodeEncode", op.With("output_encoding", "UTF-8"), runes, tensor.Of([]int64{0, 4}))
}
