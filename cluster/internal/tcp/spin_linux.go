package tcp

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// maxSpin is about two wakes of a sleeping thread, which is what a spin saves.
	maxSpin = 100 * time.Microsecond
	// maxStreak bounds what others wait. Until this goroutine sleeps, the runtime may poll no other socket.
	maxStreak = 8
	// maxPenalty makes spins that never pay, as across a slow network, cost under a microsecond for each frame.
	maxPenalty = 256
)

// spinning lets one goroutine of the process spin at a time, so that the others have a core.
var spinning atomic.Bool

// spinner waits without sleeping, for as long as that pays.
type spinner struct {
	streak  int // spins since it last declined
	penalty int // waits to decline after a failure. Failures double it, and successes wear it down
	owed    int // what is left of that
}

// spin calls try until it succeeds or the time is up, and reports which. It may decline at once.
func (s *spinner) spin(try func() bool) (done bool) {
	if s.owed > 0 || s.streak == maxStreak || runtime.GOMAXPROCS(0) == 1 || !spinning.CompareAndSwap(false, true) {
		s.streak, s.owed = 0, max(s.owed-1, 0)
		return false
	}
	defer spinning.Store(false)
	s.streak++
	for start := time.Now(); !try(); {
		_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) // The other task may be waiting for this core.
		if time.Since(start) > maxSpin {
			s.penalty = min(2*s.penalty+1, maxPenalty)
			s.owed = s.penalty
			return false
		}
	}
	s.penalty = s.penalty * 7 / 8
	return true
}
