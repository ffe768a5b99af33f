package actors

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

var errBuffersClosed = errs.New(codes.Aborted, "the table of buffers was closed while this was waiting")

// Buffers is a table by which tensors are lent, by key, without being copied.
// Each member of a collective has one. It is safe for concurrent use.
type Buffers struct {
	task   *Task
	ticket uint64
	pid    *actor.PID
	gone   chan struct{}
}

// Loan is what a producer offers. The consumer gets these very objects.
type Loan struct {
	Tensor              *tensor.Tensor
	Device              string
	DeviceContext       any
	AllocatorAttributes any
}

// Hook is a loan in its consumer's hands.
type Hook struct {
	Loan
	producer *party
}

// Release gives the loan back, which lets its producer go on.
func (h *Hook) Release() { h.producer.outcome.settle(nil, nil) }

// Messages to a table, beside parties.
type (
	openBuffers struct {
		buffers *Buffers
		opened  *promise[struct{}]
	}
	closeBuffers struct{ buffers *Buffers }
	// withdrawal takes a party away, unless its hand-over has happened.
	withdrawal struct {
		party *party
		cause error
	}
)

// party is a producer or a consumer that waits on a key.
type party struct {
	key        string
	loan       *Loan // nil for a consumer
	outcome    promise[*Hook]
	handedOver atomic.Bool
}

// Undelivered implements [mailbox.Returnable].
func (p *party) Undelivered() { p.outcome.settle(nil, errBuffersClosed) }

func (p *party) side() int {
	if p.loan != nil {
		return 0
	}
	return 1
}

// NewBuffers returns an empty table on this task.
func (t *Task) NewBuffers() (*Buffers, error) { return t.openBuffers(t.pid, t.gone) }

func (t *Task) openBuffers(parent *actor.PID, gone <-chan struct{}) (*Buffers, error) {
	b, opened := &Buffers{task: t, ticket: t.tickets.Add(1), gone: make(chan struct{})}, new(promise[struct{}])
	t.root.Send(parent, openBuffers{b, opened})
	if _, err := await(context.Background(), t, opened, gone); err != nil {
		return nil, err
	}
	return b, nil
}

// Provide offers a loan, and waits until its consumer has released it. Once it has
// been handed over, neither the end of ctx nor an abort ends that wait.
func (b *Buffers) Provide(ctx context.Context, key string, loan Loan) error {
	_, err := b.wait(ctx, &party{key: key, loan: &loan})
	return err
}

// Consume waits for a loan, whose hook the caller must release. The incarnation is
// the one that the caller knows for the producer's device.
func (b *Buffers) Consume(ctx context.Context, key string, incarnation uint64) (*Hook, error) {
	if incarnation != b.task.Incarnation() {
		return nil, errs.New(codes.FailedPrecondition, "buffer %q: the producer's task, %v, has restarted since the consumer learnt of it", key, b.task.name)
	}
	return b.wait(ctx, &party{key: key})
}

func (b *Buffers) wait(ctx context.Context, p *party) (*Hook, error) {
	if err := ctx.Err(); err != nil {
		return nil, errs.From(err)
	}
	t := b.task
	t.root.Send(b.pid, p)
	stop := t.scheduler.OnDone(ctx, func() { t.root.Send(b.pid, withdrawal{p, errs.From(ctx.Err())}) })
	defer stop()
	if _, err := await(context.Background(), t, &p.outcome, b.gone); err != nil && !p.handedOver.Load() {
		p.outcome.settle(nil, errBuffersClosed) // In case the table never heard of it.
	}
	return await(context.Background(), t, &p.outcome, nil)
}

// Abort fails all who wait, and all who come later, with this error.
func (b *Buffers) Abort(cause error) { b.task.root.Send(b.pid, failure{cause}) }

// Close fails all who wait, and frees the table.
func (b *Buffers) Close() { b.task.root.Send(b.pid, closeBuffers{b}) }

// buffersActor owns a table's keys, each from its first party until its hand-over.
type buffersActor struct {
	*Buffers
	keys    map[string]*bufferKey
	aborted error
}

func (b *buffersActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *party:
		b.admit(ctx, m)
	case withdrawal:
		if key := b.keys[m.party.key]; key != nil && key.first == m.party {
			b.dismiss(ctx, m.party.key, failure{m.cause})
		}
	case failure:
		b.abort(ctx, m.cause)
	case closeBuffers:
		ctx.Stop(ctx.Self())
	case *actor.Stopped:
		close(b.gone)
	}
}

func (b *buffersActor) abort(ctx actor.Context, cause error) {
	if b.aborted == nil {
		b.aborted = cause
	}
	for _, name := range slices.Sorted(maps.Keys(b.keys)) {
		b.dismiss(ctx, name, failure{b.aborted})
	}
}

// childFailed lets a key's failure be that of its collective, and no other's.
func (b *buffersActor) childFailed(ctx actor.Context, child *actor.PID, cause error) {
	for _, key := range b.keys {
		if key.pid.Equal(child) {
			key.first.outcome.settle(nil, b.task.at(cause))
		}
	}
	ctx.Stop(child)
	b.abort(ctx, b.task.at(cause))
}

func (b *buffersActor) admit(ctx actor.Context, p *party) {
	switch key := b.keys[p.key]; {
	case b.aborted != nil:
		p.outcome.settle(nil, b.aborted)
	case key == nil:
		if b.keys == nil {
			b.keys = map[string]*bufferKey{}
		}
		b.keys[p.key] = &bufferKey{first: p}
		b.keys[p.key].pid = b.task.spawn(ctx, "key", b.keys[p.key])
	case key.first.side() == p.side():
		p.outcome.settle(nil, errs.New(codes.AlreadyExists, "buffer %q has a %s already", p.key, [...]string{"producer", "consumer"}[p.side()]))
	default:
		b.dismiss(ctx, p.key, p)
	}
}

// dismiss sends a key its last message.
func (b *buffersActor) dismiss(ctx actor.Context, name string, message any) {
	key := b.keys[name]
	delete(b.keys, name)
	ctx.Send(key.pid, message)
}

// bufferKey holds the first party on a key. It stops when the other comes, or when that one gives up.
type bufferKey struct {
	pid   *actor.PID
	first *party
}

func (k *bufferKey) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *party:
		var pair [2]*party
		pair[k.first.side()], pair[m.side()] = k.first, m
		producer, consumer := pair[0], pair[1]
		producer.handedOver.Store(true)
		consumer.outcome.settle(&Hook{*producer.loan, producer}, nil)
		ctx.Stop(ctx.Self())
	case failure:
		k.first.outcome.settle(nil, m.cause)
		ctx.Stop(ctx.Self())
	case *actor.Stopping:
		if !k.first.handedOver.Load() {
			k.first.outcome.settle(nil, errBuffersClosed)
		}
	}
}
