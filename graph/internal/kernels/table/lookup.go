package table

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func lookupOps() []op.Op {
	cost, writeCost := costPerKey(keyCost), costPerKey(insertCost)
	return []op.Op{{
		Signature: "LookupTableFindV2(table_handle: resource, keys: Tin, default_value: Tout) -> (values: Tout) stateful transient",
		Shape:     kernelutil.UnknownShape, Kernel: reading(find), Cost: cost,
	}, {
		Signature: "LookupTableSizeV2(table_handle: resource) -> (size: int64) stateful transient",
		Shape:     op.ScalarShape, Kernel: reading(size), Cost: kernelutil.Free,
	}, {
		Signature: "LookupTableExportV2(table_handle: resource) -> (keys: Tkeys, values: Tvalues) stateful transient",
		Shape:     kernelutil.UnknownShape, Kernel: export,
		Cost: func([]*tensor.Tensor) int { return op.ChunkCost }, // A guess, as a handle tells nothing.
	}, {
		Signature: "InitializeTableV2(table_handle: resource, keys: Tkey, values: Tval) -> () stateful",
		Kernel:    writing(initialize), Cost: writeCost,
	}, {
		Signature: "LookupTableImportV2(table_handle: resource, keys: Tin, values: Tout) -> () stateful",
		Kernel:    writing(replaceAll), Cost: writeCost,
	}, {
		Signature: "LookupTableInsertV2(table_handle: resource, keys: Tin, values: Tout) -> () stateful",
		Kernel:    writing(insert), Cost: writeCost,
	}, {
		Signature: "LookupTableRemoveV2(table_handle: resource, keys: Tin) -> () stateful",
		Kernel:    writing(remove), Cost: writeCost,
	}}
}

func costPerKey(nanoseconds int) kernelutil.CostFunc {
	return func(inputs []*tensor.Tensor) int { return nanoseconds*inputs[1].Size() + kernelutil.Linear(inputs[2:]) }
}

func find(c *op.Context, t *table) error {
	keys, fallback := c.Inputs[1], c.Inputs[2]
	shape, err := t.valuesShape(c, keys, fallback.DType())
	if err != nil {
		return err
	}
	e, stride := t.entries, 0
	switch {
	case !fallback.Shape().Equal(t.value.shape) && !fallback.Shape().Equal(shape):
		return errs.Invalid("default_value must have shape %v or %v, but has %v", t.value.shape, shape, fallback.Shape())
	case !t.ready:
		return errs.New(codes.FailedPrecondition, "table %q is not initialized: run its initializer first", t.name)
	case t.mutable && fallback.Shape().Equal(shape): // As in TensorFlow, other tables use only the first default.
		stride = e.values.width
	}
	values := c.NewOutput(0, t.value.dtype, shape)
	return c.Parallel(t.count(keys), keyCost+e.values.width, func(first, end int) {
		for i := first; i < end; i++ {
			if row, found := e.find(keys, i); found && row < e.count {
				e.values.get(row, values, i)
			} else {
				tensor.Copy(values, i*e.values.width, fallback, i*stride, e.values.width)
			}
		}
	})
}

func size(c *op.Context, t *table) error {
	op.Output[int64](c, 0, nil)[0] = int64(t.entries.count)
	return nil
}

func export(n *op.Node) (op.Kernel, error) {
	keyType, valueType := n.Type("Tkeys"), n.Type("Tvalues")
	return reading(func(c *op.Context, t *table) error {
		if err := t.checkTypes(keyType, valueType); err != nil {
			return err
		}
		if !t.ready {
			return errs.New(codes.Aborted, "table %q can't be exported before it is initialized", t.name)
		}
		if t.buckets != nil {
			t.buckets.export(c, t)
			return nil
		}
		e := t.entries
		keys, values := c.NewOutput(0, keyType, tensor.Shape{e.count}), c.NewOutput(1, valueType, append(tensor.Shape{e.count}, t.value.shape...))
		kernelutil.CopyElements(c, keys, 0, e.keys.rows, 0, e.count*e.keys.width)
		kernelutil.CopyElements(c, values, 0, e.values.rows, 0, e.count*e.values.width)
		return nil
	})(n)
}

func initialize(c *op.Context, t *table) error {
	if err := kernelutil.CheckRank(c.Inputs[1], 1, "keys"); err != nil {
		return err
	}
	return t.fillOnce(c, c.Inputs[1], c.Inputs[2])
}

// fillOnce initializes a table. As in TensorFlow, it may be done again with as many keys, to no effect.
func (t *table) fillOnce(c *op.Context, keys, values *tensor.Tensor) error {
	if err := t.checkPairs(c, keys, values); err != nil {
		return err
	}
	switch count := keys.Size(); {
	case t.mutable:
		return errs.Invalid("table %q is mutable, so it takes inserts and not an initializer", t.name)
	case count == 0:
		return errs.Invalid("table %q can't be initialized with no keys", t.name)
	case t.ready && count != t.entries.count:
		return errs.New(codes.FailedPrecondition, "table %q is already initialized with %d keys, not these %d", t.name, t.entries.count, count)
	case t.ready:
		return nil
	}
	e := newEntries(&t.schema)
	e.reserve(c, &t.schema, keys.Size())
	for i := range keys.Size() {
		row, isNew := e.stage(c, &t.schema, keys, i)
		if !isNew && keyString(e.values.rows, row, 1) != keyString(values, i, 1) {
			return errs.New(codes.FailedPrecondition, "table %q was given two values for key %v: %v and %v", t.name, keys.At(i), e.values.rows.At(row), values.At(i))
		}
		e.values.set(row, values, i)
	}
	e.count = e.indexed
	t.entries, t.ready, t.loss = e, true, nil
	return nil
}

func replaceAll(c *op.Context, t *table) error {
	keys, values := c.Inputs[1], c.Inputs[2]
	switch {
	case !t.mutable:
		return t.fillOnce(c, keys, values)
	case t.buckets != nil:
		return t.buckets.load(c, t, keys, values)
	}
	return t.putAll(c, newEntries(&t.schema), keys, values)
}

// insert fails on a lost table, except in an initializer.
func insert(c *op.Context, t *table) error {
	if t.loss != nil && !c.IsInitializer {
		return t.loss
	}
	if !t.mutable {
		return t.immutable()
	}
	return t.putAll(c, t.entries, c.Inputs[1], c.Inputs[2])
}

// putAll adds to some entries and makes them the table's, or changes nothing.
func (t *table) putAll(c *op.Context, e *entries, keys, values *tensor.Tensor) error {
	if err := t.checkPairs(c, keys, values); err != nil {
		return err
	}
	e.putAll(c, &t.schema, keys, values)
	t.entries = e
	return nil
}

func remove(c *op.Context, t *table) error {
	if !t.mutable {
		return t.immutable()
	}
	if t.loss != nil {
		return t.loss
	}
	keys := c.Inputs[1]
	if _, err := t.valuesShape(c, keys, t.value.dtype); err != nil {
		return err
	}
	t.entries.removeAll(c, &t.schema, keys)
	return nil
}

func (t *table) immutable() error {
	return errs.New(codes.Unimplemented, "table %q can't be changed: use a mutable table", t.name)
}
