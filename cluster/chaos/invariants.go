package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Invariant is something that must hold in every run.
type Invariant string

// The invariants.
const (
	Ends          Invariant = "each call ends"
	SameBits      Invariant = "a success has the bits of the run with no fault"
	NamesItsCause Invariant = "a failure names an injected cause"
	LeavesNothing Invariant = "no actor, key, handle or buffer is left"
	Recovers      Invariant = "once faults stop, a step succeeds"
)

// Violation is how a run broke an invariant. A run ends at its first.
type Violation struct {
	Invariant Invariant
	Detail    string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("it is not true that %s: %s", v.Invariant, wording.Printable(v.Detail))
}

func violation(invariant Invariant, format string, args ...any) *Violation {
	return &Violation{invariant, fmt.Sprintf(format, args...)}
}

func (c *conductor) violate(invariant Invariant, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.result.Violation == nil && c.ctx.Err() == nil {
		c.result.Violation = violation(invariant, format, args...)
	}
}

// judge holds a call's outcome to the invariants. It returns an error if the workload can't go on.
func (c *conductor) judge(id callID, got outcome) error {
	if c.learning != nil && (got.err == nil || c.lab.workload.keepsGoing) {
		c.learning.add(id, got)
		return nil
	}
	want, isKnown := c.lab.baseline.outcomes[id]
	switch difference := want.differenceFrom(got); {
	case got.err != nil && (difference != "" || isInjected(got.err)):
		c.blame(fmt.Sprint("step ", id.step), got.err)
		return got.err
	case difference != "" && isKnown && !c.lab.baseline.varies[id.step]:
		c.violate(SameBits, "in step %d, %s", id.step, difference)
		return errOver
	}
	return nil
}

// blame finds the fault that caused an error.
func (c *conductor) blame(what string, err error) {
	if c.learning != nil {
		c.learning.failure = cmp.Or(c.learning.failure, fmt.Errorf("%s: %w", what, err))
	}
	c.in.stage.exchange()
	isExplained := isInjected(err) || errors.Is(err, context.DeadlineExceeded) && c.result.Scenario.Timeout > 0 ||
		slices.ContainsFunc(c.in.allStrikes(), func(s strike) bool { return s.explains(c.in.faultOf(s), err) })
	if !isExplained {
		c.violate(NamesItsCause, "%s failed with %s", what, describe(err))
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.result.Errors = append(c.result.Errors, err)
}

func (c *conductor) hasJudged(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.result.Errors, func(judged error) bool { return errors.Is(err, judged) })
}

func isInjected(err error) bool { return strings.Contains(err.Error(), injected) }

var taskInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/job:\w+/replica:\d+/task:\d+`) })

// explains reports whether an error tells of the loss of a task that the strike harmed.
func (s strike) explains(f Fault, err error) bool {
	code := errs.Code(err)
	if f.Do == Cancel {
		return code == codes.Canceled
	}
	var harmed []string // If it is empty, any link may have suffered.
	switch {
	case code != codes.Unavailable && code != codes.Aborted:
		return false
	case classes[f.Do] == onMessage:
		harmed = []string{s.Task, s.From}
	case f.Do == Cut && f.Task != "" && f.Peer != "", f.Do == Cut && f.From != "" && f.To != "":
		harmed = []string{f.Task, f.Peer, f.From, f.To}
	case f.Do.isOneOf(Cut, Slow), f.Do == Freeze && s.Task == client:
	case f.Do.isOneOf(Crash, Restart, Freeze, CrashDevice, StallKernel):
		harmed = []string{s.Task}
	default:
		return false
	}
	return slices.ContainsFunc(taskInText().FindAllString(err.Error(), -1), func(task string) bool {
		return harmed == nil || slices.Contains(harmed, shortName(task))
	})
}

// How many actors of each kind a task may have when no work is left.
var (
	withNoClient     = map[string]int{"task": 1, "peer": math.MaxInt, "device": math.MaxInt}
	whileClientLives = map[string]int{"task": 1, "peer": math.MaxInt, "device": math.MaxInt, "resources": math.MaxInt, "context": 1, "dispatcher": 1, "stream": math.MaxInt}
)

// expectOnly waits for releases to arrive, and if need be for leases to end.
func (c *conductor) expectOnly(when string, allowed map[string]int) {
	const releases = 10 * time.Millisecond
	timeouts := c.lab.workload.Timeouts
	var left []string
	for _, pause := range []time.Duration{0, releases, c.aftermath(), cmp.Or(timeouts.Lease, 10*time.Second) + c.aftermath()} {
		if c.isOver() {
			return
		}
		c.sleep(pause)
		if left = excess(c.in.stage.census(), allowed); len(left) == 0 {
			return
		}
	}
	const maxShown = 8
	c.violate(LeavesNothing, "%s, there are these actors: %s", when, strings.Join(left[:min(len(left), maxShown)], ", "))
}

func excess(census map[string]map[string]int, allowed map[string]int) (left []string) {
	for _, task := range slices.Sorted(maps.Keys(census)) {
		for _, kind := range slices.Sorted(maps.Keys(census[task])) {
			if count := census[task][kind]; count > allowed[kind] {
				left = append(left, fmt.Sprintf("%d of kind %s on %s", count, kind, task))
			}
		}
	}
	return left
}
