// Package progress lets a call that runs many steps tell its caller of each one that succeeds.
package progress

import "context"

type key struct{}

// With returns a context in which [Report] calls f.
func With(ctx context.Context, f func()) context.Context { return context.WithValue(ctx, key{}, f) }

// Report says that a step has succeeded.
func Report(ctx context.Context) {
	if f, ok := ctx.Value(key{}).(func()); ok {
		f()
	}
}
