package tfgrpc

import (
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/messages/errs"
)

// maxFailures is ample: a client names a failed operation's output only until it has heard of the failure.
const maxFailures = 64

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
		f.latest = slices.Delete(append(f.latest, failure{op, err}), 0, max(len(f.latest)+1-maxFailures, 0))
	}
	return err
}

// explain returns the error for an operation's missing output. Operations are numbered in order, so one
// that never came was most likely dropped with the stream of the nearest failure before it.
func (f *failures) explain(op int64, missing string) error {
	switch nearest := f.nearest(op); {
	case nearest.cause == nil:
		return errs.Invalid("%s: operation %d failed, or its output was released", missing, op)
	case nearest.op == op:
		return nearest.cause
	default:
		return errs.New(errs.Code(nearest.cause), "%s: the output was released, or its operation was dropped after this failure: %w", missing, nearest.cause)
	}
}

// nearest returns the failure of an operation, or else of the closest one before it. A function's components
// share a number, and the first to fail has the cause.
func (f *failures) nearest(op int64) (found failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, earlier := range f.latest {
		if earlier.op <= op && (found.cause == nil || earlier.op > found.op) {
			found = earlier
		}
	}
	return found
}
