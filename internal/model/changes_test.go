package model

import (
	"testing"
	"testing/synctest"

	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestASaveLetsThroughAStepThatARunningOneWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, saved := &ChangeGate{scheduler: sched.System{}}, make(chan error, 1)
		expect.OK(t, gate.Enter(t.Context()))
		go func() {
			saved <- gate.betweenSteps(t.Context(), func() error {
				expect.Equal(t, "the steps in flight during the save", gate.inFlight, 0)
				return nil
			})
		}()
		synctest.Wait()
		expect.Equal(t, "whether the save holds steps back", gate.hold != nil, true)
		expect.OK(t, gate.Enter(t.Context()))
		expect.Equal(t, "the saves that have ended", len(saved), 0)
		gate.Leave(true)
		gate.Leave(true)
		expect.OK(t, <-saved)
	})
}
