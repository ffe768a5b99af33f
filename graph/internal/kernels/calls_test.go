package kernels_test

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// side is that of a large square.
const side = 512

// modelCalls are of the layers of a network, and of what comes before and after them.
func modelCalls(t *testing.T) []call {
	t.Helper()
	row, matrix, picture, one := ones(1, large), ones(side, side), ones(1, side, side, 3), tensor.Scalar[float32](1)
	window := op.With("ksize", []int{1, 8, 8, 1}, "strides", []int{1, 1, 1, 1}, "padding", "VALID")
	sliding := op.With("strides", []int{1, 1, 1, 1}, "padding", "SAME")
	diagonal := filled[float32](0, side/2, side/2)
	for i := range side / 2 {
		tensor.MustData[float32](diagonal)[i*(side/2+1)] = 1
	}
	var pngFile, jpegFile bytes.Buffer
	expect.OK(t, png.Encode(&pngFile, image.NewGray(image.Rect(0, 0, side, side))))
	expect.OK(t, jpeg.Encode(&jpegFile, image.NewGray(image.Rect(0, 0, side, side)), nil))
	return []call{
		of("Conv2D", sliding, picture, ones(3, 3, 3, 8)), of("DepthwiseConv2dNative", sliding, picture, ones(3, 3, 3, 1)),
		of("Conv2DBackpropFilter", sliding, picture, i32(3, 3, 3, 3), picture), of("MaxPool", window, picture), of("AvgPool", window, picture),

		of("ResizeBilinear", nil, picture, i32(1, large)), of("ResizeArea", nil, picture, i32(1, 1)), of("RGBToHSV", nil, picture),
		of("NonMaxSuppressionV2", nil, ones(large/4, 4), ones(large/4), scalar(16), one),
		of("DecodePng", nil, tensor.Scalar(pngFile.String())), of("DecodeJpeg", nil, tensor.Scalar(jpegFile.String())),
		of("EncodePng", nil, filled[uint8](1, 2*side, 2*side, 3)),

		of("MatMul", nil, matrix, matrix), of("MatrixSolve", nil, diagonal, diagonal), of("Einsum", op.With("equation", "ij,jk->ik"), matrix, matrix),
		of("Softmax", nil, row), of("SoftmaxCrossEntropyWithLogits", nil, row, row), of("LRN", nil, ones(1, 1, 1, large)),

		of("TopKV2", nil, row, scalar(large)), of("TopKV2", nil, row, scalar(1)), of("ArgMax", nil, row, scalar(1)),
		of("InTopKV2", nil, row, i32(0), scalar(1)), of("LowerBound", nil, row, row),

		of("FFT", nil, filled[complex64](1, 65537)), of("RFFT", nil, row, i32(large)), of("IFFT2D", nil, filled[complex64](1, side, side)),
		of("AudioSpectrogram", op.With("window_size", large, "stride", 1), ones(large, 1)), of("Mfcc", nil, ones(1, 1, large), scalar(8000)),
		of("DecodeWav", op.With("desired_samples", large), tensor.Scalar(emptyWav)),
	}
}

const emptyWav = "RIFF\x24\x00\x00\x00WAVE" +
	"fmt \x10\x00\x00\x00\x01\x00\x01\x00\x40\x1f\x00\x00\x80\x3e\x00\x00\x02\x00\x10\x00" + "data\x00\x00\x00\x00"

func fileOf(t *testing.T, contents string) *tensor.Tensor {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	expect.OK(t, os.WriteFile(path, []byte(contents), 0o600))
	return tensor.Scalar(path)
}

func stateCalls(t *testing.T, d *kerneltest.Device) []call {
	t.Helper()
	keys, types := counting[int64](large/4), op.With("key_dtype", tensor.Int64, "value_dtype", tensor.Int64)
	newTable := func(name, kind string, inputs ...*tensor.Tensor) *tensor.Tensor {
		return d.Run(kind, op.With("key_dtype", tensor.Int64, "value_dtype", tensor.Int64, "shared_name", name), inputs...)[0]
	}
	mutable, dense := newTable("mutable", "MutableHashTableV2"), newTable("dense", "MutableDenseHashTableV2", tensor.Scalar[int64](-1), tensor.Scalar[int64](-2))
	variable := d.Run("VarHandleOp", op.With("dtype", tensor.Float32, "shape", tensor.Shape{1, 16}))[0]
	d.Run("AssignVariableOp", nil, variable, ones(1, 16))
	zeros, one := filled[int32](0, large), tensor.Scalar[float32](1)
	return []call{
		of("AssignVariableOp", nil, d.Run("VarHandleOp", op.With("dtype", tensor.Float32, "shape", tensor.Shape{large}, "shared_name", "fed"))[0], ones(large)),
		of("ResourceScatterAdd", nil, variable, zeros, one), of("ResourceGather", op.With("dtype", tensor.Float32), variable, zeros),
		of("ResourceSparseApplyAdagrad", nil, variable, variable, one, ones(large, 16), zeros),

		of("LookupTableInsertV2", nil, mutable, keys, keys), of("LookupTableFindV2", nil, mutable, keys, tensor.Scalar[int64](0)),
		of("LookupTableRemoveV2", nil, mutable, counting[int64](large)), of("LookupTableImportV2", nil, mutable, keys, keys),
		of("LookupTableImportV2", nil, dense, keys, counting[int64](large/4, 1)),
		of("LookupTableExportV2", op.With("Tkeys", tensor.Int64, "Tvalues", tensor.Int64), dense),
		of("InitializeTableV2", nil, d.Run("HashTableV2", types)[0], keys, keys),
		of("InitializeTableFromTextFileV2", op.With("key_index", -1, "value_index", 0), newTable("file", "HashTableV2"), fileOf(t, strings.Repeat("1\n", large/4))),
	}
}

func textCalls(t *testing.T) []call {
	t.Helper()
	long, words, space := filled(strings.Repeat("a ", large), 1), filled("word", large), tensor.Scalar(" ")
	record, err := proto.Marshal(&tfpb.Example{Features: &tfpb.Features{Feature: map[string]*tfpb.Feature{
		"a": {Kind: &tfpb.Feature_Int64List{Int64List: &tfpb.Int64List{Value: make([]int64, large)}}},
	}}})
	expect.OK(t, err)
	grams := op.With("separator", " ", "left_pad", "<", "right_pad", ">", "pad_width", -1, "ngram_widths", []int{1000}, "preserve_short_sequences", true)
	sparseInts := op.With("Nsparse", 1, "Ndense", 0, "sparse_types", []tensor.DType{tensor.Int64}, "dense_shapes", []tensor.PartialShape{})
	return []call{
		of("RegexFullMatch", nil, long, tensor.Scalar(".*b")), of("RegexFullMatch", nil, long, tensor.Scalar(`(\b.)*`)),
		of("RegexReplace", nil, long, space, tensor.Scalar("a longer text")), of("RegexReplace", nil, long, tensor.Scalar("b"), space),
		of("StringUpper", nil, long), of("StringUpper", nil, words), of("StringUpper", op.With("encoding", "utf-8"), long),
		of("EncodeBase64", nil, long), of("DecodeBase64", nil, filled(strings.Repeat("a", large), 1)),
		of("DecodePaddedRaw", op.With("out_type", tensor.Uint8), space, scalar(large)),
		of("StringSplit", nil, long, space), of("StringSplitV2", nil, long, space), of("StringSplitV2", nil, long, tensor.Scalar("")),
		of("StringJoin", nil, filled("", 16), tensor.Scalar(strings.Repeat("a", large))), of("ReduceJoin", nil, words, scalar(0)),
		of("StringNGrams", grams, filled("word", 1), i64(0, 1)), of("AsString", op.With("width", 1<<12), filled[int32](1, side)),
		of("StringFormat", op.With("summarize", -1), long), of("Substr", op.With("unit", "UTF8_CHAR"), long, scalar(-1), scalar(1)),
		of("UnicodeDecode", op.With("input_encoding", "UTF-8"), long),
		of("UnicodeEncode", op.With("output_encoding", "UTF-32-BE"), filled[int32](1, large), i64(0, large)),
		of("ParseExample", sparseInts, filled(string(record), 1), filled("", 0), tensor.Scalar("a")),
		of("ReadFile", nil, fileOf(t, strings.Repeat("a", large))),
	}
}
