package chaos

import (
	"slices"
	"time"
)

// enact does what a fault does to the cluster. Only the experiment's own process calls it.
func (in *injector) enact(f Fault, s strike) {
	isOnTask := func(actions ...Action) func(*Fault, strike) bool {
		return func(other *Fault, c strike) bool { return c.Task == s.Task && other.Do.isOneOf(actions...) }
	}
	switch f.Do {
	case Cancel:
		in.mu.Lock()
		cancel := in.cancelStep
		in.mu.Unlock()
		in.hostOf(client).clock.After(0, cancel)
	case Heal:
		in.lift(func(other *Fault, c strike) bool {
			return other.Do != Crash && is(f.Task, c.Task) && is(f.Peer, other.Peer) && is(f.From, other.From) && is(f.To, other.To)
		})
	case Restart:
		in.stage.kill(s.Task)
		in.lift(isOnTask(Crash, Freeze))
		in.stage.conform(s.Task)
	default:
		in.impose(f, s)
		if f.Do == Crash {
			in.lift(isOnTask(Freeze))
		}
	}
}

func (in *injector) impose(f Fault, s strike) {
	if f.Do == Cut {
		s.Task = f.Task
	}
	in.mu.Lock()
	isStopped := in.IsStopped // A real node's strike may come late.
	if !isStopped {
		in.Conditions = append(slices.Clip(in.Conditions), s)
	}
	in.mu.Unlock()
	if isStopped {
		return
	}
	if f.For > 0 {
		in.clock.After(f.For, func() { in.lift(func(_ *Fault, c strike) bool { return c == s }) })
	}
	in.stage.conform(s.Task)
}

// lift ends some conditions.
func (in *injector) lift(which func(*Fault, strike) bool) {
	var kept, lifted []strike
	in.mu.Lock()
	for _, c := range in.Conditions {
		if which(&in.Faults[c.Fault], c) {
			lifted = append(lifted, c)
		} else {
			kept = append(kept, c)
		}
	}
	in.Conditions = kept
	in.mu.Unlock()
	for _, c := range lifted {
		f := in.faultOf(c)
		in.note(func() Event { return f.event(HealEvent, c) })
		in.stage.conform(c.Task)
	}
	in.wakeWaiters()
}

// stop ends all conditions, and lets no more faults strike.
func (in *injector) stop() {
	in.mu.Lock()
	in.IsStopped = true
	in.mu.Unlock()
	in.lift(func(*Fault, strike) bool { return true })
}

func (in *injector) isStopped() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.IsStopped
}

// conditionOn returns the first condition of a kind that a task is under.
func (in *injector) conditionOn(task string, do Action) (c strike, by time.Duration, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, c := range in.Conditions {
		if f := &in.Faults[c.Fault]; f.Do == do && c.Task == task {
			return c, f.By, true
		}
	}
	return strike{}, 0, false
}

func (in *injector) isUnder(task string, do Action) bool {
	_, _, ok := in.conditionOn(task, do)
	return ok
}

// holdIfCut reports whether a link is cut one way. If so, it calls back when that may have changed.
func (in *injector) holdIfCut(from, to string, then func()) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	isCut := from != "" && slices.ContainsFunc(in.Conditions, func(c strike) bool {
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
