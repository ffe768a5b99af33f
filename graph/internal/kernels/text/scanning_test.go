package text

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestSplittingManyStringsAgreesWithGo(t *testing.T) {
	const alphabet = "abcdefgh \t,!\x01\xff|"
	d, random, texts := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2)), make([]string, 600)
	for i := range texts {
		for range random.IntN(90) {
			texts[i] += alphabet[random.IntN(1+random.IntN(len(alphabet))):][:1]
		}
	}
	for _, c := range []struct{ op, separator, delimiters string }{
		{"StringSplitV2", "", " \t"}, {"StringSplit", ",!", ",!"}, {"StringSplit", "|,", "|,"},
	} {
		var values []string
		var indices []int64
		for row, text := range texts {
			for column, token := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(c.delimiters, r) }) {
				values, indices = append(values, token), append(indices, int64(row), int64(column))
			}
		}
		got := d.Run(c.op, nil, words(texts...), tensor.Scalar(c.separator))
		checkOutputs(t, got[:2], tensor.Of(indices, len(values), 2), words(values...))
	}
}

func TestTheEarliestBadNumberIsReported(t *testing.T) {
	texts := slices.Repeat([]string{"1.5"}, 9000)
	texts[4000], texts[8000] = "0x1_0p0", "later"
	kerneltest.New(t, Ops()).Fails(codes.InvalidArgument, "0x1_0p0", "StringToNumber", nil, words(texts...))
}

func TestIntegersOfEverySizeAreParsed(t *testing.T) {
	var values []int64
	for shift := range 64 {
		values = append(values, 1<<shift, 1<<shift-1)
	}
	attrs, inputs := denseInts(tensor.Ranked(len(values)), longs(), record(t, "a", values...))
	kerneltest.New(t, Ops()).Gives(tensor.Of(values, 1, len(values)), "ParseExample", attrs, inputs...)
}

func TestAVarintMayNotRunPastItsList(t *testing.T) {
	b := newBuilder(&op.Context{Env: &op.Env{Pool: new(tensor.Pool)}})
	if got, ok := decodeInts(b, nil, protowire.BytesType, []byte{1, 0x80, 1, 0, 0, 0, 0, 0, 0, 0}[:2]); ok {
		t.Errorf("a varint that was cut short gave %v", got)
	}
}

func TestBuiltStringsKeepTheirValues(t *testing.T) {
	b := newBuilder(&op.Context{Env: &op.Env{Pool: new(tensor.Pool)}})
	var got, want []string
	for i := range 300 {
		want = append(want, strings.Repeat(strconv.Itoa(i), i))
		b.write(want[i])
		got = append(got, b.finish())
	}
	checkOutputs(t, []*tensor.Tensor{words(got...)}, words(want...))
}

func TestNGramsOfManyRowsKeepTheirOrder(t *testing.T) {
	var data, want []string
	splits := []int64{0}
	for row := range 3000 {
		for i := range row % 4 {
			if data = append(data, strconv.Itoa(len(data))); i > 0 {
				want = append(want, strings.Join(data[len(data)-2:], " "))
			}
		}
		splits = append(splits, int64(len(data)))
	}
	attrs := op.With("separator", " ", "ngram_widths", []int{2}, "left_pad", "", "right_pad", "", "pad_width", 0, "preserve_short_sequences", false)
	kerneltest.New(t, Ops()).Gives(words(want...), "StringNGrams", attrs, words(data...), longs(splits...))
}
