package chaos

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Allow makes a node that is about to start accept faults from [Lab.RunOn]. Whoever can connect
// to it can then make it fail. Give the configuration its Job and Task first.
func Allow(config *cluster.Config) error {
	a := &agent{newInjector(sched.System{}).newHost(taskName(config.Job, config.Task), sched.System{})}
	config.Faults = a
	if config.Passes == nil {
		config.Passes = new(compile.Passes)
	}
	return a.addPass(config.Passes)
}

// agent is an experiment's hand in a real node.
type agent struct{ *host }

// Install implements [cluster.Faults].
func (a *agent) Install(task *actors.Config) {
	a.host.Install(task)
	task.Answerers[cluster.FaultsTopic] = a.answer
}

// order is a query to an agent. With no board, its answer waits for a strike.
type order struct {
	Board           *board
	Strikes, Events int // how many the experiment has had
}

// dispatch is the answer to an order.
type dispatch struct {
	Strikes []strike
	Events  []Event
	Census  map[string]int
}

func (a *agent) answer(ctx context.Context, query []byte) ([]byte, error) {
	var o order
	if err := json.Unmarshal(query, &o); err != nil || !o.isSound() {
		return nil, errs.Invalid("an experiment sent a malformed order")
	}
	if o.Board != nil {
		a.follow(*o.Board)
	} else if err := a.awaitStrike(ctx, o.Strikes); err != nil {
		return nil, err
	}
	in := a.in
	in.mu.Lock()
	d := dispatch{Strikes: in.strikes[min(o.Strikes, len(in.strikes)):], Events: in.trace[min(o.Events, len(in.trace)):]}
	in.mu.Unlock()
	d.Census = a.count()
	return json.Marshal(d)
}

func (o *order) isSound() bool {
	b := o.Board
	return min(o.Strikes, o.Events) >= 0 && (b == nil || len(b.Spent) == len(b.Faults) &&
		!slices.ContainsFunc(b.Conditions, func(c strike) bool { return c.Fault < 0 || c.Fault >= len(b.Faults) }))
}

// follow takes on the experiment's board.
func (a *agent) follow(b board) {
	in := a.in
	in.mu.Lock()
	if !in.Start.Equal(b.Start) || len(in.Faults) != len(b.Faults) {
		in.reset(board{Spent: b.Spent})
	}
	for i, spent := range in.Spent {
		b.Spent[i] = max(b.Spent[i], spent)
	}
	isFirst, isNewStep := in.Steps == 0, in.Steps != b.Steps
	if in.board = b; isNewStep {
		clear(in.iterations)
	}
	in.mu.Unlock()
	if isNewStep {
		in.setTimers(isFirst)
	}
	if b.IsStopped {
		a.callOffHunts()
	}
	in.wakeWaiters()
}

// awaitStrike also ends when the faults stop, so that no query outlives its run.
func (a *agent) awaitStrike(ctx context.Context, known int) error {
	for {
		in, changed := a.in, make(chan struct{})
		in.mu.Lock()
		hasNews := len(in.strikes) > known || in.IsStopped
		if !hasNews {
			in.waiters = append(in.waiters, func() { close(changed) })
		}
		in.mu.Unlock()
		if hasNews {
			return nil
		}
		if _, err := in.clock.Wait(ctx, changed, nil); err != nil {
			return err
		}
	}
}
