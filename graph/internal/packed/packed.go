// Package packed keeps what kernels make from weights, such as a matrix in panels, beside the weights'
// own memory. Every kernel that reads those weights then shares one copy, which is freed with them.
package packed

import "sync/atomic"

// Key tells apart the forms of one block of memory.
type Key struct {
	Data   *byte // where the weights start, since they may be a view
	Size   int   // of the weights, in elements
	Layout [5]int
}

// Set holds the forms that were made from a block of memory since it was last written.
// The zero value is empty. All methods but Clear are safe for concurrent use.
type Set struct {
	Misses atomic.Int32 // lookups that found nothing, for those who decide what is worth making

	adding atomic.Bool
	newest atomic.Pointer[form]
}

type form struct {
	key   Key
	data  []float32
	older *form
}

// These bound a set, whatever views are taken of its memory.
const (
	maxForms  = 1024
	maxCopies = 6 // of each element
)

// Find returns a form, or nil.
func (s *Set) Find(key Key) []float32 {
	for f := s.newest.Load(); f != nil; f = f.older {
		if f.key == key {
			return f.data
		}
	}
	return nil
}

// IsEmpty reports whether the set has no form.
func (s *Set) IsEmpty() bool { return s.newest.Load() == nil }

// Add keeps and returns what build returns, unless that is nil. The block has so many elements in all.
// It returns nil at once if the set is full, or another form is being built.
func (s *Set) Add(key Key, blockSize int, build func() []float32) []float32 {
	if s.adding.Swap(true) {
		return nil
	}
	defer s.adding.Store(false)
	forms, covered := 1, key.Size
	for f := s.newest.Load(); f != nil; f = f.older {
		if f.key == key {
			return f.data
		}
		forms, covered = forms+1, covered+f.key.Size
	}
	if forms > maxForms || covered > maxCopies*blockSize {
		return nil
	}
	data := build()
	if data != nil {
		s.newest.Store(&form{key, data, s.newest.Load()})
	}
	return data
}

// Clear empties the set. The caller must be the only owner of the memory.
func (s *Set) Clear() {
	if s.Misses.Load() != 0 || !s.IsEmpty() { // Stores would slow every release of a tensor.
		s.Misses.Store(0)
		s.newest.Store(nil)
	}
}
