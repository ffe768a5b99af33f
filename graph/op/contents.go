package op

import (
	"cmp"
	"slices"
)

// Contents is all that a table of [Resources] holds.
type Contents struct {
	Entries []Entry // in order of container and name
	Unique  uint64  // how many unique names it has given out
	Loss    error   // why a resource that is missing may have been lost, or nil
}

// Entry is a resource and its name.
type Entry struct {
	Container, Name string
	Resource        any
}

// Contents lists the resources. It doesn't copy them.
func (r *Resources) Contents() Contents {
	r.mu.RLock()
	defer r.mu.RUnlock()
	contents := Contents{Unique: r.unique.Load(), Loss: r.loss}
	for name, resource := range r.byName {
		contents.Entries = append(contents.Entries, Entry{name.container, name.name, resource})
	}
	for name := range r.anonymous.entries {
		if owner := r.anonymous.find(name); owner != nil && owner.resource != nil {
			contents.Entries = append(contents.Entries, Entry{name.container, name.name, owner.resource})
		}
	}
	slices.SortFunc(contents.Entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Container, b.Container), cmp.Compare(a.Name, b.Name))
	})
	return contents
}

// SetContents replaces all the resources at once.
func (r *Resources) SetContents(contents Contents) {
	byName := make(map[resourceName]any, len(contents.Entries))
	for _, entry := range contents.Entries {
		byName[resourceName{entry.Container, entry.Name}] = entry.Resource
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.anonymous.drop(func(resourceName) bool { return true })
	r.byName, r.loss, r.isRestored = byName, contents.Loss, true
	r.unique.Store(contents.Unique)
}
