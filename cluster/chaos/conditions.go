package chaos

import (
	"slices"
	"time"
)

// applyToCluster does what a fault does to the cluster. Only the experiment's own process calls it.
func (in *injector) applyToCluster(f Fault, s firing) {
	isOnTask := func(actions ...Action) func(*Fault, firing) bool {
		return func(other *Fault, c firing) bool { return c.Task == s.Task && other.Do.isOneOf(actions...) }
	}
	switch f.Do {
	case Cancel:
		in.mu.Lock()
		cancel := in.cancelStep
		in.mu.Unlock()
		in.hostOf(client).clock.After(0, cancel)
	case Heal:
		in.removeConditions(func(other *Fault, c firing) bool {
			return other.Do != Crash && matchesName(f.Task, c.Task) && matchesName(f.Peer, other.Peer) && matchesName(f.From, other.From) && matchesName(f.To, other.To)
		})
	case Restart:
		in.backend.kill(s.Task)
		in.removeConditions(isOnTask(Crash, Freeze))
		in.backend.reconcile(s.Task)
	default:
		in.addCondition(f, s)
		if f.Do == Crash {
			in.removeConditions(isOnTask(Freeze))
		}
	}
}

func (in *injector) addCondition(f Fault, s firing) {
	if f.Do == Cut {
		s.Task = f.Task
	}
	in.mu.Lock()
	isStopped := in.IsStopped // A real node's firing may come late.
	if !isStopped {
		in.Conditions = append(slices.Clip(in.Conditions), s)
	}
	in.mu.Unlock()
	if isStopped {
		return
	}
	if f.For > 0 {
		in.clock.After(f.For, func() { in.removeConditions(func(_ *Fault, c firing) bool { return c == s }) })
	}
	in.backend.reconcile(s.Task)
}

// removeConditions ends some conditions.
func (in *injector) removeConditions(which func(*Fault, firing) bool) {
	var kept, removed []firing
	in.mu.Lock()
	for _, c := range in.Conditions {
		if which(&in.Faults[c.Fault], c) {
			removed = append(removed, c)
		} else {
			kept = append(kept, c)
		}
	}
	in.Conditions = kept
	in.mu.Unlock()
	for _, c := range removed {
		f := in.faultOf(c)
		in.note(func() Event { return f.event(HealEvent, c) })
		in.backend.reconcile(c.Task)
	}
	in.wakeWaiters()
}

// stop ends all conditions, and lets no more faults fire.
func (in *injector) stop() {
	in.mu.Lock()
	in.IsStopped = true
	in.mu.Unlock()
	in.removeConditions(func(*Fault, firing) bool { return true })
}

func (in *injector) isStopped() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.IsStopped
}

// conditionOn returns the first condition of a kind that a task is under.
func (in *injector) conditionOn(task string, do Action) (c firing, by time.Duration, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, c := range in.Conditions {
		if f := &in.Faults[c.Fault]; f.Do == do && c.Task == task {
			return c, f.By, true
		}
	}
	return firing{}, 0, false
}

func (in *injector) isUnder(task string, do Action) bool {
	_, _, ok := in.conditionOn(task, do)
	return ok
}

// holdIfCut reports whether a link is cut one way. If so, it calls back when that may have changed.
func (in *injector) holdIfCut(from, to string, then func()) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	isCut := from != "" && slices.ContainsFunc(in.Conditions, func(c firing) bool {
		return in.Faults[c.Fault].Do == Cut && in.Faults[c.Fault].isOnLink(from, to)
	})
	if isCut {
		in.waiters = append(in.waiters, then)
	}
	return isCut
}

func (in *injector) wakeWaiters() {
	in.mu.Lock()
	held := in.waiters
	in.waiters = nil
	in.mu.Unlock()
	for _, wake := range held {
		wake()
	}
}
