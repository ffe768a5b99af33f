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
	return fmt.Sprintf("the invariant \"%s\" is broken: %s", v.Invariant, wording.Printable(v.Detail))
}

func (t *Trial) violate(invariant Invariant, format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.result.Violation == nil && t.ctx.Err() == nil {
		t.result.Violation = &Violation{invariant, fmt.Sprintf(format, args...)}
	}
}

// checkOutcome holds a call's outcome to the invariants. It returns an error if the workload can't go on.
func (t *Trial) checkOutcome(id callID, got outcome) error {
	if t.recording != nil && (got.err == nil || t.lab.workload.keepsGoing) {
		t.recording.add(id, got)
		return nil
	}
	want, isKnown := t.lab.baseline.outcomes[id]
	switch difference := want.differenceFrom(got); {
	case got.err != nil && (difference != "" || isInjected(got.err)):
		t.attribute(fmt.Sprint("step ", id.step), got.err)
		return got.err
	case difference != "" && isKnown && !t.lab.baseline.varies[id.step]:
		t.violate(SameBits, "in step %d, %s", id.step, difference)
		return errOver
	}
	return nil
}

// attribute finds the fault that caused an error.
func (t *Trial) attribute(what string, err error) {
	if t.recording != nil {
		t.recording.failure = cmp.Or(t.recording.failure, fmt.Errorf("%s: %w", what, err))
	}
	t.in.backend.syncState()
	isExplained := isInjected(err) || errors.Is(err, context.DeadlineExceeded) && t.result.Scenario.Timeout > 0 ||
		slices.ContainsFunc(t.in.allFirings(), func(s firing) bool { return s.explains(t.in.faultOf(s), err) })
	if !isExplained {
		t.violate(NamesItsCause, "%s failed with %s", what, describe(err))
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.result.Errors = append(t.result.Errors, err)
}

func (t *Trial) isAttributed(err error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.result.Errors, func(attributed error) bool { return errors.Is(err, attributed) })
}

func isInjected(err error) bool { return strings.Contains(err.Error(), injected) }

var taskInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/job:\w+/replica:\d+/task:\d+`) })

// explains reports whether an error tells of the loss of a task that the firing harmed.
func (s firing) explains(f Fault, err error) bool {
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
func (t *Trial) expectOnly(when string, allowed map[string]int) {
	const releases = 10 * time.Millisecond
	timeouts := t.lab.workload.Timeouts
	var left []string
	for _, pause := range []time.Duration{0, releases, t.settleTime(), cmp.Or(timeouts.Lease, 10*time.Second) + t.settleTime()} {
		if t.isOver() {
			return
		}
		t.sleep(pause)
		if left = excess(t.in.backend.actorCounts(), allowed); len(left) == 0 {
			return
		}
	}
	const maxShown = 8
	t.violate(LeavesNothing, "%s, there are these actors: %s", when, strings.Join(left[:min(len(left), maxShown)], ", "))
}

func excess(actorCounts map[string]map[string]int, allowed map[string]int) (left []string) {
	for _, task := range slices.Sorted(maps.Keys(actorCounts)) {
		for _, kind := range slices.Sorted(maps.Keys(actorCounts[task])) {
			if count := actorCounts[task][kind]; count > allowed[kind] {
				left = append(left, fmt.Sprintf("%d of kind %s on %s", count, kind, task))
			}
		}
	}
	return left
}
