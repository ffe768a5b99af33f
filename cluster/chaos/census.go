package chaos

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/messages/errs"
)

// census keeps track of a task's actors, to count what is left and to find the victims of faults.
type census struct {
	mu     sync.Mutex
	counts map[string]int // by kind
	prey   []*resident    // those of the kinds that can be crashed
	hunts  []hunt         // that have found no victim yet
}

var preyOf = map[Action]string{CrashDevice: "device", CrashKey: "key", CrashHandle: "handle"}

// resident is a live actor, and its [actors.Fate].
type resident struct {
	actors.Actor
	host  *host
	place int // among the prey, or -1
}

type hunt struct {
	Fault
	strike strike
}

func (h hunt) wants(r *resident) bool {
	return r.Kind == preyOf[h.Do] && (h.Do != CrashDevice || h.isOnDevice(r.Name)) && (h.Do != CrashKey || fits(h.Key, r.Name))
}

// Started implements [actors.Probe].
func (h *host) Started(actor actors.Actor) actors.Fate {
	r := &resident{Actor: actor, host: h, place: -1}
	var hunts []hunt
	h.mu.Lock()
	if h.counts[r.Kind]++; r.Kind == "device" || r.Kind == "key" || r.Kind == "handle" {
		r.place, h.prey = len(h.prey), append(h.prey, r)
		hunts, h.hunts = h.hunts, nil
	}
	h.mu.Unlock()
	for _, waiting := range hunts {
		h.hunt(waiting.Fault, waiting.strike)
	}
	return r
}

// hunt crashes an actor that a fault names or, if there is none, the next to start.
func (h *host) hunt(f Fault, s strike) {
	h.clock.After(0, func() {
		if h.isDead.Load() || h.in.isStopped() {
			return
		}
		wanted := hunt{f, s}
		h.mu.Lock()
		victims := slices.DeleteFunc(slices.Clone(h.prey), func(r *resident) bool { return !wanted.wants(r) })
		if len(victims) == 0 {
			h.hunts = append(h.hunts, wanted)
		}
		h.mu.Unlock()
		if len(victims) > 0 {
			h.in.record(s)
			victim := victims[h.clock.Random()%uint64(len(victims))]
			victim.Crash(s.cause(codes.Internal, "the "+victim.Kind+"'s actor crashed"))
		}
	})
}

func (c *census) callOffHunts() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hunts = nil
}

func (r *resident) String() string { return strings.TrimSpace(r.Kind + " " + r.Name) }

func (r *resident) Failed(cause error) {
	r.host.note(func() Event { return Event{Kind: FailureEvent, Actor: r.String(), Text: describe(cause)} })
}

func (r *resident) Stopped() {
	h := r.host
	h.mu.Lock()
	h.counts[r.Kind]--
	if last := len(h.prey) - 1; r.place >= 0 {
		h.prey[last].place, h.prey[r.place] = r.place, h.prey[last]
		h.prey = h.prey[:last]
	}
	h.mu.Unlock()
	if r.Kind == "step" {
		h.note(func() Event { return Event{Kind: StopEvent, Actor: r.String()} })
	}
}

func (c *census) count() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}

// describe leaves out the calls that led to a panic.
func describe(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return errs.CodeName(errs.Code(err)) + ": " + line
}
