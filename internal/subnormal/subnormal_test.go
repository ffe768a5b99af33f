//go:build (amd64 || arm64) && !purego

package subnormal_test

import (
	"iter"
	"math"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"

	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

//go:noinline
func productBits(a, b float32) uint32 { return math.Float32bits(a * b) }

// flushed counts which of a subnormal operand and a subnormal result are taken for zero.
func flushed() (count int) {
	for _, bits := range []uint32{productBits(1e-40, 1e30), productBits(1e-20, 1e-20)} {
		if bits == 0 {
			count++
		}
	}
	return count
}

func TestModesNest(t *testing.T) {
	outer := subnormal.Flush()
	subnormal.Flush().Restore()
	afterInner := flushed()
	suspended := subnormal.Suspend()
	whileSuspended := flushed()
	suspended.Restore()
	resumed := flushed()
	outer.Restore()
	subnormal.Suspend().Restore()
	expect.Equal(t, "flushed at each stage", [...]int{afterInner, whileSuspended, resumed, flushed()}, [...]int{2, 0, 2, 0})
}

func TestEachGoroutineKeepsItsOwnMode(t *testing.T) {
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() {
			want := i % 2 * 2
			if want > 0 {
				defer subnormal.Flush().Restore()
			}
			for range 100 {
				if runtime.Gosched(); flushed() != want {
					t.Errorf("goroutine %d has another's mode", i)
					return
				}
			}
		})
	}
	all.Wait()
}

func TestAnExemptFunctionMaySwitchToACoroutine(t *testing.T) {
	next, stop := iter.Pull(slices.Values([]int{7}))
	defer stop()
	defer subnormal.Flush().Restore()
	expect.OK(t, subnormal.Exempt(func(want int) error {
		got, _ := next() // On a locked thread, this would end the process.
		expect.Equal(t, "the value, and what is flushed", [...]int{got, flushed()}, [...]int{want, 0})
		return nil
	})(7))
	expect.Equal(t, "flushed afterwards", flushed(), 2)
}

func TestWaitersForALockKeepNoThreads(t *testing.T) {
	const waiters = 500
	var (
		lock         subnormal.RWMutex
		started, all sync.WaitGroup
	)
	before := pprof.Lookup("threadcreate").Count()
	lock.Lock()
	started.Add(waiters)
	for range waiters {
		all.Go(func() {
			defer subnormal.Flush().Restore()
			started.Done()
			lock.RLock()
			defer lock.RUnlock()
			expect.Equal(t, "flushed after the wait", flushed(), 2)
		})
	}
	started.Wait()
	made := pprof.Lookup("threadcreate").Count() - before
	lock.Unlock()
	all.Wait()
	if made > waiters/2 {
		t.Errorf("%d waiters took %d threads", waiters, made)
	}
}

func BenchmarkFlush(b *testing.B) {
	for b.Loop() {
		subnormal.Flush().Restore()
	}
}
