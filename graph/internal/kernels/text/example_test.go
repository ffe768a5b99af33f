package text

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// record returns an Example of one feature. Records concatenate.
func record[T float32 | int64 | string](t *testing.T, key string, values ...T) string {
	t.Helper()
	f := &tfpb.Feature{}
	switch values := any(values).(type) {
	case []float32:
		f.Kind = &tfpb.Feature_FloatList{FloatList: &tfpb.FloatList{Value: values}}
	case []int64:
		f.Kind = &tfpb.Feature_Int64List{Int64List: &tfpb.Int64List{Value: values}}
	case []string:
		list := &tfpb.BytesList{}
		for _, value := range values {
			list.Value = append(list.Value, []byte(value))
		}
		f.Kind = &tfpb.Feature_BytesList{BytesList: list}
	}
	encoded, err := proto.Marshal(&tfpb.Example{Features: &tfpb.Features{Feature: map[string]*tfpb.Feature{key: f}}})
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func longs(values ...int64) *tensor.Tensor { return tensor.Of(values) }

func checkOutputs(t *testing.T, got []*tensor.Tensor, want ...*tensor.Tensor) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for i := range want {
		kerneltest.Near(t, got[i], want[i], 0)
	}
}

// everyLayout asks for sparse strings "s", fixed floats "f", and ints "i" both padded and ragged.
func everyLayout(serialized *tensor.Tensor) (op.Attrs, []*tensor.Tensor) {
	return op.With("num_sparse", 1, "sparse_types", []tensor.DType{tensor.String},
			"dense_shapes", []tensor.PartialShape{tensor.Ranked(2), tensor.Ranked(-1, 2)},
			"ragged_value_types", []tensor.DType{tensor.Int64}, "ragged_split_types", []tensor.DType{tensor.Int32}),
		[]*tensor.Tensor{serialized, words(), words("s"), words("f", "i"), words("i"), tensor.Of([]float32{8, 9}), longs(7)}
}

func TestParseExampleV2(t *testing.T) {
	d := kerneltest.New(t, Ops())
	run := func(serialized *tensor.Tensor) []*tensor.Tensor {
		attrs, inputs := everyLayout(serialized)
		return d.Run("ParseExampleV2", attrs, inputs...)
	}
	first := record(t, "s", "a", "b") + record[float32](t, "f", 0) + record[float32](t, "f", 1, 2) + record[int64](t, "i", -1, 2)
	last := record(t, "unwanted", "x") + record(t, "s", "c") + record[int64](t, "i", 3, 4, 5, 6)
	checkOutputs(t, run(words(first, "", last)),
		tensor.Of([]int64{0, 0, 0, 1, 2, 0}, 3, 2), words("a", "b", "c"), longs(3, 2),
		tensor.Of([]float32{1, 2, 8, 9, 8, 9}, 3, 2), tensor.Of([]int64{-1, 2, 7, 7, 7, 7, 7, 7, 3, 4, 5, 6}, 3, 2, 2),
		longs(-1, 2, 3, 4, 5, 6), tensor.Of([]int32{0, 2, 2, 6}))
	checkOutputs(t, run(tensor.Scalar(first)),
		tensor.Of([]int64{0, 1}, 2, 1), words("a", "b"), longs(2),
		tensor.Of([]float32{1, 2}), tensor.Of([]int64{-1, 2}, 1, 2), longs(-1, 2), tensor.Of([]int32{}))
	checkOutputs(t, run(words()),
		tensor.Of([]int64{}, 0, 2), words(), longs(0, 0),
		tensor.Of([]float32{}, 0, 2), tensor.Of([]int64{}, 0, 0, 2), longs(), tensor.Of([]int32{0}))

	attrs, inputs := everyLayout(words())
	facts := make([]op.Fact, len(inputs))
	facts[0].Shape = tensor.Ranked(5)
	outputs, err := d.Infer("ParseExampleV2", attrs, inputs, facts...)
	var shapes []tensor.PartialShape
	for _, output := range outputs {
		shapes = append(shapes, output.Shape)
	}
	if err != nil || fmt.Sprint(shapes) != "[[?,2] [?] [2] [5,2] [5,?,2] [?] [6]]" {
		t.Errorf("inferred %v, %v", shapes, err)
	}
}

func TestALaterFeatureWithNoListClearsOnlySparseAndRaggedOnesOfABatch(t *testing.T) {
	d := kerneltest.New(t, Ops())
	const noListForI = "\x0a\x07\x0a\x05\x0a\x01i\x12\x00"
	merged := record[int64](t, "i", 1, 2) + noListForI
	attrs, inputs := everyLayout(words(merged))
	checkOutputs(t, d.Run("ParseExampleV2", attrs, inputs...)[4:6], tensor.Of([]int64{1, 2}, 1, 1, 2), longs())
	attrs, inputs = everyLayout(tensor.Scalar(merged))
	checkOutputs(t, d.Run("ParseExampleV2", attrs, inputs...)[4:6], tensor.Of([]int64{1, 2}, 1, 2), longs(1, 2))
}

// denseInts asks ParseExample for the feature "a" of records.
func denseInts(shape tensor.PartialShape, fallback *tensor.Tensor, records ...string) (op.Attrs, []*tensor.Tensor) {
	return op.With("Nsparse", 0, "Ndense", 1, "sparse_types", []tensor.DType{}, "dense_shapes", []tensor.PartialShape{shape}),
		[]*tensor.Tensor{words(records...), words(), tensor.Scalar("a"), fallback}
}

func TestParseExampleKeepsTheOrderOfALongBatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const width = 4
	records := make([]string, 3*recordsPerRun+1)
	want := make([]int64, width*len(records))
	for i := range records {
		row := want[i*width:][:random.IntN(width+1)]
		for j := range row {
			row[j] = int64(random.Uint64())
		}
		records[i] = record(t, "a", row...)
	}
	attrs, inputs := denseInts(tensor.Ranked(-1), longs(0), records...)
	kerneltest.New(t, Ops()).Gives(tensor.Of(want, len(records), width), "ParseExample", attrs, inputs...)
}

func TestParseExampleReadsUnpackedLists(t *testing.T) {
	attrs, inputs := denseInts(tensor.Ranked(2), longs(), "\x0a\x0d\x0a\x0b\x0a\x01a\x12\x06\x1a\x04\x08\x05\x08\x06")
	kerneltest.New(t, Ops()).Gives(tensor.Of([]int64{5, 6}, 1, 2), "ParseExample", attrs, inputs...)
}

func TestParseExampleErrors(t *testing.T) {
	d := kerneltest.New(t, Ops())
	three := record[int64](t, "a", 1, 2, 3)
	for _, test := range []struct {
		words    string
		shape    tensor.PartialShape
		fallback *tensor.Tensor
		record   string
	}{
		{"has no default", tensor.Ranked(2), longs(), ""},
		{"3 values don't fit", tensor.Ranked(2), longs(), three},
		{"0 values don't fit", tensor.Ranked(2), longs(8, 9), record[int64](t, "a")},
		{"3 values don't fit", tensor.Ranked(-1, 2), longs(0), three},
		{"3 values don't fit", tensor.Ranked(-1, 0), longs(0), three},
		{"not a list of int64", tensor.Ranked(1), longs(), record(t, "a", "x")},
		{"not a serialized Example", tensor.Ranked(3), longs(), three[:len(three)-1]},
		{"its default has shape [2]", tensor.Ranked(1, 2), longs(8, 9), ""},
		{"one value to pad with", tensor.Ranked(-1), longs(), ""},
		{"dense_shapes[0]", tensor.Ranked(2, -1), longs(), ""},
		{"dense_shapes[0]", tensor.PartialShape{}, longs(), ""},
	} {
		attrs, inputs := denseInts(test.shape, test.fallback, test.record)
		d.Fails(codes.InvalidArgument, test.words, "ParseExample", attrs, inputs...)
	}
	for i, words := range map[int]string{0: "scalar or a vector", 1: "names must", 3: "dense_keys must hold 2"} {
		attrs, inputs := everyLayout(tensor.Scalar(""))
		inputs[i] = tensor.Of([]string{""}, 1, 1)
		d.Fails(codes.InvalidArgument, words, "ParseExampleV2", attrs, inputs...)
	}
}

func TestDamagedRecordsAreParsedOrRefused(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(3, 4))
	whole := record(t, "s", "a", "b") + record[float32](t, "f", 1, 2) + record[int64](t, "i", -1, 2)
	for range 500 {
		damaged := []byte(whole)
		damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		attrs, inputs := everyLayout(words(string(damaged)))
		if _, err := d.Try("ParseExampleV2", attrs, inputs...); err != nil {
			d.Fails(codes.InvalidArgument, "record 0", "ParseExampleV2", attrs, inputs...)
		}
	}
}
