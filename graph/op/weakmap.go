package op

import (
	"maps"
	"weak"
)

// weakMap finds values by key, and keeps none alive. The zero value is empty.
type weakMap[K comparable, V any] struct {
	entries map[K]weak.Pointer[V]
	pruneAt int // the size at which dead entries are next removed
}

func (m *weakMap[K, V]) find(key K) *V { return m.entries[key].Value() }

func (m *weakMap[K, V]) add(key K, value *V) {
	if m.entries == nil {
		m.entries = map[K]weak.Pointer[V]{}
	}
	if len(m.entries) >= m.pruneAt {
		maps.DeleteFunc(m.entries, func(_ K, p weak.Pointer[V]) bool { return p.Value() == nil })
		m.pruneAt = 2 * len(m.entries)
	}
	m.entries[key] = weak.Make(value)
}
