package tfgrpc

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
)

// registry holds a node's sessions, or its contexts. Whoever takes one out closes it.
type registry[Key comparable, Client interface {
	comparable
	Close()
	leased() *actors.Session
}] struct {
	task device.Name
	kind string // of client, for messages

	mu    sync.Mutex
	byKey map[Key]Client
	ended []removal[Key] // the latest
}

// removal is why a client was taken out, for the error that its next call gets.
type removal[Key any] struct {
	key    Key
	reason string
}

const maxRemovals = 1024

func (r *registry[Key, Client]) find(key Key) Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byKey[key]
}

// use returns a client and renews its lease, or says why it has gone.
func (r *registry[Key, Client]) use(ctx context.Context, key Key) (none Client, _ error) {
	client := r.find(key)
	if client == none {
		return none, errs.New(codes.Aborted, "%v has no %s %v: %s", r.task, r.kind, key, r.removalReason(key))
	}
	renewLease(ctx, client.leased())
	return client, nil
}

func (r *registry[Key, Client]) removalReason(key Key) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range slices.Backward(r.ended) {
		if e.key == key {
			return e.reason
		}
	}
	if len(r.ended) == maxRemovals {
		return "the " + r.kind + " ended long ago, or the task has restarted"
	}
	return "the task has restarted since the " + r.kind + " was made"
}

// end takes a client out. The lock is held.
func (r *registry[Key, Client]) end(key Key, reason string) {
	delete(r.byKey, key)
	r.ended = append(r.ended, removal[Key]{key, reason})
	r.ended = r.ended[max(len(r.ended)-maxRemovals, 0):]
}

// admit adds a client in place of any that had the key, until its lease ends or its actor fails.
// If idle is not 0, the lease also ends after that long without a call.
func (r *registry[Key, Client]) admit(ctx context.Context, log zerolog.Logger, key Key, client Client, idle time.Duration) {
	r.mu.Lock()
	old, had := r.byKey[key]
	r.byKey[key] = client
	r.mu.Unlock()
	if had {
		old.Close()
	}
	client.leased().StartLease(idle, func(failure error) {
		if failure != nil {
			r.remove(key, client, "the "+r.kind+" failed: "+failure.Error())
			log.Info().Msgf("freed the failed %s of a TensorFlow client", r.kind)
			return
		}
		r.remove(key, client, "the lease expired while the client was away")
		log.Info().Msgf("freed the %s of a TensorFlow client that has gone", r.kind)
	})
	renewLease(ctx, client.leased())
}

// remove does nothing if the key is no longer the client's.
func (r *registry[Key, Client]) remove(key Key, client Client, reason string) {
	r.mu.Lock()
	current := r.byKey[key] == client
	if current {
		r.end(key, reason)
	}
	r.mu.Unlock()
	if current {
		client.Close()
	}
}

func (r *registry[Key, Client]) closeAll(reason string) {
	r.mu.Lock()
	clients := maps.Clone(r.byKey)
	for key := range clients {
		r.end(key, reason)
	}
	r.mu.Unlock()
	for _, client := range clients {
		client.Close()
	}
}
