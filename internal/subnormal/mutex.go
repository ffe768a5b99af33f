package subnormal

import "sync"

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
