package op

import (
	"strconv"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// Anonymous returns a handle like h with a new name. The resource that is made for it goes when no copy of that handle
// is left. If one is sent to another process the copies can't be counted, and the resource stays until it is destroyed.
func (c *Context) Anonymous(h tensor.Handle) tensor.Handle {
	r := c.Resources
	h.Name = r.UniqueName(h.Name)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.loss != nil { // A handle from before the loss may have the same number.
		h.Name += "." + strconv.FormatUint(c.Random(), 36)
	}
	if r.anonymous.exported == nil {
		r.anonymous.exported = map[*owner]struct{}{}
	}
	o := &owner{table: r}
	r.anonymous.add(resourceName{h.Container, h.Name}, o)
	h.Owner = o
	return h
}

// owner holds an anonymous resource, and is held by its handles. Its table's lock guards it.
type owner struct {
	table    *Resources
	resource any // nil until it is made, and once it is destroyed
}

// Export implements [tensor.Owner].
func (o *owner) Export() {
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	o.table.anonymous.exported[o] = struct{}{}
}

// anonymousResources finds owners by name, and keeps alive only those that have been exported.
type anonymousResources struct {
	weakMap[resourceName, owner]
	exported map[*owner]struct{}
}

func (a *anonymousResources) empty(o *owner) {
	o.resource = nil
	delete(a.exported, o)
}

// drop frees some resources, though their handles may live on.
func (a *anonymousResources) drop(isChosen func(resourceName) bool) {
	for name, pointer := range a.entries {
		if o := pointer.Value(); o != nil && isChosen(name) {
			a.empty(o)
			delete(a.entries, name)
		}
	}
}
