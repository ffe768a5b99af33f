// Package actors runs compiled programs as trees of supervised actors:
//
//	task
//	├─ peer                       each link to another task
//	├─ device ─ resources         each device, and each client's variables there
//	└─ context                    each client
//	   ├─ handle                  each tensor that another task can name
//	   ├─ stream                  each device's eager operations, in order
//	   ├─ dispatcher              on the client's own task, hands those out
//	   ├─ buffers ─ key           what a member of a collective lends
//	   └─ program                 each compiled request
//	      └─ step                 runs one step at a time, and supervises it
//	         ├─ partition ─ key   each local subgraph, and each key that it receives on
//	         └─ proxy             the caller, and each task that the step trades with
//
// It opens no socket and reads no clock: a [network.Network] and a scheduler do
// that for it. Most programs use it through package troupe and package cluster.
//
// A [Task] is the root. A [Session] is a client of a cluster, which runs a [Program]
// or, through [Eager], single ops. A [Visitor] is a client that speaks TensorFlow's
// protocol, and a [Probe] is how package chaos looks in.
package actors

import (
	"log/slog"
	"slices"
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
	system := actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(zerolog.NewSlogHandler(log)) }),
		actor.WithDeadLetterThrottleInterval(time.Millisecond), // A goroutine lives this long after each.
	)
	// The registry of names has 32,768 tables. Each takes memory for good once a name falls
	// in it, 16 MB in all, which looks like a leak. The 32 of its first bucket are plenty.
	names := system.ProcessRegistry.LocalPIDs
	names.LocalPIDs = slices.Clone(names.LocalPIDs[:1])
	return system
}

// behaviour is what one kind of actor does with its messages.
type behaviour interface {
	receive(ctx actor.Context, message any)
}

// supervisor is a behaviour that deals with its children's failures. Any other fails with them.
type supervisor interface {
	childFailed(ctx actor.Context, child *actor.PID, cause error)
}

// census counts a task's actors.
type census struct{ handles, keys, others atomic.Int64 }

func (c *census) of(kind string) *atomic.Int64 {
	switch kind {
	case "handle":
		return &c.handles
	case "key":
		return &c.keys
	}
	return &c.others
}

// shell makes an actor of a behaviour, and sees that it can always be stopped.
type shell struct {
	behaviour
	task     *Task
	kind     string
	mailbox  *mailbox.Inline
	fate     Fate // nil unless the task has a probe
	stopping bool
}

func (t *Task) props(kind string, b behaviour, options ...actor.PropsOption) *actor.Props {
	s := &shell{behaviour: b, task: t, kind: kind, mailbox: mailbox.New()}
	t.census.of(kind).Add(1)
	return actor.PropsFromProducer(func() actor.Actor { return s }, append(options, actor.WithMailbox(func() actor.Mailbox { return s.mailbox }))...)
}

func (t *Task) spawn(parent actor.Context, kind string, b behaviour) *actor.PID {
	return parent.SpawnPrefix(t.props(kind, b), kind)
}

func (s *shell) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		if s.task.probe != nil {
			s.introduce(ctx.Self())
		}
		s.receive(ctx, message)
	case *look:
		s.show(ctx, message)
	case crash:
		fail(ctx, message.cause)
	case *actor.Stopping:
		s.stopping = true
		s.mailbox.Close()
		s.receiveWhileStopping(ctx, message)
	case *actor.Stopped:
		if s.task.census.of(s.kind).Add(-1); s.fate != nil {
			s.fate.Stopped()
		}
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
	switch parent, supervises := s.behaviour.(supervisor); {
	case s.stopping:
	case supervises:
		parent.childFailed(self.(actor.Context), child, cause)
	default:
		fail(self.(actor.Context), cause)
	}
}

// fail fails the actor. It gets no more messages but those of its stopping.
func fail(ctx actor.Context, cause error) {
	if fate := ctx.Actor().(*shell).fate; fate != nil {
		fate.Failed(cause)
	}
	ctx.(actor.Supervisor).EscalateFailure(errs.From(cause), nil)
}

// failure tells an actor to fail.
type failure struct{ cause error }
