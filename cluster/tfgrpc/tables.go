package tfgrpc

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
)

// registry holds a node's sessions, or its contexts. Whoever takes one out closes it.
type registry[Key comparable, Client interface {
	comparable
	close()
	leased() *lease
}] struct {
	mu    sync.Mutex
	byKey map[Key]Client
}

func (r *registry[Key, Client]) find(key Key) Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byKey[key]
}

// use returns a client and renews its lease, or says why it may have gone.
func (r *registry[Key, Client]) use(ctx context.Context, task device.Name, kind string, key Key) (none Client, _ error) {
	client := r.find(key)
	if client == none {
		return none, errs.New(codes.Aborted, "%v has no %s %v: it was closed or reset, its client was away too long, or the task restarted", task, kind, key)
	}
	client.leased().renew(ctx)
	return client, nil
}

// admit adds a client, until its lease ends.
func (r *registry[Key, Client]) admit(ctx context.Context, log zerolog.Logger, kind string, key Key, client Client) {
	r.add(key, client)
	client.leased().start(ctx, func() {
		r.remove(key, client)
		log.Info().Msgf("freed the %s of a TensorFlow client that has gone", kind)
	})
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
