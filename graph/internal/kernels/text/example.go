package text

import (
	"cmp"
	"fmt"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	// recordsPerRun is the most records that one thread parses at a time.
	recordsPerRun    = 128
	minRecordsPerRun = 32
	// maxCells bounds records × features, since each pair takes memory even if it is empty.
	maxCells = 1 << 28
)

func exampleOps() []op.Op {
	return []op.Op{{
		Signature: `ParseExample(serialized: string, names: string, sparse_keys: Nsparse * string, dense_keys: Ndense * string,
				dense_defaults: Tdense...)
			-> (sparse_indices: Nsparse * int64, sparse_values: sparse_types..., sparse_shapes: Nsparse * int64, dense_values: Tdense...)
			{Nsparse: int >= 0, Ndense: int >= 0, sparse_types: list(float32|int64|string) >= 0,
				Tdense: list(float32|int64|string) >= 0, dense_shapes: list(shape) >= 0}`,
		Shape: parseExampleShape, Kernel: parseExample, Cost: exampleCost,
	}, {
		Signature: `ParseExampleV2(serialized: string, names: string, sparse_keys: string, dense_keys: string, ragged_keys: string,
				dense_defaults: Tdense...)
			-> (sparse_indices: num_sparse * int64, sparse_values: sparse_types..., sparse_shapes: num_sparse * int64,
				dense_values: Tdense..., ragged_values: ragged_value_types..., ragged_row_splits: ragged_split_types...)
			{Tdense: list(float32|int64|string) >= 0, num_sparse: int >= 0, sparse_types: list(float32|int64|string) >= 0,
				ragged_value_types: list(float32|int64|string) >= 0, ragged_split_types: list(int32|int64) >= 0,
				dense_shapes: list(shape) >= 0}`,
		Shape:  func(in *op.Inference) error { return inferFeatures(in, in.Inputs[0].Shape) },
		Kernel: parseExampleV2, Cost: exampleCost,
	}}
}

// exampleCost counts each record once more for each key.
func exampleCost(inputs []*tensor.Tensor) int {
	return scanCost*textCost(inputs[:namesInput]) + inputs[serializedInput].Size()*textCost(inputs[firstKeyInput:])
}

// The inputs that both ops start with.
const (
	serializedInput = iota
	namesInput
	firstKeyInput
)

func parseExampleShape(in *op.Inference) error {
	batch, err := in.InputOfRank(serializedInput, 1)
	if err != nil {
		return err
	}
	return inferFeatures(in, batch)
}

func inferFeatures(in *op.Inference, batch tensor.PartialShape) error {
	features, err := featuresOf(in.Node)
	for _, f := range features {
		f.infer(in.Outputs, batch)
	}
	return err
}

// parseExample takes a batch of records, and a scalar for each key.
func parseExample(n *op.Node) (op.Kernel, error) {
	features, err := featuresOf(n)
	if err != nil {
		return nil, err
	}
	if keys, defaults := n.Int("Ndense"), len(n.Types("Tdense")); keys != defaults {
		return nil, errs.Invalid("there are %d dense_keys for %d dense features", keys, defaults)
	}
	return func(c *op.Context) (err error) {
		if err := kernelutil.CheckRank(c.Inputs[serializedInput], 1, "serialized"); err != nil {
			return err
		}
		keys := make([]string, len(features))
		for i := range keys {
			if keys[i], err = kernelutil.Scalar[string](c.Inputs[firstKeyInput+i], "a key"); err != nil {
				return err
			}
		}
		return parse(c, features, keys)
	}, nil
}

// parseExampleV2 takes one record or a batch, and a vector of keys for each kind of feature.
func parseExampleV2(n *op.Node) (op.Kernel, error) {
	features, err := featuresOf(n)
	if err != nil {
		return nil, err
	}
	counts := []int{n.Int("num_sparse"), len(n.Types("Tdense")), len(n.Types("ragged_value_types"))}
	arguments := n.Def.Proto.GetInputArg()[firstKeyInput:]
	return func(c *op.Context) error {
		keys := make([]string, 0, len(features))
		for i, count := range counts {
			input := c.Inputs[firstKeyInput+i]
			if input.Size() != count {
				return errs.Invalid("%s must hold %d keys, but has shape %v", arguments[i].GetName(), count, input.Shape())
			}
			keys = append(keys, tensor.MustData[string](input)...)
		}
		return parse(c, features, keys)
	}, nil
}

// request is one call's features, with their keys.
type request struct {
	inputs   []*tensor.Tensor
	features []feature
	keys     []string
	slots    map[string]int // for each key, the first feature that has it
	slotOf   []int          // for each feature, the slot of its key
}

func parse(c *op.Context, features []feature, keys []string) error {
	r, err := newRequest(c.Inputs, features, keys)
	if err != nil {
		return err
	}
	serialized := c.Inputs[serializedInput]
	records := serialized.Size()
	runs := make([][]column, runCount(records, c.Threads.Threads()))
	first := func(run int) int { return int(int64(run) * int64(records) / int64(len(runs))) }
	failures := make([]error, len(runs))
	if err := c.Each(len(runs), func(_, i int) {
		runs[i], failures[i] = r.parseRun(c, first(i), first(i+1))
	}); err != nil {
		return err
	}
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	for i, whole := range runs[0] {
		for j, run := range runs[1:] {
			runs[j][i].precede(run[i])
		}
		if err := whole.output(c, serialized.Shape()); err != nil {
			return err
		}
	}
	return nil
}

// runCount returns how many runs to parse some records in: as many for each thread, unless they would be short. The outputs don't depend on it.
func runCount(records, threads int) int {
	rounds := (records + threads*recordsPerRun - 1) / (threads * recordsPerRun)
	return max(min(rounds*threads, records/minRecordsPerRun), 1)
}

func newRequest(inputs []*tensor.Tensor, features []feature, keys []string) (*request, error) {
	serialized, names := inputs[serializedInput], inputs[namesInput]
	switch {
	case serialized.Rank() > 1:
		return nil, errs.Invalid("serialized must be a scalar or a vector, but has shape %v", serialized.Shape())
	case names.Size() > 0 && !names.Shape().Equal(serialized.Shape()):
		return nil, errs.Invalid("names must be empty or have serialized's shape %v, but has %v", serialized.Shape(), names.Shape())
	case serialized.Size()*len(features) > maxCells:
		return nil, errs.New(codes.ResourceExhausted, "%d features of %d records are too many to parse at once", len(features), serialized.Size())
	}
	r := &request{inputs: inputs, features: features, keys: keys, slots: make(map[string]int, len(keys)), slotOf: make([]int, len(keys))}
	for i, key := range keys {
		if err := features[i].checkFallback(key, inputs); err != nil {
			return nil, err
		}
		slot, seen := r.slots[key]
		if !seen {
			slot, r.slots[key] = i, i
		}
		r.slotOf[i] = slot
	}
	return r, nil
}

// parseRun returns a column for each feature of the records first to end-1.
func (r *request) parseRun(c *op.Context, first, end int) ([]column, error) {
	const columnSize, countSize = 128, 8
	records := tensor.MustData[string](r.inputs[serializedInput])
	c.Reserve(len(r.features)*(columnSize+countSize*(end-first)), 1)
	columns, b := make([]column, len(r.features)), newBuilder(c)
	f := finder{slots: r.slots, found: make([]foundFeature, len(r.features))}
	batched := r.inputs[serializedInput].Rank() > 0
	for i := range columns {
		columns[i] = newColumn(&r.features[i], r.features[i].fallback(r.inputs), end-first)
	}
	for record := first; record < end; record++ {
		if err := f.find(c, records[record]); err != nil {
			return nil, errs.Invalid("%s: %w", r.describe(record), err)
		}
		for i, col := range columns {
			own := f.found[r.slotOf[i]]
			// TensorFlow passes over a Feature that holds no list, except for a sparse or ragged feature of a batch.
			if layout := r.features[i].layout; own.cleared && batched && (layout == sparse || layout == ragged) {
				own.feature = nil
			}
			if err := col.add(b, own.feature); err != nil {
				return nil, errs.Invalid("feature %q of %s: %w", r.keys[i], r.describe(record), err)
			}
		}
	}
	return columns, nil
}

func (r *request) describe(record int) string {
	if names := tensor.MustData[string](r.inputs[namesInput]); len(names) > 0 {
		return fmt.Sprintf("record %d (%q)", record, names[record])
	}
	return fmt.Sprintf("record %d", record)
}
