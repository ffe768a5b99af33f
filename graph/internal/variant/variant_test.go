package variant

import (
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func checkItems(t *testing.T, l *List, want []*tensor.Tensor) {
	t.Helper()
	got := make([]*tensor.Tensor, l.Len())
	for i := range got {
		got[i] = l.At(i)
	}
	set := slices.DeleteFunc(slices.Clone(want), func(item *tensor.Tensor) bool { return item == nil })
	if !slices.Equal(got, want) || len(slices.Collect(l.SetItems())) != len(set) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestEveryVersionOfAListMatchesASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lists, references := []*List{NewList(tensor.Int32, tensor.Ranked(), nil)}, [][]*tensor.Tensor{nil}
	for step := range 1000 {
		from := max(len(lists)-1-random.IntN(3), 0)
		l, reference, i := lists[from], slices.Clone(references[from]), random.IntN(400)
		reference = append(reference, make([]*tensor.Tensor, max(i+1-len(reference), 0))...)
		if random.IntN(20) == 0 {
			l, reference = l.Resized(i), reference[:i]
		} else {
			reference[i] = tensor.Scalar(int32(step))
			l = l.With(i, reference[i])
		}
		lists, references = append(lists, l), append(references, reference)
	}
	for i, l := range lists {
		checkItems(t, l, references[i])
		decoded, err := In[*List](tensor.Scalar(tensor.Box{Value: l.Encode()}))
		if err != nil {
			t.Fatal(err)
		}
		checkItems(t, decoded, references[i])
	}
}

func TestAWriteCopiesOnlyAPath(t *testing.T) {
	item := tensor.Scalar(true)
	l := NewList(tensor.Bool, tensor.Ranked(), slices.Repeat([]*tensor.Tensor{item}, 50000))
	if allocations := testing.AllocsPerRun(10, func() { l = l.With(l.Len(), item) }); allocations > 6 {
		t.Errorf("a push took %v allocations", allocations)
	}
}

// The metadata is what TensorFlow 2.19 writes for the same values.
func TestEncodingIsTensorFlows(t *testing.T) {
	const minusOne = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
	item := tensor.Of([]float32{1, 2}, 1, 2)
	for metadata, value := range map[string]tensor.Boxed{
		"\x02\x00\x02\x01" + minusOne + "\x12\x0b\x08" + minusOne + "\x12\x02\x08\x02": NewList(
			tensor.Float32, tensor.Ranked(-1, 2), []*tensor.Tensor{nil, item, nil}),
		"\x00\x01" + minusOne + "\x18\x01": NewList(tensor.Float32, tensor.PartialShape{}, nil),
		"\x00\x01\x01\x12\x02\x08\x02":     &List{DType: tensor.Float32, Shape: tensor.Ranked(2), Limit: 1},
		"\x01":                             &Optional{Present: true, Components: []*tensor.Tensor{item}},
		"\x00":                             &Optional{},
	} {
		decoded, err := Open(tensor.Box{Value: value.Encode()})
		if err != nil || Describe(decoded) != Describe(value) {
			t.Fatalf("%q decodes to %v, %v", metadata, decoded, err)
		}
		if got, again := value.Encode().Metadata, decoded.Encode().Metadata; string(got) != metadata || string(again) != metadata {
			t.Errorf("got %q and then %q, want %q", got, again, metadata)
		}
	}
}

func TestDamagedEncodingsAreRefused(t *testing.T) {
	floats := []*tensor.Tensor{tensor.Scalar[float32](1)}
	for name, e := range map[string]*tensor.Encoded{
		"no metadata":    {Type: listType},
		"huge count":     {Type: listType, Metadata: []byte("\xff\xff\xff\xff\x7f\x01\x00")},
		"index past end": {Type: listType, Metadata: []byte{1, 2, 1, 0}, Tensors: floats},
		"index repeated": {Type: listType, Metadata: []byte{2, 0, 0, 1, 0}, Tensors: floats},
		"no limit":       {Type: listType, Metadata: []byte{0, 1}},
		"bad shape":      {Type: listType, Metadata: []byte{0, 1, 0, 0x12, 9}},
		"other dtype":    {Type: listType, Metadata: []byte{0, 3, 0}, Tensors: floats},
		"nil item":       {Type: listType, Metadata: []byte{0, 1, 0}, Tensors: []*tensor.Tensor{nil}},
		"no flag":        {Type: optionalType},
		"bad flag":       {Type: optionalType, Metadata: []byte{2}},
	} {
		if _, err := Open(tensor.Box{Value: e}); errs.Code(err) != codes.InvalidArgument {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
