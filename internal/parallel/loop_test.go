package parallel

import (
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConcurrentLoopsVisitEachIndexOnceAndNeverShareAWorker(t *testing.T) {
	pool := NewPool(4)
	var callers sync.WaitGroup
	for n := range 50 {
		callers.Go(func() {
			visits, busy := make([]int, n), make([]atomic.Bool, pool.Threads())
			pool.For(n, func(worker, i int) {
				if busy[worker].Swap(true) {
					t.Errorf("two calls overlap on worker %d", worker)
				}
				visits[i]++
				busy[worker].Store(false)
			})
			for i, count := range visits {
				if count != 1 {
					t.Errorf("index %d of %d was visited %d times", i, n, count)
				}
			}
		})
	}
	callers.Wait()
}

func TestAHelpersPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if value := recover(); value != "boom" {
			t.Errorf("recovered %v", value)
		}
	}()
	helped := make(chan struct{})
	NewPool(2).For(2, func(worker, _ int) {
		if worker == 0 {
			<-helped
			return
		}
		close(helped)
		panic("boom")
	})
}

func TestLoopsInQuickSuccessionEachFinishTheirOwnCalls(t *testing.T) {
	pool := NewPool(3)
	for round := range 20_000 {
		visits := make([]int, 2+round%4)
		pool.For(len(visits), func(_, i int) { visits[i]++ })
		for i, count := range visits {
			if count != 1 {
				t.Fatalf("in round %d, index %d was visited %d times", round, i, count)
			}
		}
	}
}

func TestHelpersTreatSubnormalsAsTheCallerDoes(t *testing.T) {
	pool := NewPool(2)
	for _, change := range []func() subnormal.Mode{subnormal.Flush, subnormal.Suspend} {
		var flushing [2]bool
		mode, helped := change(), make(chan struct{})
		pool.For(2, func(worker, _ int) {
			if flushing[worker] = subnormal.Flushing(); worker == 0 {
				<-helped
			} else {
				close(helped)
			}
		})
		mode.Restore()
		expect.Equal(t, "the helper flushes", flushing[1], flushing[0])
	}
}
