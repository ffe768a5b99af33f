package rendezvous

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Party is a producer or a consumer of one key, and its message to the actor that has the [Pairs].
// A consumer's promise gets the producer. The consumer settles the producer's when it is done with the value.
type Party struct {
	wait.Promise[*Party]
	Key     string
	Offered any // nil for a consumer

	isPaired atomic.Bool
}

// Undelivered implements [shell.Returnable].
func (p *Party) Undelivered() {
	if !p.isPaired.Load() {
		p.Finish(&ClosedError{p.Key})
	}
}

// ClosedError says that a key's table closed before the key had both its parties.
type ClosedError struct{ Key string }

func (e *ClosedError) Error() string { return e.Unwrap().Error() }

func (e *ClosedError) Unwrap() error {
	return errs.New(codes.Aborted, "the table of buffers closed while key %q was waiting", e.Key)
}

// Wait sends the party, and returns its result. Once it is paired, neither the end of ctx nor that of the table ends the wait.
func (p *Party) Wait(ctx context.Context, env *taskenv.Env, send func(message any), gone <-chan struct{}) (*Party, error) {
	if err := ctx.Err(); err != nil {
		return nil, errs.From(err)
	}
	send(p)
	defer env.Scheduler.OnDone(ctx, func() { send(withdrawal{p, errs.From(ctx.Err())}) })()
	if _, err := p.Await(context.Background(), env.Scheduler, gone); err != nil {
		p.Undelivered() // In case the table never heard of it.
	}
	return p.Await(context.Background(), env.Scheduler, nil)
}

// withdrawal takes a party away, unless it has been paired.
type withdrawal struct {
	party *Party
	cause error
}

// Pairs pairs producers with consumers, by keys that are used once. It is part of
// an actor, whose children are those keys, each from its first party until its second.
type Pairs struct {
	Env   *taskenv.Env
	keys  map[string]*pairKey
	cause error // the first, once it has been aborted
}

// Receive takes the parties and their withdrawals among the actor's messages.
func (t *Pairs) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *Party:
		t.admit(ctx, m)
	case withdrawal:
		if key := t.keys[m.party.Key]; key != nil && key.first == m.party {
			t.stop(ctx, key, m.cause)
		}
	case *actor.Stopping:
		for _, key := range t.keys {
			key.cause.CompareAndSwap(nil, &t.cause)
		}
	}
}

func (t *Pairs) admit(ctx actor.Context, p *Party) {
	switch key := t.keys[p.Key]; {
	case t.cause != nil:
		p.Finish(t.cause)
	case key == nil:
		if t.keys == nil {
			t.keys = map[string]*pairKey{}
		}
		key = &pairKey{first: p}
		key.pid, t.keys[p.Key] = t.Env.Spawn(ctx, "key", key), key
	case key.first.Offered != nil && p.Offered != nil:
		p.Finish(errs.New(codes.AlreadyExists, "key %q has a producer already", p.Key))
	case key.first.Offered == nil && p.Offered == nil:
		p.Finish(errs.New(codes.AlreadyExists, "key %q has a consumer already", p.Key))
	default:
		delete(t.keys, p.Key)
		ctx.Send(key.pid, p)
	}
}

// Abort stops every key. Its party, and all who come later, get the first cause.
func (t *Pairs) Abort(ctx actor.Context, cause error) {
	t.cause = cmp.Or(t.cause, cause)
	for _, name := range slices.Sorted(maps.Keys(t.keys)) {
		t.stop(ctx, t.keys[name], t.cause)
	}
}

// ChildFailed lets a key's failure be that of its table, and of no other.
func (t *Pairs) ChildFailed(ctx actor.Context, child *actor.PID, cause error) {
	t.Abort(ctx, t.Env.At(cause))
	ctx.Stop(child)
}

func (t *Pairs) stop(ctx actor.Context, key *pairKey, cause error) {
	delete(t.keys, key.first.Key)
	key.cause.Store(&cause)
	ctx.Stop(key.pid)
}

// pairKey holds the first party on a key. It stops when the second comes.
type pairKey struct {
	pid   *actor.PID
	first *Party
	cause atomic.Pointer[error] // why its supervisor stops it
}

func (k *pairKey) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *Party:
		producer, consumer := k.first, m
		if m.Offered != nil {
			producer, consumer = m, k.first
		}
		producer.isPaired.Store(true)
		consumer.Settle(producer, nil)
		ctx.Stop(ctx.Self())
	case *actor.Stopping:
		if cause := k.cause.Load(); cause != nil && *cause != nil {
			k.first.Finish(*cause)
		}
		k.first.Undelivered()
	}
}

func (k *pairKey) Label() string { return k.first.Key }

func (k *pairKey) Show(s *shell.Status) {
	if s.State = "waiting"; k.first.Offered != nil {
		s.State = "holding"
	}
}
