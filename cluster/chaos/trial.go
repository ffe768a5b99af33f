package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/internal/progress"
	"github.com/tensortroupe/troupe/internal/sched"
)

// Trial is a run, as its workload sees it.
type Trial struct {
	lab       *Lab
	in        *injector
	clock     sched.Scheduler // the client's
	ctx       context.Context
	recording *baseline // set for a run with no fault
	hung      chan struct{}
	hasHung   atomic.Bool

	runtime     *troupe.Runtime
	next        int // the number of the next step
	checkpoints *memoryStore
	successes   atomic.Int64 // of the steps within calls

	mu           sync.Mutex
	result       Result
	stopWatching func()
}

// Call is a use of Troupe within a step. What it returns is compared with what it returned with no fault.
type Call func(ctx context.Context) (troupe.Tensors, error)

// Runtime returns the client's runtime. All the rounds of a run share it.
func (t *Trial) Runtime() *troupe.Runtime { return t.runtime }

// Context returns the context for what a workload does between steps, such as loading a model.
func (t *Trial) Context() context.Context { return t.ctx }

// Checkpoints returns a store in memory, whose writes [FailCheckpoint] can tear. Each round starts with an empty one.
func (t *Trial) Checkpoints() troupe.CheckpointStore { return t.checkpoints }

// Step makes some calls side by side, as the round's next step, and returns the first one's error that has any.
// Since they may have changed some state and not the rest, the workload must then end its round.
func (t *Trial) Step(calls ...Call) error {
	t.next++
	return t.attempt(t.next-1, calls)
}

// Persist is [Trial.Step] for calls that need no state, and change none. It makes them until they succeed,
// and stops the faults if that takes over a few tries. So it returns an error only if the run is over.
func (t *Trial) Persist(calls ...Call) error {
	const tries = 3
	step := t.next
	t.next++
	try := func() error { return t.attempt(step, calls) }
	for range tries {
		if err := try(); err == nil || t.isOver() {
			return err
		}
	}
	return t.retryWithoutFaults(try)
}

func (t *Trial) attempt(step int, calls []Call) (first error) {
	if t.isOver() {
		return errOver
	}
	ctx, cancel := t.stepContext()
	defer cancel()
	t.watch(fmt.Sprint("step ", step))
	t.noteOwn(StepEvent, fmt.Sprint(step))
	t.in.beginStep(step, cancel)
	t.in.backend.syncState()
	for i, got := range t.runConcurrently(ctx, calls) {
		first = cmp.Or(first, t.checkOutcome(callID{step, i}, got))
	}
	t.watch(fmt.Sprint("what the workload does after step ", step))
	return first
}

var errOver = errors.New("the run is over")

func (t *Trial) runConcurrently(ctx context.Context, calls []Call) []outcome {
	outcomes, returned := make([]outcome, len(calls)), make([]chan struct{}, len(calls))
	for i, call := range calls {
		returned[i] = make(chan struct{})
		t.clock.Go(func() {
			defer close(returned[i])
			outcomes[i].results, outcomes[i].err = call(ctx)
			if err := outcomes[i].err; err != nil {
				t.noteOwn(ErrorEvent, describe(err))
			} else {
				t.noteOwn(SuccessEvent, "")
			}
		})
	}
	for _, call := range returned {
		if _, err := t.clock.Wait(context.Background(), call, nil); err != nil { // The simulation has ended.
			return []outcome{{err: err}}
		}
	}
	return outcomes
}

// stepContext returns a context whose deadline, if the scenario gives one, is on the run's own clock.
func (t *Trial) stepContext() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(progress.With(t.ctx, t.noteProgress))
	stop := func() {}
	if timeout := t.result.Scenario.Timeout; timeout > 0 {
		stop = t.clock.After(timeout, func() { cancel(context.DeadlineExceeded) })
	}
	return deadlineContext{ctx}, func() {
		stop()
		cancel(nil)
	}
}

type deadlineContext struct{ context.Context }

func (c deadlineContext) Err() error {
	if c.Context.Err() != nil && errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}

// round runs the workload once.
func (t *Trial) round() error {
	t.next, t.checkpoints = 0, &memoryStore{host: t.in.hostOf(client)}
	t.watch("what the workload does before its first step")
	t.in.beginStep(-1, func() {})
	t.in.backend.syncState()
	err := t.lab.workload.Run(t)
	if err != nil && !t.isOver() && !t.isAttributed(err) {
		t.in.note(func() Event {
			return Event{Kind: ErrorEvent, Task: client, Actor: "between steps", Text: describe(err)}
		})
		t.attribute("the workload", err)
	}
	return err
}

// runRounds is a whole run: a round under faults, another if that fails, one with none, and a look at what is left.
func (t *Trial) runRounds() {
	if t.round() != nil && !t.isOver() {
		_ = t.round() // It has been attributed.
	}
	t.in.mu.Lock()
	t.in.recorded = nil
	t.in.mu.Unlock()
	if !t.isOver() && t.retryWithoutFaults(t.round) == nil {
		t.expectOnly("after the last round", whileClientLives)
	}
	t.in.backend.syncState()
	t.in.endTrace() // The client's leaving would read as another loss.
	t.watch("closing the runtime")
	t.runtime.Close()
	t.expectOnly("after the client has closed", withNoClient)
}

// retryWithoutFaults stops the faults, and then try must succeed. It may first fail on what
// they left: a link that is yet to be found broken, or news of a restart from each.
func (t *Trial) retryWithoutFaults(try func() error) (err error) {
	t.in.stop()
	t.in.backend.syncState()
	pauses := append([]time.Duration{0, t.settleTime()}, make([]time.Duration, len(t.in.allFirings()))...)
	for _, pause := range append(pauses[:min(len(pauses), 2+len(t.lab.tasks))], deviceCooldown) {
		t.sleep(pause)
		if err = try(); err == nil || t.isOver() {
			return err
		}
	}
	t.violate(Recovers, "%s", describe(err))
	return err
}

// deviceCooldown is longer than a device stays down after it has failed too often.
const deviceCooldown = 61 * time.Second
