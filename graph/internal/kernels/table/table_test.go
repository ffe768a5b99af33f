package table

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

var (
	wordsToLongs = op.With("key_dtype", tensor.String, "value_dtype", tensor.Int64)
	longsToLongs = op.With("key_dtype", tensor.Int64, "value_dtype", tensor.Int64, "Tkeys", tensor.Int64, "Tvalues", tensor.Int64)
	missing      = tensor.Scalar[int64](-1)
)

func words(values ...string) *tensor.Tensor { return tensor.Of(values) }
func longs(values ...int64) *tensor.Tensor  { return tensor.Of(values) }

func TestATableIsFilledOnce(t *testing.T) {
	d := kerneltest.New(t, Ops())
	h := d.Run("HashTableV2", wordsToLongs)[0]
	d.Fails(codes.FailedPrecondition, "two values", "InitializeTableV2", nil, h, words("a", "a"), longs(1, 2))
	d.Fails(codes.FailedPrecondition, "not initialized", "LookupTableFindV2", nil, h, words("a"), missing)
	d.Fails(codes.InvalidArgument, "values of shape [1]", "InitializeTableV2", nil, h, words("a"), longs(1, 2))
	d.Run("InitializeTableV2", nil, h, words("a", "b"), longs(1, 2))
	d.Run("LookupTableImportV2", nil, h, words("a", "b"), longs(1, 2))
	d.Fails(codes.FailedPrecondition, "already", "LookupTableImportV2", nil, h, words("a"), longs(1))
	d.Fails(codes.Unimplemented, "mutable", "LookupTableInsertV2", nil, h, words("c"), longs(3))
	d.Fails(codes.InvalidArgument, "maps string to int64", "LookupTableFindV2", nil, h, longs(1), missing)
	d.Fails(codes.InvalidArgument, "maps string to int64", "HashTableV2", longsToLongs)
	d.Gives(longs(2, -1, 1), "LookupTableFindV2", nil, d.Run("HashTableV2", wordsToLongs)[0], words("b", "c", "a"), missing)
	d.Gives(tensor.Scalar[int64](0), "LookupTableSizeV2", nil, d.Run("AnonymousHashTable", wordsToLongs)[0])
}

func TestMutableTablesActLikeAMap(t *testing.T) {
	d := kerneltest.New(t, Ops())
	dense := op.With("value_dtype", tensor.Int64, "initial_num_buckets", 4)
	for _, create := range []func() *tensor.Tensor{
		func() *tensor.Tensor { return d.Run("AnonymousMutableHashTable", longsToLongs)[0] },
		func() *tensor.Tensor {
			return d.Run("AnonymousMutableDenseHashTable", dense, missing, tensor.Scalar[int64](-2))[0]
		},
	} {
		h, reference, random := create(), map[int64]int64{}, rand.New(rand.NewPCG(1, 2))
		for step := range int64(200) {
			switch key := random.Int64N(20); random.IntN(6) {
			case 0:
				exported := d.Run("LookupTableExportV2", longsToLongs, h)
				h = create()
				d.Run("LookupTableImportV2", nil, h, exported[0], exported[1])
			case 1, 2:
				d.Run("LookupTableRemoveV2", nil, h, longs(key))
				delete(reference, key)
			default:
				d.Run("LookupTableInsertV2", nil, h, longs(key), longs(step+1))
				reference[key] = step + 1
			}
			keys, want := make([]int64, 20), make([]int64, 20)
			for i := range keys {
				keys[i], want[i] = int64(i), cmp.Or(reference[int64(i)], -1)
			}
			d.Gives(longs(want...), "LookupTableFindV2", nil, h, longs(keys...), missing)
			d.Gives(tensor.Scalar(int64(len(reference))), "LookupTableSizeV2", nil, h)
		}
	}
}

func TestVectorsAsValuesAndKeys(t *testing.T) {
	d := kerneltest.New(t, Ops())
	h := d.Run("MutableHashTableOfTensorsV2", op.With("key_dtype", tensor.String, "value_dtype", tensor.Int64, "value_shape", tensor.Shape{2}))[0]
	d.Run("LookupTableInsertV2", nil, h, tensor.Scalar("a"), longs(1, 2))
	d.Gives(tensor.Of([]int64{1, 2, 7, 8}, 2, 2), "LookupTableFindV2", nil, h, words("a", "b"), tensor.Of([]int64{5, 6, 7, 8}, 2, 2))
	d.Fails(codes.InvalidArgument, "default_value", "LookupTableFindV2", nil, h, words("a"), missing)

	h = d.Run("MutableDenseHashTableV2", op.With("value_dtype", tensor.Int64), words("", ""), words("", "-"))[0]
	d.Run("LookupTableInsertV2", nil, h, tensor.Of([]string{"ab", "c"}, 1, 2), longs(5))
	d.Gives(longs(-1, 5), "LookupTableFindV2", nil, h, tensor.Of([]string{"a", "bc", "ab", "c"}, 2, 2), missing)
	d.Fails(codes.InvalidArgument, "empty_key", "LookupTableFindV2", nil, h, words("", ""), missing)
}

func TestADenseTableIsExportedAsBuckets(t *testing.T) {
	d := kerneltest.New(t, Ops())
	h := d.Run("MutableDenseHashTableV2", op.With("value_dtype", tensor.Int64, "initial_num_buckets", 8), missing, tensor.Scalar[int64](-2))[0]
	d.Run("LookupTableInsertV2", nil, h, longs(3, 11, 19), longs(1, 2, 3))
	d.Gives(tensor.Of([]int64{-1, -1, -1, 3, 11, -1, 19, -1}, 8, 1), "LookupTableExportV2", longsToLongs, h)
}

func TestTextFiles(t *testing.T) {
	d := kerneltest.New(t, Ops())
	file := func(contents string) *tensor.Tensor {
		path := filepath.Join(t.TempDir(), "vocabulary")
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		return tensor.Scalar(path)
	}
	const load = "InitializeTableFromTextFileV2"
	lines := op.With("key_index", wholeLine, "value_index", lineNumber, "offset", 10, "vocab_size", 2)
	columns := op.With("key_index", 1, "value_index", 0)

	h := d.Run("AnonymousHashTable", wordsToLongs)[0]
	d.Fails(codes.NotFound, "absent", load, lines, h, tensor.Scalar(filepath.Join(t.TempDir(), "absent")))
	d.Fails(codes.InvalidArgument, "line 2 is empty", load, lines, h, file("a\n\nb"))
	d.Fails(codes.InvalidArgument, "vocab_size is 2", load, lines, h, file("a\n"))
	d.Fails(codes.InvalidArgument, "line 2 has 1 columns", load, columns, h, file("1\ta\nb"))
	d.Fails(codes.InvalidArgument, `"x" is not a number`, load, columns, h, file("x\ta"))
	d.Run(load, lines, h, file("a b\r\nc\nd\n"))
	d.Gives(longs(10, 11, -1), "LookupTableFindV2", nil, h, words("a b", "c", "d"), missing)

	h = d.Run("AnonymousHashTable", wordsToLongs)[0]
	d.Run(load, columns, h, file("7\ta\n8\tb"))
	d.Gives(longs(8, 7), "LookupTableFindV2", nil, h, words("b", "a"), missing)

	h = d.Run("AnonymousHashTable", wordsToLongs)[0]
	d.Run(load, op.With("key_index", wholeLine, "value_index", lineNumber), h, file("a\rb\r\r\nc\r\n\r"))
	d.Gives(longs(0, -1, 1), "LookupTableFindV2", nil, h, words("a\rb\r", "ab", "c"), missing)

	h = d.Run("AnonymousHashTable", op.With("key_dtype", tensor.String, "value_dtype", tensor.Int32))[0]
	d.Run(load, op.With("key_index", 0, "value_index", 1, "offset", 10), h, file("a\t5"))
	d.Gives(tensor.Of([]int32{15}), "LookupTableFindV2", nil, h, words("a"), tensor.Scalar[int32](-1))
}

func TestAChangeThatEndsEarlyLeavesTheTableAsItWas(t *testing.T) {
	d := kerneltest.New(t, Ops())
	h := d.Run("MutableHashTableV2", longsToLongs)[0]
	d.Run("LookupTableInsertV2", nil, h, longs(0, 1), longs(10, 11))
	many := make([]int64, 4096)
	for i := range many {
		many[i] = int64(i)
	}
	// Each insert is aborted at a later check of the budget than the one before.
	for allowed := 0; ; allowed++ {
		checks := 0
		d.Pool.Limit = func(_ int, allocate func()) error {
			checks++
			d.Aborted.Store(checks > allowed)
			allocate()
			return nil
		}
		_, err := d.Try("LookupTableInsertV2", nil, h, longs(many...), longs(many...))
		d.Pool.Limit = nil
		if d.Aborted.Store(false); err == nil {
			expect.Equal(t, "whether an insert was aborted half way", allowed > 8, true)
			break
		}
		d.Gives(longs(10, 11, -1), "LookupTableFindV2", nil, h, longs(0, 1, 2), missing)
		d.Gives(longs(0, 1), "LookupTableExportV2", longsToLongs, h)
	}
	d.Gives(longs(many...), "LookupTableFindV2", nil, h, longs(many...), missing)
	allButZero := longs(append(many[1:], slices.Repeat([]int64{7}, maxUnpolledRemovals)...)...)
	d.Aborted.Store(true)
	d.Fails(codes.Unknown, "aborted", "LookupTableRemoveV2", nil, h, allButZero)
	d.Aborted.Store(false)
	d.Run("LookupTableRemoveV2", nil, h, allButZero)
	d.Gives(longs(0), "LookupTableExportV2", longsToLongs, h)
}
