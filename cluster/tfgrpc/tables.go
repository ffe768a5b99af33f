package tfgrpc

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// registry holds a node's sessions, or its contexts. Whoever takes one out closes it.
type registry[Key comparable, Client interface {
	comparable
	close()
}] struct {
	mu    sync.Mutex
	byKey map[Key]Client
}

func (r *registry[Key, Client]) find(key Key) Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byKey[key]
}

// add closes any client that had the key.
func (r *registry[Key, Client]) add(key Key, client Client) {
	r.mu.Lock()
	old, had := r.byKey[key]
	if r.byKey == nil {
		r.byKey = map[Key]Client{}
	}
	r.byKey[key] = client
	r.mu.Unlock()
	if had {
		old.close()
	}
}

// remove does nothing if the key is no longer the client's.
func (r *registry[Key, Client]) remove(key Key, client Client) {
	r.mu.Lock()
	current := r.byKey[key] == client
	if current {
		delete(r.byKey, key)
	}
	r.mu.Unlock()
	if current {
		client.close()
	}
}

func (r *registry[Key, Client]) closeAll() {
	r.mu.Lock()
	clients := r.byKey
	r.byKey = nil
	r.mu.Unlock()
	for _, client := range clients {
		client.close()
	}
}

// memo makes each of its values once. If that fails, the next caller tries again.
type memo[Value any] struct {
	mu    sync.Mutex
	byKey map[string]*memoEntry[Value]
}

type memoEntry[Value any] struct {
	turn  chan struct{} // is full while someone makes the value
	value *Value        // the memo's lock guards it
}

func (m *memo[Value]) get(ctx context.Context, key string, create func() (*Value, error)) (*Value, error) {
	entry, value := m.look(key)
	if value != nil {
		return value, nil
	}
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if _, value := m.look(key); value != nil {
		return value, nil
	}
	value, err := create()
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	entry.value = value
	return value, nil
}

func (m *memo[Value]) look(key string) (*memoEntry[Value], *Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey == nil {
		m.byKey = map[string]*memoEntry[Value]{}
	}
	if m.byKey[key] == nil {
		m.byKey[key] = &memoEntry[Value]{turn: make(chan struct{}, 1)}
	}
	return m.byKey[key], m.byKey[key].value
}

// evict removes the values that match, and returns them.
func (m *memo[Value]) evict(matches func(*Value) bool) (evicted []*Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(m.byKey)) {
		if value := m.byKey[key].value; value != nil && matches(value) {
			evicted = append(evicted, value)
			delete(m.byKey, key)
		}
	}
	return evicted
}
