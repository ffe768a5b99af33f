package actors

import (
	"context"
	"sync/atomic"
)

// drain goes down to every step tree of a task that is about to close.
type drain struct{}

// drainage follows a task's step trees and eager ops, so that it can close when the last has ended.
type drainage struct {
	begun   atomic.Bool
	work    latch
	emptied promise[struct{}]
}

// Drain makes the task refuse new steps and eager ops, and returns when those that it has
// a part in have ended, or ctx has. It waits for the whole of each step, since the step
// would fail if it lost any of its tasks.
func (t *Task) Drain(ctx context.Context) error {
	if !t.drainage.begun.Swap(true) {
		t.root.Send(t.pid, drain{})
		t.drainage.work.done()
	}
	_, err := await(ctx, t, &t.drainage.emptied, t.gone)
	return err
}
