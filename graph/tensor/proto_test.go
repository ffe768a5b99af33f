package tensor

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// fromText returns the vector of this length that some fields of a TensorProto describe.
func fromText(t *testing.T, length int, fields string) (*Tensor, error) {
	t.Helper()
	p := &tfpb.TensorProto{}
	if err := prototext.Unmarshal([]byte(fields), p); err != nil {
		t.Fatal(err)
	}
	p.TensorShape = Ranked(length).Proto()
	return FromProto(p)
}

func throughTheWire(t *testing.T, original *Tensor) *Tensor {
	t.Helper()
	p := &tfpb.TensorProto{}
	if err := proto.Unmarshal(must(proto.Marshal(original.Proto())), p); err != nil {
		t.Fatal(err)
	}
	got := must(FromProto(p))
	if got.DType() != original.DType() || !got.Shape().Equal(original.Shape()) {
		t.Fatalf("%v became %v", original, got)
	}
	return got
}

func TestEveryTypeSurvivesTheWire(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, dtype := range allDTypes() {
		for _, shape := range []Shape{{}, {0}, {3, 0}, {5}, {1, 2, 1, 3, 2}} {
			original := must(New(dtype, shape))
			for i := range original.Bytes() {
				original.Bytes()[i] = byte(random.Uint32())
				if dtype == Bool {
					original.Bytes()[i] &= 1
				}
			}
			if got := throughTheWire(t, original); !bytes.Equal(got.Bytes(), original.Bytes()) {
				t.Errorf("%v became %v", original, got)
			}
		}
	}
	for _, original := range []*Tensor{
		Of([]string{"", "\xff\x00", "word"}),
		Scalar(Handle{Device: "d", Container: "c", Name: "n", Kind: "k"}),
	} {
		for got, i := throughTheWire(t, original), 0; i < got.Size(); i++ {
			if got.At(i) != original.At(i) {
				t.Errorf("%#v became %#v", original.At(i), got.At(i))
			}
		}
	}
}

func TestNestedVariantsSurviveTheWire(t *testing.T) {
	inner := Scalar(Box{&Encoded{Type: "optional", Tensors: []*Tensor{Of([]int8{-1})}}})
	boxes := MustData[Box](throughTheWire(t, Of([]Box{{}, {&Encoded{Type: "list", Metadata: []byte{7}, Tensors: []*Tensor{inner}}}})))
	list := boxes[1].Value.Encode()
	if boxes[0].Value != nil || list.Type != "list" || !reflect.DeepEqual(list.Metadata, []byte{7}) {
		t.Errorf("got %v", boxes)
	}
	printsAs(t, MustData[Box](list.Tensors[0])[0].Value.Encode().Tensors, "[int8[1] [-1]]")
}

func TestProtosShareNoMemoryWithTensors(t *testing.T) {
	original := Of([]uint8{1})
	p := original.Proto()
	decoded := must(FromProto(p))
	p.TensorContent[0] = 2
	printsAs(t, []*Tensor{original, decoded}, "[uint8[1] [1] uint8[1] [1]]")
}

func TestTheLastListedValueRepeats(t *testing.T) {
	for fields, want := range map[string]string{
		`dtype: DT_FLOAT`:                                  "float32[3] [0 0 0]",
		`dtype: DT_FLOAT float_val: [1, 2.5]`:              "float32[3] [1 2.5 2.5]",
		`dtype: DT_FLOAT float_val: [1, 2, 3, 4]`:          "float32[3] [1 2 3]",
		`dtype: DT_DOUBLE double_val: 0.1`:                 "float64[3] [0.1 0.1 0.1]",
		`dtype: DT_HALF half_val: [0, 0xbc00]`:             "float16[3] [0 -1 -1]",
		`dtype: DT_BFLOAT16 half_val: 0x4000`:              "bfloat16[3] [2 2 2]",
		`dtype: DT_BOOL bool_val: [false, true]`:           "bool[3] [false true true]",
		`dtype: DT_INT8 int_val: [1, -128]`:                "int8[3] [1 -128 -128]",
		`dtype: DT_UINT8 int_val: 255`:                     "uint8[3] [255 255 255]",
		`dtype: DT_INT16 int_val: -300`:                    "int16[3] [-300 -300 -300]",
		`dtype: DT_UINT16 int_val: [1, 65535]`:             "uint16[3] [1 65535 65535]",
		`dtype: DT_INT32 int_val: [1, -70000]`:             "int32[3] [1 -70000 -70000]",
		`dtype: DT_UINT32 uint32_val: [1, 7]`:              "uint32[3] [1 7 7]",
		`dtype: DT_INT64 int64_val: [-5000000000, 7]`:      "int64[3] [-5000000000 7 7]",
		`dtype: DT_UINT64 uint64_val: [5000000000, 7]`:     "uint64[3] [5000000000 7 7]",
		`dtype: DT_INT4 int_val: -8`:                       "int4[3] [-8 -8 -8]",
		`dtype: DT_FLOAT8_E5M2 float8_val: "\1\2"`:         "float8_e5m2[3] [1 2 2]",
		`dtype: DT_COMPLEX64 scomplex_val: [1, 2, 3, 4]`:   "complex64[3] [(1+2i) (3+4i) (3+4i)]",
		`dtype: DT_COMPLEX128 dcomplex_val: [1, 2, 3]`:     "complex128[3] [(1+2i) (1+2i) (1+2i)]",
		`dtype: DT_STRING string_val: ["a", "b"]`:          `string[3] ["a" "b" "b"]`,
		`dtype: DT_VARIANT variant_val { type_name: "l" }`: `variant[3] [<"l"> <"l"> <"l">]`,
	} {
		printsAs(t, must(fromText(t, 3, fields)), want)
		printsAs(t, must(fromText(t, 0, fields)).Size(), "0")
	}
}

func TestContentHoldsLengthsAndThenRecords(t *testing.T) {
	for fields, want := range map[string]string{
		`dtype: DT_STRING tensor_content: "\2\0hi"`:            `string[2] ["hi" ""]`,
		`dtype: DT_RESOURCE tensor_content: "\0\3\32\1v"`:      `resource[2] [<"" on ""> <"v" on "">]`,
		`dtype: DT_VARIANT tensor_content: "\3\0\n\1l"`:        `variant[2] [<"l"> <empty>]`,
		`dtype: DT_INT16 tensor_content: "\1\0\0\1" int_val:5`: "int16[2] [1 256]",
	} {
		printsAs(t, must(fromText(t, 2, fields)), want)
	}
}

func TestBadContentIsRefused(t *testing.T) {
	for fields, words := range map[string]string{
		`dtype: DT_INT16 tensor_content: "abc"`:                                                            "3 bytes don't make",
		`dtype: DT_INT16 tensor_content: "abcde"`:                                                          "5 bytes don't make",
		`dtype: DT_STRING tensor_content: "\0"`:                                                            "1 bytes don't make",
		`dtype: DT_STRING tensor_content: "\1\5ab"`:                                                        "one record for each element",
		`dtype: DT_STRING tensor_content: "\1\0ab"`:                                                        "one record for each element",
		`dtype: DT_STRING tensor_content: "\0\x80"`:                                                        "one record for each element",
		`dtype: DT_STRING tensor_content: "\1\xff\xff\xff\xff\xff\xff\xff\xff\xff\1a"`:                     "one record for each element",
		`dtype: DT_RESOURCE tensor_content: "\1\0\xff"`:                                                    "damaged",
		`dtype: DT_VARIANT variant_val { type_name: "l" tensors { dtype: DT_INT8 tensor_content: "ab" } }`: "2 bytes don't make",
	} {
		wantError(t, errorOf(fromText(t, 2, fields)), codes.InvalidArgument, words)
	}
	wantError(t, errorOf(fromText(t, Unknown, `dtype: DT_FLOAT`)), codes.InvalidArgument, "must be known")
	wantError(t, errorOf(fromText(t, 1<<30, `dtype: DT_STRING tensor_content: "\0"`)), codes.InvalidArgument, "don't make")
	wantError(t, errorOf(FromProto(nil)), codes.Unimplemented, "invalid")
}

func TestStringsThatShareTheirBytesAreCheckedAtFullSize(t *testing.T) {
	long := string(make([]byte, 64<<20))
	expect.OK(t, Of([]string{long}).CheckProto())
	expect.Error(t, Of(slices.Repeat([]string{long}, 1<<20)).CheckProto(), codes.ResourceExhausted, "memory budget")
}
