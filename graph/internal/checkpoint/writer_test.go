package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

func item(name, slice string, value *tensor.Tensor) Item {
	return Item{name, must(ParseSlice(slice)), value}
}

func write(files op.Files, prefix string, items ...Item) error {
	return Write(files, prefix, items, Guard{})
}

// itemsOf returns what one shard of a fixture holds, in the order in which TensorFlow wrote it.
func itemsOf(prefix string, shard int32) (items []Item) {
	r, offsets := must(Open(fixtures(), prefix, Guard{})), map[*tensor.Tensor][2]int64{}
	add := func(name, key string, slice *Slice) {
		if entry, shape, _ := r.entry(name, key); entry.GetShardId() == shard {
			value := must(tensor.New(tensor.DType(entry.GetDtype()), shape))
			if err := must(r.Find(name, slice)).ReadInto(value); err != nil {
				panic(err)
			}
			items, offsets[value] = append(items, Item{name, slice, value}), [2]int64{entry.GetOffset(), entry.GetSize()}
		}
	}
	for _, name := range r.names() {
		entry, whole, _ := r.entry(name, name)
		if len(entry.GetSlices()) == 0 {
			add(name, name, nil)
		}
		for _, extents := range entry.GetSlices() {
			slice, _ := sliceFromProto(whole, extents)
			add(name, sliceKey(name, extents), &slice)
		}
	}
	slices.SortFunc(items, func(a, b Item) int {
		x, y := offsets[a.Value], offsets[b.Value]
		return cmp.Or(cmp.Compare(x[0], y[0]), cmp.Compare(x[1], y[1]))
	})
	return items
}

func TestWritesTheBytesThatTensorFlowWrote(t *testing.T) {
	folder, dir := filestest.Folder(t)
	expect.OK(t, errors.Join(write(folder, "whole", itemsOf("whole", 0)...),
		write(folder, "first", itemsOf("sliced", 0)...), write(folder, "second", itemsOf("sliced", 1)...)))
	expect.OK(t, Merge(folder, []*Reader{must(Open(folder, "first", Guard{})), must(Open(folder, "second", Guard{}))}, "sliced", Guard{}))
	want := filestest.Contents(t, "testdata")
	delete(want, "generate.py")
	expect.Equal(t, "the files", filestest.Contents(t, dir), want)
}

func TestAnIndexOfManyBlocksReadsBack(t *testing.T) {
	folder, _ := filestest.Folder(t)
	items := []Item{item("large", "", tensor.Of(slices.Repeat([]int64{1, 2, 3}, chunkBytes/8)))}
	for i := range 300 {
		items = append(items, item(fmt.Sprint("layer/", i), "1 0,1", tensor.Of([]int32{int32(i)})))
	}
	expect.OK(t, write(folder, "new/many", items...))
	for _, it := range items {
		kerneltest.Near(t, must(read(folder, "new/many", it.Name, "")), it.Value, 0)
	}
}

func TestWriteRefusesBeforeItMakesAFile(t *testing.T) {
	folder, dir := filestest.Folder(t)
	pair := tensor.Of([]int32{1, 2})
	for words, items := range map[string][]Item{
		"saved twice":       {item("a", "", pair), item("a", "", pair)},
		`"b" is saved`:      {item("b", "4 0,2", pair), item("b", "", pair)},
		"is saved twice":    {item("a", "4 0,2", pair), item("a", "4 0,2", pair)},
		"disagree":          {item("a", "4 0,2", pair), item("a", "5 2,2", pair)},
		"has shape [3]":     {item("a", "4 0,3", pair)},
		"can't be the name": {item("", "", pair)},
	} {
		wantError(t, write(folder, "x", items...), codes.InvalidArgument, words)
	}
	wantError(t, write(folder, "x", item("a", "", tensor.Scalar(tensor.Box{}))), codes.Unimplemented, "variant")
	var aborted atomic.Bool
	aborted.Store(true)
	if err := Write(folder, "x", []Item{item("a", "", pair)}, Guard{Aborted: &aborted}); !errors.Is(err, op.ErrAborted) {
		t.Errorf("an aborted write gave %v", err)
	}
	expect.Equal(t, "the files", filestest.Names(t, dir), "")
}

func TestMergeMovesNothingIfItCannotFinish(t *testing.T) {
	folder, dir := filestest.Folder(t)
	for _, prefix := range []string{"one", "two"} {
		expect.OK(t, write(folder, prefix, item("a", "", tensor.Scalar(prefix))))
	}
	merge := func() error {
		return Merge(folder, []*Reader{must(Open(folder, "one", Guard{})), must(Open(folder, "two", Guard{}))}, "x", Guard{})
	}
	wantError(t, merge(), codes.InvalidArgument, `"a" is saved twice`)
	expect.OK(t, os.Remove(dir+"/two.data-00000-of-00001"))
	wantError(t, merge(), codes.NotFound, "two.data")
	expect.Equal(t, "the files", filestest.Names(t, dir), "one.data-00000-of-00001 one.index two.index")
}
