package op

import (
	"maps"
	"strconv"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// StepContainer is the container of resources that end with their step.
const StepContainer = "__step"

// RandomContainer is the container of the counters of random ops.
const RandomContainer = "__random"

// Resources is a table of variables and other state. It is safe for concurrent
// use, and the zero value is empty. Each resource guards its own contents.
type Resources struct {
	mu     sync.RWMutex
	byName map[resourceName]any
	unique atomic.Uint64
}

type resourceName struct{ container, name string }

// UniqueName returns a name that this table has not given out before.
func (r *Resources) UniqueName(prefix string) string {
	return prefix + "#" + strconv.FormatUint(r.unique.Add(1), 10)
}

// Clear forgets every resource.
func (r *Resources) Clear() {
	r.mu.Lock()
	r.byName = nil
	r.mu.Unlock()
}

// IsEmpty reports whether the table has no resource.
func (r *Resources) IsEmpty() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.byName) == 0
}

// Empty forgets the resources in one container.
func (r *Resources) Empty(container string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byName, func(name resourceName, _ any) bool { return name.container == container })
}

func (e *Env) tableOf(h tensor.Handle) (*Resources, error) {
	switch {
	case h.Device != e.Device:
		return nil, errs.Invalid("resource %q is on %s, and can't be used on %s", h.Name, h.Device, e.Device)
	case h.Container == StepContainer:
		return &e.StepResources, nil
	case h.Container == RandomContainer && e.Generators != nil:
		return e.Generators, nil
	}
	return e.Resources, nil
}

// Resource returns the resource that a handle names, which must be a T. If there
// is none it stores what create returns or, if create is nil, returns NOT_FOUND.
func Resource[T any](c *Context, h tensor.Handle, create func() T) (T, error) {
	var none T
	table, err := c.tableOf(h)
	if err != nil {
		return none, err
	}
	name := resourceName{h.Container, h.Name}
	table.mu.RLock()
	found := table.byName[name]
	table.mu.RUnlock()
	if found == nil {
		if create == nil {
			return none, notFound(h)
		}
		found = table.add(name, create())
	}
	resource, ok := found.(T)
	if !ok {
		return none, errs.Invalid("resource %q is a %T, not a %T", h.Name, found, none)
	}
	return resource, nil
}

// add returns the resource of this name, which is fresh unless another kernel was quicker.
func (r *Resources) add(name resourceName, fresh any) any {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName == nil {
		r.byName = map[resourceName]any{}
	}
	if r.byName[name] == nil {
		r.byName[name] = fresh
	}
	return r.byName[name]
}

// DeleteResource removes the resource that a handle names, or returns NOT_FOUND.
func (c *Context) DeleteResource(h tensor.Handle) error {
	table, err := c.tableOf(h)
	if err != nil {
		return err
	}
	table.mu.Lock()
	defer table.mu.Unlock()
	name := resourceName{h.Container, h.Name}
	if table.byName[name] == nil {
		return notFound(h)
	}
	delete(table.byName, name)
	return nil
}

func notFound(h tensor.Handle) error {
	return errs.New(codes.NotFound, "resource %q does not exist: it was never initialized, or has been destroyed", h.Name)
}

// Variable is the resource behind both kinds of TensorFlow variable. Readers share
// its Value, so an update writes in place only if the Value is exclusive, and
// otherwise replaces it. Either is done with the lock held.
type Variable struct {
	subnormal.RWMutex
	Name     string
	Declared tensor.PartialShape // what a first value is checked against
	Value    *tensor.Tensor      // nil until it is assigned
}

// Read returns the value, and makes the caller a holder of it.
func (v *Variable) Read() (*tensor.Tensor, error) {
	v.RLock()
	defer v.RUnlock()
	if v.Value == nil {
		return nil, errs.New(codes.FailedPrecondition, "variable %q is not initialized: run its initializer first", v.Name)
	}
	v.Value.Retain(1)
	return v.Value, nil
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
