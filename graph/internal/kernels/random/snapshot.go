package random

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Snapshot returns the place of a seeded op in its sequence, or nil if the resource is not one.
func Snapshot(resource any) []*tensor.Tensor {
	s, ok := resource.(*stream)
	if !ok {
		return nil
	}
	return []*tensor.Tensor{tensor.Scalar(s.used.Load())}
}

// Revive makes a resource of a [Snapshot].
func Revive(_ *op.Context, _ string, parts []*tensor.Tensor) (any, error) {
	used, err := kernelutil.Scalar[uint64](parts[0], "a random op's counter")
	s := new(stream)
	s.used.Store(used)
	return s, err
}
