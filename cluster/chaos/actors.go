package chaos

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/messages/errs"
)

var crashedKind = map[Action]string{CrashDevice: "device", CrashKey: "key", CrashHandle: "handle"}

// liveActor is a live actor, and its [actors.Fate].
type liveActor struct {
	actors.Actor
	host  *host
	place int // among the crashable, or -1
}

// pendingCrash is a crash that looks for its target.
type pendingCrash struct {
	Fault
	firing firing
}

func (h pendingCrash) wants(r *liveActor) bool {
	return r.Kind == crashedKind[h.Do] && (h.Do != CrashDevice || h.isOnDevice(r.Name)) && (h.Do != CrashKey || matchesPattern(h.Key, r.Name))
}

// Started implements [actors.Probe].
func (h *host) Started(actor actors.Actor) actors.Fate {
	r := &liveActor{Actor: actor, host: h, place: -1}
	var pending []pendingCrash
	h.mu.Lock()
	if h.counts[r.Kind]++; r.Kind == "device" || r.Kind == "key" || r.Kind == "handle" {
		r.place, h.crashable = len(h.crashable), append(h.crashable, r)
		pending, h.pending = h.pending, nil
	}
	h.mu.Unlock()
	for _, waiting := range pending {
		h.crashActor(waiting)
	}
	return r
}

// crashActor crashes an actor that a fault names or, if there is none, the next to start.
func (h *host) crashActor(wanted pendingCrash) {
	h.clock.After(0, func() {
		if h.isDead.Load() || h.in.isStopped() {
			return
		}
		h.mu.Lock()
		victims := slices.DeleteFunc(slices.Clone(h.crashable), func(r *liveActor) bool { return !wanted.wants(r) })
		if len(victims) == 0 {
			h.pending = append(h.pending, wanted)
		}
		h.mu.Unlock()
		if len(victims) > 0 {
			h.in.record(wanted.firing)
			victim := victims[h.clock.Random()%uint64(len(victims))]
			victim.Crash(wanted.firing.cause(codes.Internal, "the "+victim.Kind+"'s actor crashed"))
		}
	})
}

func (h *host) cancelPendingCrashes() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pending = nil
}

func (r *liveActor) String() string { return strings.TrimSpace(r.Kind + " " + r.Name) }

func (r *liveActor) Failed(cause error) {
	r.host.note(func() Event { return Event{Kind: FailureEvent, Actor: r.String(), Text: describe(cause)} })
}

func (r *liveActor) Stopped() {
	h := r.host
	h.mu.Lock()
	h.counts[r.Kind]--
	if last := len(h.crashable) - 1; r.place >= 0 {
		h.crashable[last].place, h.crashable[r.place] = r.place, h.crashable[last]
		h.crashable = h.crashable[:last]
	}
	h.mu.Unlock()
	if r.Kind == "step" {
		h.note(func() Event { return Event{Kind: StopEvent, Actor: r.String()} })
	}
}

func (h *host) count() map[string]int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.counts)
}

// describe leaves out the calls that led to a panic.
func describe(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return errs.CodeName(errs.Code(err)) + ": " + line
}
