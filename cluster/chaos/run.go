package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// hangTimeout is how long a call may take, beside the times of the faults, before it is said to hang.
const hangTimeout = 5 * time.Minute

func (l *Lab) newTrial(scenario Scenario, in *injector) *Trial {
	in.reset(runState{Faults: scenario.Faults, Seed: scenario.Seed, Start: in.clock.Now(), Step: -1, FireCounts: make([]int, len(scenario.Faults))})
	return &Trial{
		lab: l, in: in, clock: in.hostOf(client).clock, hung: make(chan struct{}), stopWatching: func() {},
		result: Result{Workload: l.workload.Name, Tasks: append([]string{client}, l.tasks...), Scenario: scenario},
	}
}

func (t *Trial) execute(caller context.Context) (*Result, error) {
	var cancel context.CancelFunc
	t.ctx, cancel = context.WithCancel(caller)
	defer cancel()
	if err := t.open(); err != nil {
		t.in.backend.close()
		return nil, err
	}
	t.in.mu.Lock()
	t.in.Start = t.in.clock.Now() // Real nodes take time to start.
	t.in.mu.Unlock()
	finished := make(chan struct{})
	t.clock.Go(func() {
		defer close(finished)
		t.runRounds()
	})
	hasFinished, err := t.in.clock.Wait(caller, finished, t.hung)
	if err != nil { // If that is the caller's, it is returned below.
		t.violate(Ends, "the run did not finish: %v", err)
	}
	t.mu.Lock()
	t.stopWatching()
	t.mu.Unlock()
	t.in.backend.syncState()
	result := t.report()
	if !hasFinished {
		cancel()
		t.clock.Go(func() { t.runtime.Close() })
	}
	if left := t.in.backend.close(); left > 0 && result.Violation == nil {
		result.Violation = &Violation{LeavesNothing, fmt.Sprintf("%d goroutines still wait after every task has closed", left)}
	}
	if err := caller.Err(); err != nil {
		return nil, errs.From(err)
	}
	return result, nil
}

func (t *Trial) open() error {
	w := &t.lab.workload
	options, err := t.in.backend.open(t.ctx)
	if err != nil {
		return err
	}
	own := []troupe.Option{troupe.WithOps(w.Ops...), troupe.WithTimeouts(w.Timeouts), troupe.WithFiles(w.Files...)}
	if t.runtime, err = troupe.New(t.ctx, slices.Concat(own, w.Options, options)...); err != nil {
		return err
	}
	if err = t.in.hostOf(client).addPass(t.runtime.Passes()); err != nil {
		t.runtime.Close()
	}
	return err
}

// report returns the result so far.
func (t *Trial) report() *Result {
	t.mu.Lock()
	result := t.result
	t.mu.Unlock()
	t.in.mu.Lock()
	defer t.in.mu.Unlock()
	result.Fired = make([]int, len(result.Scenario.Faults))
	for _, s := range t.in.firings {
		result.Fired[s.Fault]++
	}
	result.Trace, t.in.IsTracing = t.in.trace, false
	slices.SortStableFunc(result.Trace, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return &result
}

// watch starts the timer after which what comes next counts as hung.
func (t *Trial) watch(what string) {
	limit := hangTimeout
	for _, f := range t.result.Scenario.Faults {
		limit += f.For + f.By
	}
	t.watchAgain(what, limit, 1)
}

// watchAgain gives more time to a call whose steps keep succeeding, and to work that faults keep holding up.
func (t *Trial) watchAgain(what string, limit time.Duration, period int) {
	const maxPeriods = 20
	holds, successes := t.in.holds.Load(), t.successes.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopWatching()
	t.stopWatching = t.in.clock.After(limit, func() {
		switch {
		case t.successes.Load() > successes:
			t.watchAgain(what, limit, 1)
		case t.in.holds.Load() > holds && period < maxPeriods:
			t.watchAgain(what, limit, period+1)
		case !t.hasHung.Swap(true):
			t.violate(Ends, "%s has not ended after %v", what, limit*time.Duration(period))
			close(t.hung)
		}
	})
}

// noteProgress is told of each step that succeeds within a call of many.
func (t *Trial) noteProgress() {
	t.successes.Add(1)
	t.noteOwn(ProgressEvent, "")
}

func (t *Trial) isOver() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.result.Violation != nil || t.ctx.Err() != nil
}

func (t *Trial) sleep(d time.Duration) {
	if d > 0 {
		t.watch("a pause")
		sched.Sleep(t.ctx, t.clock, d)
	}
}

// settleTime is how long the effects of faults can go on after they have stopped.
func (t *Trial) settleTime() time.Duration {
	longest := time.Duration(0)
	for _, f := range t.result.Scenario.Faults {
		if longest = max(longest, f.By); f.Do == StallKernel {
			longest = max(longest, f.For)
		}
	}
	return longest + 2*cmp.Or(t.lab.workload.Timeouts.Silence, 2*time.Second)
}

func (t *Trial) noteOwn(kind EventKind, text string) {
	t.in.note(func() Event { return Event{Kind: kind, Task: client, Text: text} })
}
