package table

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func creationOps() []op.Op {
	const (
		naming = "container: string = '', shared_name: string = '', use_node_name_sharing: bool = false, "
		types  = "key_dtype: type, value_dtype: type"
	)
	var ops []op.Op
	for _, kind := range []struct {
		name, inputs, attrs string
		mutable             bool
	}{
		{"HashTable", "", types, false},
		{"MutableHashTable", "", types, true},
		{"MutableHashTableOfTensors", "", types + ", value_shape: shape = []", true},
		{"MutableDenseHashTable", "empty_key: key_dtype, deleted_key: key_dtype",
			types + ", value_shape: shape = [], initial_num_buckets: int = 131072, max_load_factor: float = 0.8", true},
	} {
		arguments := "(" + kind.inputs + ") -> (table_handle: resource) {"
		ops = append(ops, op.Op{
			Signature: kind.name + "V2" + arguments + naming + kind.attrs + "} stateful transient",
			Shape:     op.ScalarShape, Kernel: create(kind.mutable, false), Cost: kernelutil.Free,
		}, op.Op{
			Signature: "Anonymous" + kind.name + arguments + kind.attrs + "} stateful",
			Shape:     op.ScalarShape, Kernel: create(kind.mutable, true), Cost: kernelutil.Free,
		})
	}
	return ops
}

func create(mutable, anonymous bool) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		declared, err := schemaOf(n, mutable)
		if err != nil {
			return nil, err
		}
		named := kernelutil.DeclaredHandle(n, "table")
		initialBuckets, maxLoad := n.Int("initial_num_buckets"), n.Float("max_load_factor")
		return func(c *op.Context) (err error) {
			h, s := named, declared
			if anonymous {
				h = c.Anonymous(h)
			}
			s.name = h.Name
			if len(c.Inputs) > 0 {
				if s.buckets, err = newBuckets(c.Inputs[0], c.Inputs[1], initialBuckets, maxLoad); err != nil {
					return err
				}
				s.key.shape = slices.Clone(c.Inputs[0].Shape())
			}
			t, err := op.Resource(c, h, func() *table { return &table{schema: s, entries: newEntries(&s), ready: mutable} })
			if err != nil {
				return err
			}
			op.Output[tensor.Handle](c, 0, nil)[0] = h
			return t.checkTypes(s.key.dtype, s.value.dtype)
		}, nil
	}
}

func schemaOf(n *op.Node, mutable bool) (schema, error) {
	s := schema{key: field{dtype: n.Type("key_dtype")}, value: field{dtype: n.Type("value_dtype")}, mutable: mutable}
	if !slices.Contains([]tensor.DType{tensor.Int32, tensor.Int64, tensor.String}, s.key.dtype) {
		return s, errs.Invalid("key_dtype must be int32, int64 or string, but is %v", s.key.dtype)
	}
	if !mutable && !s.value.dtype.IsPlain() && s.value.dtype != tensor.String {
		return s, kernelutil.Unsupported("value_dtype", s.value.dtype)
	}
	if n.Attrs["value_shape"] == nil {
		return s, nil
	}
	var known bool
	if s.value.shape, known = n.Shape("value_shape").Full(); !known || len(s.value.shape) > 1 {
		return s, errs.Invalid("value_shape must be that of a scalar or of a vector of known size, but is %v", n.Shape("value_shape"))
	}
	return s, nil
}
