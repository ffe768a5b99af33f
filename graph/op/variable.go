package op

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Variable is the resource behind both kinds of TensorFlow variable. Readers share
// its Value, so an update writes in place only if the Value is exclusive, and
// otherwise replaces it. Either is done with the lock held.
type Variable struct {
	subnormal.RWMutex
	Name     string
	Declared tensor.PartialShape // what a first value is checked against
	Value    *tensor.Tensor      // nil until it is assigned

	loss error
}

// ReplacesLost implements [Replacement].
func (v *Variable) ReplacesLost(cause error) { v.loss = cause }

// Read returns the value, and makes the caller an owner of it.
func (v *Variable) Read() (*tensor.Tensor, error) {
	v.RLock()
	defer v.RUnlock()
	if err := v.CheckInitialized(); err != nil {
		return nil, err
	}
	v.Value.Retain(1)
	return v.Value, nil
}

// CheckInitialized says why v has no value, if it has none. The caller holds the lock.
func (v *Variable) CheckInitialized() error {
	switch {
	case v.Value != nil:
		return nil
	case v.loss != nil:
		return v.loss
	}
	return errs.New(codes.FailedPrecondition, "variable %q is not initialized: run its initializer first", v.Name)
}

// Ref returns the tensor that stands for v on an edge of a reference type. A kernel
// that doesn't ask for a reference gets the value that v has when the kernel starts.
func (v *Variable) Ref() *tensor.Tensor {
	return tensor.Scalar(tensor.Box{Value: reference{v}}).Freeze()
}

// Referent returns the variable that a tensor on a reference edge stands for, or nil.
func Referent(t *tensor.Tensor) *Variable {
	if t.DType() != tensor.Variant || t.Size() != 1 {
		return nil
	}
	ref, _ := tensor.MustData[tensor.Box](t)[0].Value.(reference)
	return ref.variable
}

type reference struct{ variable *Variable }

// Encode gives only a name, since a reference never leaves its device.
func (reference) Encode() *tensor.Encoded { return &tensor.Encoded{Type: "reference"} }
