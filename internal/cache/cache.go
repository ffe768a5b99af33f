// Package cache keeps values that are costly to make and must be closed, such as compiled programs.
package cache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Cache makes each value once, however many callers ask for it at a time. It keeps the
// values that are in use, and the most recently used of the rest.
type Cache[V any] struct {
	// Awaited says what holds up the making of a value, for the error of a caller that gives up waiting.
	Awaited func() string

	scheduler sched.Scheduler
	maxIdle   int
	free      func(V)
	drained   chan struct{} // closed when the cache is closed, and no entry is in use
	last      atomic.Pointer[Entry[V]]

	mu          sync.Mutex
	byKey       map[string]*Entry[V]
	uses        uint64
	users, idle int
	refusal     error // set once the cache is closed
}

// Entry holds a value, which stays open until each caller that acquired it has released it.
type Entry[V any] struct {
	Value V

	key     string
	settled chan struct{} // closed when the value has been made, or that has failed

	// The cache's lock guards the rest.
	isReady, isEvicted bool
	users              int
	lastUse            uint64
}

// New returns a cache that keeps at most maxIdle unused values. It calls free on an evicted value once that has no user.
func New[V any](scheduler sched.Scheduler, maxIdle int, free func(V)) *Cache[V] {
	return &Cache[V]{
		Awaited:   func() string { return "another call to compile the step" },
		scheduler: scheduler, maxIdle: maxIdle, free: free, drained: make(chan struct{}), byKey: map[string]*Entry[V]{},
	}
}

// Get is [Cache.Acquire] for a caller that can spare an allocation. The value stays open until release is called.
func (c *Cache[V]) Get(ctx context.Context, key string, create func() (V, error)) (value V, release func(), _ error) {
	e, err := c.Acquire(ctx, []byte(key), create)
	if err != nil {
		return value, nil, err
	}
	return e.Value, func() { c.Release(e) }, nil
}

// Acquire returns a key's entry, which the caller must release. If create fails, the next
// caller tries again, since the cause may have been this caller's deadline.
func (c *Cache[V]) Acquire(ctx context.Context, key []byte, create func() (V, error)) (*Entry[V], error) {
	for {
		c.mu.Lock()
		e := c.byKey[string(key)]
		switch {
		case c.refusal != nil:
			defer c.mu.Unlock()
			return nil, c.refusal
		case e == nil:
			e = &Entry[V]{key: string(key), settled: make(chan struct{})}
			c.byKey[e.key] = e
			c.use(e)
			c.mu.Unlock()
			return c.fill(e, create)
		case e.isReady:
			c.last.Store(e)
			c.use(e)
			c.mu.Unlock()
			return e, nil
		}
		c.mu.Unlock()
		if _, err := c.scheduler.Wait(ctx, e.settled, nil); err != nil {
			return nil, errs.New(errs.Code(err), "%w while waiting for %s", err, c.Awaited())
		}
	}
}

func (c *Cache[V]) fill(e *Entry[V], create func() (V, error)) (filled *Entry[V], err error) {
	defer func() { // Also if create panics.
		c.mu.Lock()
		if e.isReady = filled != nil; !e.isReady {
			c.remove(e)
		}
		c.mu.Unlock()
		close(e.settled)
		if filled == nil {
			c.Release(e)
		}
	}()
	if e.Value, err = create(); err != nil {
		return nil, err
	}
	return e, nil
}

// Last returns the entry that Acquire last found, or nil. With [Cache.Retain], it spares a caller the building of a key.
func (c *Cache[V]) Last() *Entry[V] { return c.last.Load() }

// Retain acquires an entry again, and reports whether the cache still had it.
func (c *Cache[V]) Retain(e *Entry[V]) bool {
	c.mu.Lock()
	ok := !e.isEvicted && c.refusal == nil
	if ok {
		c.use(e)
	}
	c.mu.Unlock()
	return ok
}

func (c *Cache[V]) use(e *Entry[V]) {
	if e.users == 0 && e.isReady {
		c.idle--
	}
	c.uses, c.users = c.uses+1, c.users+1
	e.users, e.lastUse = e.users+1, c.uses
}

// Release ends one use of an entry.
func (c *Cache[V]) Release(e *Entry[V]) {
	c.mu.Lock()
	e.users, c.users = e.users-1, c.users-1
	if e.users == 0 && !e.isEvicted {
		c.idle++
	}
	isOver, isFull, isLast := e.users == 0 && e.isReady && e.isEvicted, c.idle > c.maxIdle, c.refusal != nil && c.users == 0
	c.mu.Unlock()
	if isOver {
		c.free(e.Value)
	}
	if isFull {
		c.evict(func(e *Entry[V]) bool { return e.users == 0 && c.idle > c.maxIdle })
	}
	if isLast {
		close(c.drained)
	}
}

// Evict forgets the values that match.
func (c *Cache[V]) Evict(matches func(V) bool) {
	c.evict(func(e *Entry[V]) bool { return e.isReady && matches(e.Value) })
}

// Clear forgets every value, including those that are being made.
func (c *Cache[V]) Clear() { c.evict(func(*Entry[V]) bool { return true }) }

// Values returns the values that have been made.
func (c *Cache[V]) Values() (values []V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.oldestFirst() {
		if e.isReady {
			values = append(values, e.Value)
		}
	}
	return values
}

func (c *Cache[V]) oldestFirst() []*Entry[V] {
	return slices.SortedFunc(maps.Values(c.byKey), func(a, b *Entry[V]) int { return cmp.Compare(a.lastUse, b.lastUse) })
}

func (c *Cache[V]) evict(matches func(*Entry[V]) bool) {
	var unused []V
	c.mu.Lock()
	for _, e := range c.oldestFirst() {
		if !matches(e) {
			continue
		}
		if c.remove(e); e.users == 0 {
			c.idle--
			unused = append(unused, e.Value)
		}
	}
	c.mu.Unlock()
	for _, value := range unused {
		c.free(value)
	}
}

func (c *Cache[V]) remove(e *Entry[V]) {
	if !e.isEvicted {
		e.isEvicted = true
		delete(c.byKey, e.key)
		c.last.CompareAndSwap(e, nil)
	}
}

// State reports whether an entry has ever been acquired, and whether the cache is closed.
func (c *Cache[V]) State() (isUsed, isClosed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.uses > 0, c.refusal != nil
}

// Close makes Acquire return an error, and waits until every entry has been released. It frees no value.
func (c *Cache[V]) Close(refusal error) {
	c.mu.Lock()
	c.refusal = refusal
	isBusy := c.users > 0
	c.mu.Unlock()
	if isBusy {
		_, _ = c.scheduler.Wait(context.Background(), c.drained, nil) // This context never ends.
	}
}
