package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Buffers is a table by which tensors are lent, by key, without being copied.
// Each member of a collective has one. It is safe for concurrent use.
type Buffers struct {
	env    *taskenv.Env
	ticket uint64
	owner  taskenv.Owner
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
	producer *rendezvous.Party
}

// Release gives the loan back, which lets its producer go on.
func (h *Hook) Release() { h.producer.Finish(nil) }

// NewBuffers returns an empty table on this task.
func (t *Task) NewBuffers() (b *Buffers, err error) {
	err = t.env.Call(&t.env.Task, func(ctx actor.Context) { b = spawnBuffers(ctx, &t.env) })
	return b, err
}

func spawnBuffers(ctx actor.Context, env *taskenv.Env) *Buffers {
	b := &Buffers{env: env, ticket: env.Tickets.Add(1), owner: taskenv.Owner{Gone: make(chan struct{})}}
	b.owner.PID = env.Spawn(ctx, "buffers", &buffersActor{rendezvous.Pairs{Env: env}, b.owner.Gone})
	return b
}

func (b *Buffers) send(message any) { b.env.Send(b.owner.PID, message) }

// Provide offers a loan, and waits until its consumer has released it. Once it has
// been handed over, neither the end of ctx nor an abort ends that wait.
func (b *Buffers) Provide(ctx context.Context, key string, loan Loan) error {
	_, err := (&rendezvous.Party{Key: key, Offered: loan}).Wait(ctx, b.env, b.send, b.owner.Gone)
	return err
}

// Consume waits for a loan, whose hook the caller must release. The incarnation is
// the one that the caller knows for the producer's device.
func (b *Buffers) Consume(ctx context.Context, key string, incarnation uint64) (*Hook, error) {
	if incarnation != b.env.Hello.GetIncarnation() {
		return nil, errs.New(codes.FailedPrecondition, "buffer %q: the producer's task, %v, has restarted since the consumer looked up its device", key, b.env.Name)
	}
	producer, err := (&rendezvous.Party{Key: key}).Wait(ctx, b.env, b.send, b.owner.Gone)
	if err != nil {
		return nil, err
	}
	return &Hook{producer.Offered.(Loan), producer}, nil
}

// Abort fails all who wait, and all who come later, with this error.
func (b *Buffers) Abort(cause error) { b.send(abortBuffers{cause}) }

// Close fails all who wait, and frees the table.
func (b *Buffers) Close() { b.send(shell.Do(func(ctx actor.Context) { ctx.Stop(ctx.Self()) })) }

type abortBuffers struct{ cause error }

// buffersActor supervises a table's keys.
type buffersActor struct {
	rendezvous.Pairs
	gone chan struct{}
}

func (b *buffersActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case abortBuffers:
		b.Abort(ctx, m.cause)
	case *actor.Stopped:
		close(b.gone)
	default:
		b.Pairs.Receive(ctx, m)
	}
}
