package op

import (
	"cmp"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// StepContainer is the container of resources that end with their step.
const StepContainer = "__step"

// RandomContainer is the container of the counters of random ops.
const RandomContainer = "__random"

// Resources is a table of variables and other state. It is safe for concurrent
// use, and the zero value is empty. Each resource guards its own contents.
type Resources struct {
	mu        sync.RWMutex
	byName    map[resourceName]any
	anonymous anonymousResources
	unique    atomic.Uint64

	loss       error // why resources that the client had here may be missing
	isRestored bool  // since it was made
}

type resourceName struct{ container, name string }

// UniqueName returns a name that this table has not given out before.
func (r *Resources) UniqueName(prefix string) string {
	return prefix + "#" + strconv.FormatUint(r.unique.Add(1), 10)
}

// Clear forgets every resource.
func (r *Resources) Clear() {
	r.mu.Lock()
	if r.byName = nil; r.anonymous.entries != nil { // Every step clears its own table, which has none.
		r.anonymous.drop(func(resourceName) bool { return true })
	}
	r.mu.Unlock()
}

// IsEmpty reports whether the table has no named resource, and has had no anonymous one.
func (r *Resources) IsEmpty() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.byName) == 0 && r.anonymous.entries == nil
}

// Empty forgets the resources in one container.
func (r *Resources) Empty(container string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byName, func(name resourceName, _ any) bool { return name.container == container })
	r.anonymous.drop(func(name resourceName) bool { return name.container == container })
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
// After the device has lost state, it makes one only in an initializer, unless T is a [Replacement].
func Resource[T any](c *Context, h tensor.Handle, create func() T) (T, error) {
	var none T
	table, err := c.tableOf(h)
	if err != nil {
		return none, err
	}
	name := resourceName{h.Container, h.Name}
	found := table.find(name)
	if found == nil {
		loss := table.lossOf(h)
		if create == nil {
			return none, cmp.Or(loss, notFound(h))
		}
		fresh := any(create())
		if err := c.admit(fresh, loss); err != nil {
			return none, err
		}
		found = table.add(name, fresh)
	}
	resource, ok := found.(T)
	if !ok {
		return none, errs.Invalid("resource %q is a %T, not a %T", h.Name, found, none)
	}
	return resource, nil
}

func (r *Resources) find(name resourceName) any {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if found := r.byName[name]; found != nil {
		return found
	}
	if owner := r.anonymous.find(name); owner != nil {
		return owner.resource
	}
	return nil
}

// add returns the resource of this name, which is fresh unless another kernel was quicker.
func (r *Resources) add(name resourceName, fresh any) any {
	r.mu.Lock()
	defer r.mu.Unlock()
	if owner := r.anonymous.find(name); owner != nil {
		if owner.resource == nil {
			owner.resource = fresh
		}
		return owner.resource
	}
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
	existed := table.byName[name] != nil
	delete(table.byName, name)
	if owner := table.anonymous.find(name); owner != nil {
		existed = owner.resource != nil
		table.anonymous.empty(owner)
	}
	if !existed {
		return notFound(h)
	}
	return nil
}

func notFound(h tensor.Handle) error {
	return errs.New(codes.NotFound, "resource %q does not exist: it was never initialized, or has been destroyed", h.Name)
}
