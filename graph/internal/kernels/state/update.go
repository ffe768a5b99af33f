package state

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// assign gives v a value, which it shares with the value's other owners.
func assign(c *op.Context, v *op.Variable, value *tensor.Tensor, keepShape bool) error {
	v.Lock()
	defer v.Unlock()
	old := v.Value
	if old == nil {
		if keepShape && !v.Declared.Admits(value.Shape()) {
			return errs.Invalid("variable %q is declared with shape %v, but was given shape %v", v.Name, v.Declared, value.Shape())
		}
		v.Value = kernelutil.Keep(c, value)
		return nil
	}
	if err := checkType(v, old, value.DType()); err != nil {
		return err
	}
	if keepShape {
		if err := checkShape(v, value); err != nil {
			return err
		}
	}
	v.Value = kernelutil.Keep(c, value)
	old.Release()
	return nil
}

// assignCost is that of copying a feed. Any other value is shared.
func assignCost(inputs []*tensor.Tensor) int {
	if value := inputs[1]; value.Borrowed() {
		return value.Size()
	}
	return 0
}

func checkType(v *op.Variable, held *tensor.Tensor, dtype tensor.DType) error {
	if held.DType() != dtype {
		return errs.Invalid("variable %q holds %v, not %v", v.Name, held.DType(), dtype)
	}
	return nil
}

// checkValue checks that a variable that is locked has a value, of this type.
func checkValue(v *op.Variable, dtype tensor.DType) error {
	if err := v.CheckInitialized(); err != nil {
		return err
	}
	return checkType(v, v.Value, dtype)
}

// checkShape checks an operand against a variable that is locked.
func checkShape(v *op.Variable, operand *tensor.Tensor) error {
	if !v.Value.Shape().Equal(operand.Shape()) {
		return errs.Invalid("variable %q has shape %v, but was given shape %v", v.Name, v.Value.Shape(), operand.Shape())
	}
	return nil
}

// update calls change with the variables locked, and each one's Value of the given
// type and free to be written. An update is all or nothing, so change must check
// its operands before it writes, and must loop with [sweep].
func update(c *op.Context, dtype tensor.DType, change func() error, variables ...*op.Variable) error {
	// Updates lock in one order, so that they can't deadlock. A variable may be named twice.
	locked := append(make([]*op.Variable, 0, 4), variables...)
	slices.SortFunc(locked, byAddress)
	locked = slices.Compact(locked)
	for _, v := range locked {
		v.Lock()
	}
	defer unlock(locked)
	for _, v := range locked {
		if err := makeWritable(c, v, dtype); err != nil {
			return err
		}
	}
	return change()
}

func byAddress(a, b *op.Variable) int {
	return cmp.Compare(reflect.ValueOf(a).Pointer(), reflect.ValueOf(b).Pointer())
}

func unlock(variables []*op.Variable) {
	for _, v := range variables {
		v.Unlock()
	}
}

// makeWritable replaces a value that a reader still holds with a copy.
func makeWritable(c *op.Context, v *op.Variable, dtype tensor.DType) error {
	shared := v.Value
	if err := checkValue(v, dtype); err != nil || shared.Exclusive() {
		return err
	}
	own, err := c.Pool.Get(dtype, shared.Shape())
	if err != nil {
		return err
	}
	sweep(c, own.Size(), 1, func(first, end int) { tensor.Copy(own, first, shared, first, end-first) })
	v.Value = own
	shared.Release()
	return nil
}

// onCopies calls change, within an [update], with copies for the variables' values. Unless it succeeds, they get their own back.
func onCopies(c *op.Context, change func() error, variables []*op.Variable) error {
	if len(variables) == 0 {
		return change()
	}
	v, original, succeeded := variables[0], variables[0].Value, false
	original.Retain(1) // Now it is shared, so makeWritable copies it.
	defer func() {
		if !succeeded {
			v.Value, original = original, v.Value
		}
		original.Release()
	}()
	err := makeWritable(c, v, original.DType())
	if err == nil {
		err = onCopies(c, change, variables[1:])
	}
	succeeded = err == nil
	return err
}

// sweep is [op.Context.Parallel] for a loop that must finish even if the step is aborted.
func sweep(c *op.Context, n, cost int, body func(first, end int)) {
	chunk := max(op.ChunkCost/cost, 1)
	c.Threads.For((n+chunk-1)/chunk, func(_, i int) { body(i*chunk, min(i*chunk+chunk, n)) })
}
