package tfgrpc

import (
	"context"
	"time"
)

// maxDeadlineMargin bounds how much of a call's time is kept for sending its answer.
const maxDeadlineMargin = 100 * time.Millisecond

// withDeadlineMargin ends a tenth sooner than the call does. At the deadline itself gRPC resets
// the stream, which TensorFlow reports as Cancelled unless its own timer has already fired.
func withDeadlineMargin(call context.Context) (context.Context, context.CancelFunc) {
	deadline, limited := call.Deadline()
	if !limited {
		return call, func() {}
	}
	return context.WithDeadline(call, deadline.Add(-min(time.Until(deadline)/10, maxDeadlineMargin)))
}
