package tcp

import (
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/actors/network"
)

// turns knows whether a reader is taking its turn in a loop that spans tasks: handing over a value, and running the few
// cheap nodes that it enables. The values sent meanwhile wait for the end of a turn, and so take one write for each link.
type turns struct {
	mu        sync.Mutex
	underway  int
	postponed []*lane
}

func isOfLoop(frame network.Frame) bool {
	return !frame.GetBulk() && frame.GetValue().GetIteration() > 0
}

// take calls turn, and reports whether anything was sent at its end.
func (t *turns) take(turn func()) (sent bool) {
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
		q.sendPostponed()
	}
	return len(due) > 0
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
