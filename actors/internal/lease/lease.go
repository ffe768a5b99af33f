package lease

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
)

// Lease stops a context some time after the last connection from its client has ended. Only that context touches it.
type Lease struct {
	Context *taskenv.Context
	Idle    time.Duration          // if set, it also expires after so long without a renewal
	Ended   wait.Promise[struct{}] // settled as the lease expires, or with the cause if its context fails; anyone may await it

	holders map[any]func() // how to stop watching each connection
	timers  uint64         // that have been started
	cancel  func()
}

// Renew notes a sign of life on a connection. If that is a new one, watch must have ended called at its end.
func (l *Lease) Renew(connection any, watch func(ended func()) (stop func())) {
	if l.holders[connection] == nil {
		if l.holders == nil {
			l.holders = map[any]func(){}
		}
		l.holders[connection] = watch(func() {
			l.Context.Do(func(actor.Context) {
				delete(l.holders, connection)
				l.Start()
			})
		})
	}
	l.expireIn(l.Idle)
}

// Start starts the time running, if no connection holds the lease.
func (l *Lease) Start() {
	if len(l.holders) == 0 {
		l.expireIn(l.Context.Timeouts.Lease)
	}
}

// IsRunning reports whether the context lives only on what is left of the lease.
func (l *Lease) IsRunning() bool { return len(l.holders) == 0 && l.cancel != nil }

// expireIn replaces any timer. For 0 it starts none.
func (l *Lease) expireIn(d time.Duration) {
	if l.timers++; l.cancel != nil {
		l.cancel()
	}
	if l.cancel = nil; d == 0 {
		return
	}
	timer := l.timers
	l.cancel = l.Context.Scheduler.After(d, func() {
		l.Context.Do(func(ctx actor.Context) {
			if timer == l.timers {
				ctx.Stop(ctx.Self())
				l.Ended.Finish(nil)
			}
		})
	})
}

// Close ends the timer and the watches.
func (l *Lease) Close() {
	l.expireIn(0)
	for _, stop := range l.holders {
		stop()
	}
}
