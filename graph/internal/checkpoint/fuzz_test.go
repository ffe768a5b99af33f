package checkpoint

import (
	"maps"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// FuzzACheckpointIsRefusedOrReadAsListed replaces one entry, under a right checksum, or else the whole index.
func FuzzACheckpointIsRefusedOrReadAsListed(f *testing.F) {
	original := fixtures()
	for _, prefix := range []string{"whole", "sliced"} {
		f.Add(prefix == "sliced", "?", original[prefix+IndexSuffix].Data, "")
		index := must(parseIndex(original[prefix+IndexSuffix].Data, Guard{}))
		for _, key := range slices.Sorted(maps.Keys(index)) {
			f.Add(prefix == "sliced", key, index[key], "6 4 1,2:-")
		}
	}
	f.Add(true, "0", []byte("\b\x8c\x8c\x8c\x02"), "") // Its dtype is in the millions.
	f.Fuzz(func(t *testing.T, sliced bool, key string, data []byte, sliceText string) {
		files, prefix := maps.Clone(original), map[bool]string{false: "whole", true: "sliced"}[sliced]
		index := *files[prefix+IndexSuffix]
		if files[prefix+IndexSuffix] = &index; key == "?" {
			index.Data = data
		} else if entry := new(emptypb.Empty); proto.Unmarshal(data, entry) == nil {
			rewrite(files, prefix, key, new(emptypb.Empty), func(m *emptypb.Empty) { m.ProtoReflect().SetUnknown(data) })
		}
		r, err := Open(files, prefix, Guard{})
		if err != nil {
			return
		}
		defer r.Close()
		slice, _ := ParseSlice(sliceText)
		specs, _ := r.Specs()
		for name, spec := range specs {
			for _, part := range []*Slice{nil, slice} {
				if stored, err := r.Find(name, part); err == nil && stored.Shape().Size() < 1<<20 {
					expect.Equal(t, "the type of "+name, stored.DType(), spec.DType)
					if value, err := tensor.New(stored.DType(), stored.Shape()); err == nil {
						_ = stored.ReadInto(value) // It may refuse, but not panic.
					}
				}
			}
		}
	})
}
