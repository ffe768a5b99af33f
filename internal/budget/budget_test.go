package budget

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

const mebibyte = 1 << 20

func withRoom(room int64) *Budget {
	runtime.GC()
	used, _ := measure()
	return New("the test", used+room)
}

func TestTheDefaultRefusesWhatTheMachineDoesNotHave(t *testing.T) {
	total, err := memlimit.FromSystem()
	expect.OK(t, err)
	b := New("the test", 0)
	err = b.Allocate(int(total), func() { t.Error("the memory was taken") })
	expect.Error(t, err, codes.ResourceExhausted, "the memory budget of the test")
	expect.OK(t, b.Allocate(2*maxCredit, func() {}))
}

func TestGarbageIsNoReasonToRefuse(t *testing.T) {
	b := withRoom(48 * mebibyte)
	var block []byte
	for range 8 {
		block = nil
		expect.OK(t, b.Allocate(32*mebibyte, func() { block = make([]byte, 32*mebibyte) }))
	}
	expect.Error(t, b.Allocate(32*mebibyte, func() {}), codes.ResourceExhausted)
	runtime.KeepAlive(block)
}

func TestRequestsAtOnceAreNotGivenTheSameRoom(t *testing.T) {
	b := withRoom(56 * mebibyte)
	var blocks [16][]byte
	var allowed atomic.Int32
	var requests sync.WaitGroup
	for i := range blocks {
		requests.Go(func() {
			_ = b.Allocate(16*mebibyte, func() {
				runtime.Gosched()
				blocks[i] = make([]byte, 16*mebibyte)
				allowed.Add(1)
			})
		})
	}
	requests.Wait()
	expect.Equal(t, "the requests that were allowed", allowed.Load(), 3)
	runtime.KeepAlive(&blocks)
}
