package chaos

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// patience is how long a call may take, beside the times of the faults, before it is said to hang.
const patience = 5 * time.Minute

// conductor starts a run, watches for a hang, and ends it.
type conductor struct {
	lab      *Lab
	in       *injector
	clock    sched.Scheduler // the client's
	ctx      context.Context
	learning *baseline // set for a run with no fault
	hung     chan struct{}

	successes atomic.Int64 // of the steps within calls

	mu           sync.Mutex
	result       Result
	stopWatching func()
}

func (l *Lab) newTrial(scenario Scenario, in *injector) *Trial {
	in.reset(board{Faults: scenario.Faults, Seed: scenario.Seed, Start: in.clock.Now(), Step: -1, Spent: make([]int, len(scenario.Faults))})
	return &Trial{conductor: conductor{
		lab: l, in: in, clock: in.hostOf(client).clock, hung: make(chan struct{}), stopWatching: func() {},
		result: Result{Workload: l.workload.Name, Tasks: append([]string{client}, l.tasks...), Scenario: scenario},
	}}
}

func (t *Trial) conduct(caller context.Context) (*Result, error) {
	var cancel context.CancelFunc
	t.ctx, cancel = context.WithCancel(caller)
	defer cancel()
	if err := t.open(); err != nil {
		t.in.stage.close()
		return nil, err
	}
	t.in.mu.Lock()
	t.in.Start = t.in.clock.Now() // Real nodes take time to start.
	t.in.mu.Unlock()
	finished := make(chan struct{})
	t.clock.Go(func() {
		defer close(finished)
		t.script()
	})
	hasFinished, err := t.in.clock.Wait(caller, finished, t.hung)
	if err != nil { // If that is the caller's, it is returned below.
		t.violate(Ends, "the run did not finish: %v", err)
	}
	t.mu.Lock()
	t.stopWatching()
	t.mu.Unlock()
	t.in.stage.exchange()
	result := t.report()
	if !hasFinished {
		cancel()
		t.clock.Go(func() { t.runtime.Close() })
	}
	if left := t.in.stage.close(); left > 0 && result.Violation == nil {
		result.Violation = violation(LeavesNothing, "%d goroutines still wait after every task has closed", left)
	}
	if err := caller.Err(); err != nil {
		return nil, errs.From(err)
	}
	return result, nil
}

func (t *Trial) open() error {
	w := &t.lab.workload
	options, err := t.in.stage.open(t.ctx)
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
func (c *conductor) report() *Result {
	c.mu.Lock()
	result := c.result
	c.mu.Unlock()
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	result.Strikes = make([]int, len(result.Scenario.Faults))
	for _, s := range c.in.strikes {
		result.Strikes[s.Fault]++
	}
	result.Trace, c.in.IsTracing = c.in.trace, false
	slices.SortStableFunc(result.Trace, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return &result
}

// watch gives what comes next its time.
func (c *conductor) watch(what string) {
	limit := patience
	for _, f := range c.result.Scenario.Faults {
		limit += f.For + f.By
	}
	c.watchAgain(what, limit, 1)
}

// watchAgain gives more time to a call whose steps keep succeeding, and to work that faults keep holding up.
func (c *conductor) watchAgain(what string, limit time.Duration, period int) {
	const maxPeriods = 20
	holds, successes := c.in.holds.Load(), c.successes.Load()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopWatching()
	c.stopWatching = c.in.clock.After(limit, func() {
		switch {
		case c.successes.Load() > successes:
			c.watchAgain(what, limit, 1)
		case c.in.holds.Load() > holds && period < maxPeriods:
			c.watchAgain(what, limit, period+1)
		case !c.hasHung():
			c.violate(Ends, "%s has not ended after %v", what, limit*time.Duration(period))
			close(c.hung)
		}
	})
}

// noteProgress is told of each step that succeeds within a call of many.
func (c *conductor) noteProgress() {
	c.successes.Add(1)
	c.noteOwn(ProgressEvent, "")
}

func (c *conductor) hasHung() bool {
	select {
	case <-c.hung:
		return true
	default:
		return false
	}
}

func (c *conductor) isOver() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.result.Violation != nil || c.ctx.Err() != nil
}

func (c *conductor) sleep(d time.Duration) {
	if d > 0 {
		c.watch("a pause")
		sched.Sleep(c.ctx, c.clock, d)
	}
}

// aftermath is how long the effects of faults can go on after they have stopped.
func (c *conductor) aftermath() time.Duration {
	longest := time.Duration(0)
	for _, f := range c.result.Scenario.Faults {
		if longest = max(longest, f.By); f.Do == StallKernel {
			longest = max(longest, f.For)
		}
	}
	return longest + 2*cmp.Or(c.lab.workload.Timeouts.Silence, 2*time.Second)
}

func (c *conductor) noteOwn(kind EventKind, text string) {
	c.in.note(func() Event { return Event{Kind: kind, Task: client, Text: text} })
}
