// Package table holds the lookup tables, which map keys to values.
package table

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// About the nanoseconds that it takes to find a key, and to add or remove one.
const (
	keyCost    = 32
	insertCost = 128
)

// Ops returns the family's ops.
func Ops() []op.Op { return slices.Concat(creationOps(), lookupOps(), fileOps()) }

// schema is what a table's node says of it.
type schema struct {
	name       string
	key, value field
	mutable    bool     // or else filled once
	buckets    *buckets // nil unless it is a dense table
}

// field is the type and shape of one key, or of one value.
type field struct {
	dtype tensor.DType
	shape tensor.Shape
}

type table struct {
	schema
	subnormal.RWMutex
	entries *entries
	ready   bool
	loss    error // set while it stands for a lost table, and has not been filled again
}

// ReplacesLost implements [op.Replacement].
func (t *table) ReplacesLost(cause error) { t.loss = cause }

// reading returns the factory of a kernel that looks at the table in its first input.
func reading(kernel func(*op.Context, *table) error) kernelutil.Factory {
	return kernelutil.Plain(func(c *op.Context) error {
		t, err := kernelutil.ResourceIn[*table](c, c.Inputs[0])
		if err != nil {
			return err
		}
		t.RLock()
		defer t.RUnlock()
		if t.loss != nil {
			return t.loss
		}
		return kernel(c, t)
	})
}

// writing is [reading] for a kernel that changes the table. Its success ends a loss.
func writing(kernel func(*op.Context, *table) error) kernelutil.Factory {
	return kernelutil.Plain(func(c *op.Context) error {
		t, err := kernelutil.ResourceIn[*table](c, c.Inputs[0])
		if err != nil {
			return err
		}
		t.Lock()
		defer t.Unlock()
		if err = kernel(c, t); err == nil {
			t.loss = nil
		}
		return err
	})
}

func (s *schema) checkTypes(key, value tensor.DType) error {
	if key != s.key.dtype || value != s.value.dtype {
		return errs.Invalid("table %q maps %v to %v, not %v to %v", s.name, s.key.dtype, s.value.dtype, key, value)
	}
	return nil
}

// valuesShape checks some keys and the type of their values, and returns the shape that those have.
func (s *schema) valuesShape(c *op.Context, keys *tensor.Tensor, values tensor.DType) (tensor.Shape, error) {
	if err := s.checkTypes(keys.DType(), values); err != nil {
		return nil, err
	}
	batch := keys.Rank() - len(s.key.shape)
	if batch < 0 || !keys.Shape()[batch:].Equal(s.key.shape) {
		return nil, errs.Invalid("table %q has keys of shape %v, but was given keys of shape %v", s.name, s.key.shape, keys.Shape())
	}
	if s.buckets != nil {
		for i := range s.count(keys) {
			if c.Poll(); s.buckets.isMarker(keys, i) {
				return nil, errs.Invalid("key %d is the empty_key or the deleted_key of table %q", i, s.name)
			}
		}
	}
	return slices.Concat(keys.Shape()[:batch], s.value.shape), nil
}

func (s *schema) checkPairs(c *op.Context, keys, values *tensor.Tensor) error {
	shape, err := s.valuesShape(c, keys, values.DType())
	if err == nil && !values.Shape().Equal(shape) {
		err = errs.Invalid("keys of shape %v need values of shape %v in table %q, not %v", keys.Shape(), shape, s.name, values.Shape())
	}
	return err
}

// count returns how many keys a tensor holds.
func (s *schema) count(keys *tensor.Tensor) int { return keys.Size() / s.key.shape.Size() }
