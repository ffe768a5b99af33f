package systemtest

import (
	"runtime"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// anonymousTable returns a model whose "table" is new in each step and holds "x". "size" is that of the table fed as "handle".
func anonymousTable(t *testing.T, options ...troupe.Option) *troupe.Model {
	b := newBuilder(t)
	x := b.Placeholder("x", tensor.Int64)
	table := b.Op("AnonymousMutableHashTable").With("key_dtype", tensor.Int64).With("value_dtype", tensor.Int64)
	b.Op("Identity", table).After(b.Op("LookupTableInsertV2", table, x, x)).Named("table")
	b.Op("LookupTableSizeV2", b.Placeholder("handle", tensor.Resource)).Named("size")
	return load(t, newRuntime(t, options...), b)
}

func TestAnAnonymousResourceLivesWhileItsHandleDoes(t *testing.T) {
	for _, where := range []troupe.Option{nil, threeWorkers} {
		model := anonymousTable(t, where)
		handle := fetch(t, model, "table", troupe.Tensors{"x": tensor.Of([]int64{1, 2, 3})})
		for range 3 {
			runtime.GC()
			fetch(t, model, "table", troupe.Tensors{"x": tensor.Of([]int64{1})})
		}
		expect.Equal(t, "the size", fetch(t, model, "size", troupe.Tensors{"handle": handle}).At(0), any(int64(3)))
	}
}

func TestAnAnonymousResourceGoesWithItsLastHandle(t *testing.T) {
	model := anonymousTable(t)
	handle := tensor.MustData[tensor.Handle](fetch(t, model, "table", troupe.Tensors{"x": tensor.Of([]int64{1})}))[0]
	handle.Owner = nil // What is left only names the table.
	runtime.GC()
	_, err := model.Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"handle": tensor.Scalar(handle)}, Fetches: []string{"size"}})
	expect.Error(t, err, codes.NotFound, "does not exist")
}
