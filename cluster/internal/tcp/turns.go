package tcp

import (
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/actors/network"
)

// turns knows whether a reader is taking its turn in a loop that spans tasks: handing over a value, and running the
// few cheap nodes that it enables. The values of loops that are sent meanwhile wait for the end of a turn, and so
// leave together. It can't tell who sends, so another step's loop may wait for one turn too.
type turns struct {
	mu        sync.Mutex
	underway  int
	postponed []*lane
}

// isOfLoop reports whether a frame is a small value of a loop that has already gone round.
func isOfLoop(frame network.Frame) bool {
	return !frame.GetBulk() && frame.GetValue().GetIteration() > 0
}

// take calls turn, and reports whether values were written at its end.
func (t *turns) take(turn func()) (written bool) {
	t.mu.Lock()
	t.underway++
	t.mu.Unlock()
	turn()
	var room [4]*lane
	t.mu.Lock()
	t.underway--
	due := append(room[:0], t.postponed...)
	t.postponed = slices.Delete(t.postponed, 0, len(due))
	t.mu.Unlock()
	for _, q := range due {
		written = q.sendPostponed() || written
	}
	return written
}

// postpone reports whether the end of a turn will send a lane's frame.
func (t *turns) postpone(q *lane, frame network.Frame) bool {
	if !isOfLoop(frame) {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.underway > 0 && !slices.Contains(t.postponed, q) {
		t.postponed = append(t.postponed, q)
	}
	return t.underway > 0
}
