package chaos

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tensortroupe/troupe/messages/errs"
)

// Summary counts runs by what became of them.
type Summary struct {
	Runs          int `json:"runs"`
	Faults        int `json:"faults"`         // how many times one fired
	Succeeded     int `json:"succeeded"`      // the runs in which no call failed
	FailedCleanly int `json:"failed_cleanly"` // those in which some did, and every invariant held
	Violations    int `json:"violations"`     // those that broke an invariant
}

// Add counts a run.
func (s *Summary) Add(r *Result) {
	s.Runs++
	for _, count := range r.Fired {
		s.Faults += count
	}
	switch {
	case r.Violation != nil:
		s.Violations++
	case len(r.Errors) > 0:
		s.FailedCleanly++
	default:
		s.Succeeded++
	}
}

// Seeds are the random scenarios that [Lab.Explore] runs.
type Seeds struct {
	First, Last uint64
	Timeout     time.Duration // if set, a deadline for each step
}

// Explore simulates the random scenario of each seed, on all cores. It gives each result to
// visit, if that is not nil, in the order of the seeds. Those results have no trace.
func (l *Lab) Explore(ctx context.Context, seeds Seeds, visit func(*Result)) (summary Summary, err error) {
	if seeds.First > seeds.Last {
		return summary, errs.Invalid("the first seed, %d, comes after the last, %d", seeds.First, seeds.Last)
	}
	type run struct {
		result *Result
		err    error
	}
	// Runs leave much garbage in a small heap. These untouched bytes make collections rarer, and change no setting of the process.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	const backlog = 64 // lets other cores go on past a slow run
	pending, cores := make(chan chan run, backlog), make(chan struct{}, runtime.GOMAXPROCS(0))
	running.Go(func() {
		defer close(pending)
		for seed, isLast := seeds.First, false; !isLast; seed++ {
			done := make(chan run, 1)
			select {
			case pending <- done:
			case <-ctx.Done():
				return
			}
			isLast = seed == seeds.Last
			cores <- struct{}{}
			running.Go(func() {
				scenario := l.Random(seed)
				scenario.Timeout = seeds.Timeout
				result, err := l.simulate(ctx, scenario, func(*Trial) {})
				<-cores
				done <- run{result, err}
			})
		}
	})
	for done := range pending {
		r := <-done
		if r.err != nil {
			return summary, r.err
		}
		if summary.Add(r.result); visit != nil {
			visit(r.result)
		}
	}
	if err := ctx.Err(); err != nil {
		return summary, errs.From(err)
	}
	return summary, nil
}

// Shrink returns the run with the fewest of a result's faults that still breaks the same invariant.
func (l *Lab) Shrink(ctx context.Context, failed *Result) (*Result, error) {
	if failed.Violation == nil {
		return nil, errs.Invalid("the run broke no invariant")
	}
	smallest := failed.Scenario
	for i := 0; i < len(smallest.Faults); i++ {
		fewer := smallest
		fewer.Faults = slices.Delete(slices.Clone(smallest.Faults), i, i+1)
		result, err := l.simulate(ctx, fewer, func(*Trial) {})
		if err != nil {
			return nil, err
		}
		if result.Violation != nil && result.Violation.Invariant == failed.Violation.Invariant {
			smallest, i = fewer, -1 // Without this one, another may have become needless.
		}
	}
	return l.Run(ctx, smallest)
}
