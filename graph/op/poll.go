package op

import "iter"

// Poll ends the kernel there with [ErrAborted], after its deferred calls, if the step has
// been aborted. It takes about a nanosecond, and the body of a parallel loop may call it.
func (c *Context) Poll() {
	if c.Aborted.Load() {
		panic(refusal{ErrAborted})
	}
}

// Chunks yields, in order, ranges that together cover 0 to n-1, and calls [Context.Poll]
// before each. It is [Context.Parallel] for work that stays on one thread.
func (c *Context) Chunks(n, cost int) iter.Seq2[int, int] {
	return func(yield func(first, end int) bool) {
		chunk := max(ChunkCost/max(cost, 1), 1)
		for first := 0; first < n; first += chunk {
			if c.Poll(); !yield(first, min(first+chunk, n)) {
				return
			}
		}
	}
}
