package sparse

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/dgryski/go-farm"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func crossOps() []op.Op {
	const (
		inputs = "(indices: N * int64, values: sparse_types..., shapes: N * int64, dense_inputs: dense_types..."
		types  = "N: int >= 0, sparse_types: list(int64|string) >= 0, dense_types: list(int64|string) >= 0"
	)
	shape := func(in *op.Inference) error {
		return kernelutil.SetShapes(in, tensor.Ranked(tensor.Unknown, 2), tensor.OfRank(1), tensor.Ranked(2))
	}
	cost := func(inputs []*tensor.Tensor) int { return op.ChunkCost + 100*kernelutil.Linear(inputs) } // Even small inputs may have many crosses.
	return kernelutil.Versions(op.Op{Shape: shape, Kernel: sparseCross, Cost: cost},
		"SparseCross"+inputs+") -> (output_indices: int64, output_values: out_type, output_shape: int64) {"+types+
			", hashed_output: bool, num_buckets: int >= 0, hash_key: int, out_type: int64|string, internal_type: int64|string}",
		"SparseCrossV2"+inputs+", sep: string) -> (output_indices: int64, output_values: string, output_shape: int64) {"+types+"}")
}

// feature is the values, int64s or strings, that each example of a batch has for one input.
type feature struct {
	values   *tensor.Tensor
	examples int
	of       func(example int) span
}

func denseFeature(values *tensor.Tensor) (feature, error) {
	if err := kernelutil.CheckRank(values, 2, "a dense input"); err != nil {
		return feature{}, err
	}
	width := values.Shape()[1]
	return feature{values, values.Shape()[0], func(i int) span { return span{int64(i * width), int64((i + 1) * width)} }}, nil
}

func sparseFeature(c *op.Context, indices, values, shape *tensor.Tensor) (feature, error) {
	if err := checkSparse(indices, values, shape); err != nil {
		return feature{}, err
	}
	dims, coordinates := tensor.MustData[int64](shape), tensor.MustData[int64](indices)
	if len(dims) != 2 || dims[0] < 0 {
		return feature{}, errs.Invalid("a sparse input must be a matrix, but its dense shape is %v", dims)
	}
	ends, next := kernelutil.TempSlice[int64](c, int(dims[0])), 0
	for example := range ends {
		c.Poll()
		for next < values.Size() && coordinates[2*next] == int64(example) {
			next++
		}
		ends[example] = int64(next)
	}
	return feature{values, len(ends), func(i int) span {
		if i == 0 {
			return span{0, ends[0]}
		}
		return span{ends[i-1], ends[i]}
	}}, nil
}

// readFeatures reads the sparse inputs and the dense ones after them.
func readFeatures(c *op.Context, sparse, dense int) (features []feature, err error) {
	features = make([]feature, sparse+dense)
	for i := range features {
		if i < sparse {
			features[i], err = sparseFeature(c, c.Inputs[i], c.Inputs[sparse+i], c.Inputs[2*sparse+i])
		} else {
			features[i], err = denseFeature(c.Inputs[2*sparse+i])
		}
		if err != nil {
			return nil, err
		}
		if got, want := features[i].examples, features[0].examples; got != want {
			return nil, errs.Invalid("feature %d has %d examples, but the first has %d", i, got, want)
		}
	}
	return features, nil
}

func sparseCross(n *op.Node) (op.Kernel, error) {
	sparse, dense, hashed := n.Int("N"), len(n.Types("dense_types")), n.OutputTypes[1] == tensor.Int64
	if values := len(n.Types("sparse_types")); values != sparse || sparse+dense == 0 {
		return nil, errs.Invalid("a cross needs at least one input, and a values tensor for each sparse input, but has %d values tensors for %d sparse inputs", values, sparse)
	}
	key, buckets := uint64(n.Int("hash_key")), uint64(cmp.Or(n.Int("num_buckets"), math.MaxInt64))
	return func(c *op.Context) error {
		features, err := readFeatures(c, sparse, dense)
		if err != nil {
			return err
		}
		if hashed {
			return cross(c, features, func(picks []int) int64 { return int64(hashPicks(key, features, picks) % buckets) })
		}
		separator := "_X_"
		if rest := c.Inputs[3*sparse+dense:]; len(rest) > 0 {
			if separator, err = kernelutil.Scalar[string](rest[0], "sep"); err != nil {
				return err
			}
		}
		return cross(c, features, func(picks []int) string { return joinPicks(c, features, picks, separator) })
	}, nil
}

// cross outputs a sparse matrix with a row for each example, which holds
// what combine makes of every way to pick one value of each feature.
func cross[T int64 | string](c *op.Context, features []feature, combine func(picks []int) T) error {
	counts, total, longest := kernelutil.TempSlice[int64](c, features[0].examples), 0, int64(0)
	for example := range counts {
		c.Poll()
		count := 1.0
		for _, f := range features {
			own := f.of(example)
			count = min(count*float64(own.end-own.first), tensor.MaxBytes) // So many are refused below.
		}
		counts[example], total, longest = int64(count), min(total+int(count), tensor.MaxBytes), max(longest, int64(count))
	}
	indices, values := op.Output[int64](c, 0, tensor.Shape{total, 2}), op.Output[T](c, 1, tensor.Shape{total})
	copy(op.Output[int64](c, 2, tensor.Shape{2}), []int64{int64(len(counts)), longest})
	picks, at := make([]int, len(features)), 0
	for example, count := range counts {
		for column := range count {
			c.Poll()
			for i, rest := len(features)-1, column; i >= 0; i-- {
				own := features[i].of(example)
				picks[i], rest = int(own.first+rest%(own.end-own.first)), rest/(own.end-own.first)
			}
			indices[2*at], indices[2*at+1], values[at] = int64(example), column, combine(picks)
			at++
		}
	}
	return nil
}

func joinPicks(c *op.Context, features []feature, picks []int, separator string) string {
	parts, length := make([]string, len(picks)), 0
	for i, pick := range picks {
		if values := features[i].values; values.DType() == tensor.String {
			parts[i] = tensor.MustData[string](values)[pick]
		} else {
			parts[i] = strconv.FormatInt(tensor.MustData[int64](values)[pick], 10)
		}
		length += len(parts[i]) + len(separator)
	}
	c.Reserve(length, 1)
	return strings.Join(parts, separator)
}

// hashPicks folds each integer, or each string's fingerprint, into a hash with the mixing steps of MurmurHash64A.
func hashPicks(hash uint64, features []feature, picks []int) uint64 {
	const multiplier = 0xC6A4A7935BD1E995
	mix := func(x uint64) uint64 { return x ^ x>>47 }
	for i, pick := range picks {
		var word uint64
		if values := features[i].values; values.DType() == tensor.String {
			word = farm.Fingerprint64([]byte(tensor.MustData[string](values)[pick]))
		} else {
			word = uint64(tensor.MustData[int64](values)[pick])
		}
		hash = mix(mix((hash^multiplier^mix(word*multiplier)*multiplier)*multiplier) * multiplier)
	}
	return hash
}
