package actors

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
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

// returnDeadLetters does for a message whose actor is gone altogether what a mailbox does for one whose actor is stopping.
func returnDeadLetters(events *eventstream.EventStream, env *taskenv.Env) (stop func()) {
	subscription := events.Subscribe(func(event any) {
		if letter, ok := event.(*actor.DeadLetterEvent); ok && strings.HasPrefix(letter.PID.GetId()+"/", env.Task.PID.GetId()+"/") {
			if message, ok := letter.Message.(shell.Returnable); ok {
				message.Undelivered()
			}
		}
	})
	return func() { events.Unsubscribe(subscription) }
}
