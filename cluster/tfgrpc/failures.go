package tfgrpc

import (
	"slices"
	"sync"
)

// mostFailures is ample: a client names a failed operation's output only until it has heard of the failure.
const mostFailures = 64

// failures remembers a context's latest failed operations. A failure ends a stream, and a client may
// send an operation that needs what was lost with it on a new stream. That one must get the first cause.
type failures struct {
	mu     sync.Mutex
	latest []failure
}

type failure struct {
	op    int64
	cause error
}

// note remembers an operation's error, if it has one, and returns that.
func (f *failures) note(op int64, err error) error {
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.latest = slices.Delete(append(f.latest, failure{op, err}), 0, max(len(f.latest)+1-mostFailures, 0))
	}
	return err
}

// behind returns why an operation left no output, or nil. Operations are numbered in order,
// so one that never came was dropped with the stream of the nearest failure before it.
func (f *failures) behind(op int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var nearest failure
	for _, earlier := range f.latest {
		if earlier.op <= op && earlier.op >= nearest.op {
			nearest = earlier
		}
	}
	return nearest.cause
}
