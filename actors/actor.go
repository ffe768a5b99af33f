// Package actors runs compiled programs as trees of supervised actors:
//
//	task
//	├─ peer                       each link to another task
//	├─ device                     each device, with its variables
//	└─ context                    each client
//	   └─ program                 each compiled request
//	      └─ step                 runs one step at a time, and supervises it
//	         ├─ partition ─ key   each local subgraph, and each key that it receives on
//	         └─ proxy             the caller, and each task that the step trades with
//
// It opens no socket and reads no clock: a [network.Network] and a scheduler do
// that for it. Most programs use it through package troupe and package cluster.
package actors

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/mailbox"
	"github.com/tensortroupe/troupe/messages/errs"
)

// NewSystem returns an actor system, which any number of tasks can share.
func NewSystem(log zerolog.Logger) *actor.ActorSystem {
	// Below this level Proto.Actor logs every failure, and the whole of each dead letter.
	log = log.Level(max(log.GetLevel(), zerolog.WarnLevel))
	return actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(zerolog.NewSlogHandler(log)) }),
		actor.WithDeadLetterThrottleInterval(time.Millisecond), // A goroutine lives this long after each.
	)
}

// behaviour is what one kind of actor does with its messages.
type behaviour interface {
	receive(ctx actor.Context, message any)
}

// supervisor is a behaviour that deals with its children's failures. Any other fails with them.
type supervisor interface {
	childFailed(ctx actor.Context, child *actor.PID, cause error)
}

// shell makes an actor of a behaviour, and sees that it can always be stopped.
type shell struct {
	behaviour
	stopping bool
}

func props(b behaviour, options ...actor.PropsOption) *actor.Props {
	s := &shell{behaviour: b}
	return actor.PropsFromProducer(func() actor.Actor { return s }, append(options, actor.WithMailbox(mailbox.Inline))...)
}

func spawn(parent actor.Context, kind string, b behaviour) *actor.PID {
	return parent.SpawnPrefix(props(b), kind)
}

func (s *shell) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Stopping, *actor.Stopped:
		s.stopping = true
		s.receiveWhileStopping(ctx, message)
	default:
		if !s.stopping { // A child that was spawned now would never be stopped.
			s.receive(ctx, message)
		}
	}
}

// receiveWhileStopping recovers, since a panic here would leave the actor and its parent stopping for ever.
func (s *shell) receiveWhileStopping(ctx actor.Context, message any) {
	defer func() {
		if reason := recover(); reason != nil {
			ctx.Logger().Error("an actor panicked while stopping", "actor", ctx.Self().Id, "reason", reason)
		}
	}()
	s.receive(ctx, message)
}

// HandleFailure implements [actor.SupervisorStrategy].
func (s *shell) HandleFailure(_ *actor.ActorSystem, self actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	cause, ok := reason.(*errs.Error)
	if !ok {
		cause = errs.From(errs.New(codes.Internal, "actor %s panicked: %v", child.Id, reason))
	}
	if parent, ok := s.behaviour.(supervisor); s.stopping {
		return
	} else if ok {
		parent.childFailed(self.(actor.Context), child, cause)
	} else {
		self.EscalateFailure(cause, nil)
	}
}

// fail fails the actor. It gets no more messages but those of its stopping.
func fail(ctx actor.Context, cause error) {
	ctx.(actor.Supervisor).EscalateFailure(errs.From(cause), nil)
}

// failure tells an actor to fail.
type failure struct{ cause error }

// promise is a result that one party settles, once, and any others can await.
type promise[T any] struct {
	settled chan struct{}
	value   T
	err     error

	mu        sync.Mutex
	isSettled bool
	callbacks []func()
}

func newPromise[T any]() *promise[T] { return &promise[T]{settled: make(chan struct{})} }

// settle does nothing the second time.
func (p *promise[T]) settle(value T, err error) {
	p.mu.Lock()
	if p.isSettled {
		p.mu.Unlock()
		return
	}
	callbacks := p.callbacks
	p.value, p.err, p.isSettled, p.callbacks = value, err, true, nil
	close(p.settled)
	p.mu.Unlock()
	for _, callback := range callbacks {
		callback()
	}
}

// then calls back when the promise is settled, which may be at once.
func (p *promise[T]) then(callback func()) {
	p.mu.Lock()
	later := !p.isSettled
	if later {
		p.callbacks = append(p.callbacks, callback)
	}
	p.mu.Unlock()
	if !later {
		callback()
	}
}

// await waits for a promise, unless the actor that would settle it is gone first.
func await[T any](ctx context.Context, t *Task, p *promise[T], gone <-chan struct{}) (none T, err error) {
	switch settled, err := t.scheduler.Wait(ctx, p.settled, gone); {
	case err != nil:
		return none, err
	case !settled:
		return none, errClosed
	}
	return p.value, p.err
}

var errClosed = errs.New(codes.Canceled, "the model, or its runtime, is closed")

// latch acts once, when all that was added to it is done.
type latch struct {
	pending atomic.Int64 // less one, for its owner
	open    func()
}

func (l *latch) add() { l.pending.Add(1) }

func (l *latch) done() {
	if l.pending.Add(-1) == -1 {
		l.open()
	}
}
