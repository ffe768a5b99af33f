package tfgrpc

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
)

// memo makes each of its values once. If that fails, the next caller tries again.
// It keeps the values that are in use, and of the rest those that were used last.
type memo[Value any] struct {
	maxIdle int
	close   func(*Value) // is called once a value has been dropped, and has no user

	mu    sync.Mutex
	byKey map[string]*memoEntry[Value]
	idle  list.List // of entries, the least recently used first
}

type memoEntry[Value any] struct {
	key   string
	turn  chan struct{} // is full while someone makes the value
	value atomic.Pointer[Value]

	// The memo's lock guards these.
	users int
	idle  *list.Element
}

// get returns a value, which stays open until release is called.
func (m *memo[Value]) get(ctx context.Context, key string, create func() (*Value, error)) (_ *Value, release func(), _ error) {
	e := m.acquire(key)
	if err := e.fill(ctx, create); err != nil {
		m.release(e)
		return nil, nil, err
	}
	return e.value.Load(), func() { m.release(e) }, nil
}

func (e *memoEntry[Value]) fill(ctx context.Context, create func() (*Value, error)) error {
	if e.value.Load() != nil {
		return nil
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if e.value.Load() != nil {
		return nil
	}
	value, err := create()
	if err == nil {
		e.value.Store(value)
	}
	return err
}

func (m *memo[Value]) acquire(key string) *memoEntry[Value] {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.byKey[key]
	if e == nil {
		if m.byKey == nil {
			m.byKey = map[string]*memoEntry[Value]{}
		}
		e = &memoEntry[Value]{key: key, turn: make(chan struct{}, 1)}
		m.byKey[key] = e
	}
	m.leaveIdle(e)
	e.users++
	return e
}

func (m *memo[Value]) release(e *memoEntry[Value]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e.users--; {
	case e.users > 0:
	case m.byKey[e.key] != e || e.value.Load() == nil:
		m.drop(e)
	default:
		if e.idle = m.idle.PushBack(e); m.idle.Len() > m.maxIdle {
			m.drop(m.idle.Front().Value.(*memoEntry[Value]))
		}
	}
}

// evict drops the values that match.
func (m *memo[Value]) evict(matches func(*Value) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.byKey {
		if value := e.value.Load(); value != nil && matches(value) {
			m.drop(e)
		}
	}
}

// drop forgets an entry. One that is in use is dropped again by its last user, and closed then.
func (m *memo[Value]) drop(e *memoEntry[Value]) {
	if m.leaveIdle(e); m.byKey[e.key] == e {
		delete(m.byKey, e.key)
	}
	if value := e.value.Load(); value != nil && e.users == 0 {
		m.close(value)
	}
}

func (m *memo[Value]) leaveIdle(e *memoEntry[Value]) {
	if e.idle != nil {
		m.idle.Remove(e.idle)
		e.idle = nil
	}
}
