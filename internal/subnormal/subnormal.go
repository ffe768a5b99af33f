// Package subnormal sets the processor to take subnormal floats for zeros, as operands and as results.
// TensorFlow does so on every thread that runs kernels, so its answers depend on it.
//
// The setting is a thread's, so a goroutine that flushes is locked to its thread. No other goroutine
// sees the setting, and no new thread inherits it. On processors other than amd64 and arm64, or with
// the build tag purego, the package does nothing.
package subnormal

import (
	"runtime"
	"sync"
)

// unmanaged is true if there is no such setting, or if a C library has changed it for the whole process.
var unmanaged = flushBits == 0 || control()&flushBits != 0

// Mode is a setting to go back to. The zero value is whichever the goroutine has.
type Mode struct {
	control uint32
	differs bool
}

// Flush makes the calling goroutine flush subnormals, and returns the mode that it had.
// That takes about as long as a small kernel, so one call should cover many:
//
//	defer subnormal.Flush().Restore()
func Flush() Mode { return change(flushBits) }

// Suspend stops any flushing, and returns the mode that the goroutine had. It is for one that is about
// to wait: a locked goroutine keeps its thread, wakes slowly, and can't switch to a coroutine.
func Suspend() Mode { return change(0) }

func change(bits uint32) Mode {
	old := control()
	if unmanaged || old&flushBits == bits {
		return Mode{}
	}
	set(old&^flushBits | bits)
	return Mode{old, true}
}

// Restore goes back to m. The goroutine that got m must call it.
func (m Mode) Restore() {
	if m.differs {
		set(m.control)
	}
}

// set keeps the thread locked for as long as it flushes.
func set(bits uint32) {
	if bits&flushBits != 0 {
		runtime.LockOSThread()
		setControl(bits)
	} else {
		setControl(bits)
		runtime.UnlockOSThread()
	}
}

// Flushing reports whether [Flush] is in force on the calling goroutine.
func Flushing() bool { return !unmanaged && control()&flushBits != 0 }

// Exempt returns a function that calls f with Go's usual arithmetic. It is for the host's code,
// which may not expect flushing or a locked thread. A nil f stays nil.
func Exempt[T any](f func(T) error) func(T) error {
	if f == nil {
		return nil
	}
	return func(argument T) error {
		defer Suspend().Restore()
		return f(argument)
	}
}

// Yield is [runtime.Gosched] for a goroutine that may be flushing.
func Yield() {
	defer Suspend().Restore()
	runtime.Gosched()
}

// RWMutex is a [sync.RWMutex] whose waiters stop flushing while they wait. It is for a lock that kernels
// may hold for long: each waiter would otherwise keep a thread, and Go ends a process that has 10,000.
type RWMutex struct{ sync.RWMutex }

// Lock locks m for writing.
func (m *RWMutex) Lock() {
	if !m.TryLock() {
		defer Suspend().Restore()
		m.RWMutex.Lock()
	}
}

// RLock locks m for reading.
func (m *RWMutex) RLock() {
	if !m.TryRLock() {
		defer Suspend().Restore()
		m.RWMutex.RLock()
	}
}
