package tfgrpc

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestACallOutOfTimeIsAnsweredBeforeItsStreamIsReset(t *testing.T) {
	endless := unary("Endless", func(ctx context.Context, _ *struct{}) (*struct{}, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	for limit, want := range map[time.Duration]time.Duration{
		200 * time.Millisecond: 180 * time.Millisecond,
		time.Minute:            time.Minute - maxDeadlineMargin,
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now() // On the bubble's clock, so the result is exact.
			call, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			_, err := endless.Handler(nil, call, func(any) error { return nil }, nil)
			if took := time.Since(began); took != want || status.Code(err) != codes.DeadlineExceeded {
				t.Errorf("a call limited to %v ended after %v with %v, want DeadlineExceeded after %v", limit, took, err, want)
			}
		})
	}
}
