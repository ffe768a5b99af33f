package tcp

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// longestSpin is about two wakes of a sleeping thread, which is what a spin saves.
	longestSpin = 100 * time.Microsecond
	// longestRest makes spins that never pay, as across a slow network, cost under a microsecond for each frame.
	longestRest = 256
)

// spinning lets one goroutine of the process spin at a time, so that the others have a core.
var spinning atomic.Bool

// spinner waits without sleeping, for as long as that pays. After each failure, it rests for twice as many waits.
type spinner struct{ rest, resting int }

// spin calls try until it succeeds or the time is up, and reports which. It may decline at once.
func (s *spinner) spin(try func() bool) (done bool) {
	if s.resting > 0 {
		s.resting--
		return false
	}
	if runtime.GOMAXPROCS(0) == 1 || !spinning.CompareAndSwap(false, true) {
		return false
	}
	defer spinning.Store(false)
	for start := time.Now(); !try(); {
		_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) // The other task may be waiting for this core.
		if time.Since(start) > longestSpin {
			s.rest = min(2*s.rest+1, longestRest)
			s.resting = s.rest
			return false
		}
	}
	s.rest /= 2
	return true
}
