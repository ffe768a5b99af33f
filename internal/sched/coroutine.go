package sched

import "iter"

// coroutine runs spawned functions, one after another. Growing a new stack for each would take an eighth of a simulation's time.
type coroutine struct {
	job     func()
	next    func() (until func() bool, _ bool) // runs the job until it waits, or to its end, when until is nil
	suspend func(until func() bool) bool
	stop    func()
}

func (s *Simulation) idleCoroutine() *coroutine {
	if last := len(s.idle) - 1; last >= 0 {
		c := s.idle[last]
		s.idle = s.idle[:last]
		return c
	}
	c := new(coroutine)
	c.next, c.stop = iter.Pull(func(yield func(func() bool) bool) {
		c.suspend = yield
		for c.job(); yield(nil); {
			c.job()
		}
	})
	return c
}
