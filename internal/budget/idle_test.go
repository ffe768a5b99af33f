package budget

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestGarbageIsCollectedOnceLargeAllocationsStop(t *testing.T) {
	var timers []func()
	r := reclaimer{after: func(_ time.Duration, f func()) *time.Timer {
		timers = append(timers, f)
		return nil
	}}
	r.note(mebibyte, 0)
	expect.Equal(t, "the timers after a small allocation", len(timers), 0)

	block := new([minReclaimed]byte)
	garbage := weak.Make(block)
	r.note(minReclaimed, 0)
	r.note(mebibyte, 0)
	timers[0]()
	expect.Equal(t, "the timers while allocations go on", len(timers), 2)
	runtime.KeepAlive(block)

	timers[1]()
	expect.Equal(t, "the garbage is gone", garbage.Value() == nil, true)
	expect.Equal(t, "the timers once it is", len(timers), 2)
}

func TestABallastLastsWhileASmallHeapAllocates(t *testing.T) {
	var timer func()
	r := reclaimer{after: func(_ time.Duration, f func()) *time.Timer {
		timer = f
		return nil
	}}
	runtime.GC()
	r.note(mebibyte, minBallastLimit)
	expect.Equal(t, "the ballast after a small allocation", r.ballast.size(), 0)
	r.note(minReclaimed, minBallastLimit-1)
	expect.Equal(t, "the ballast under a small limit", r.ballast.size(), 0)
	r.note(mebibyte, minBallastLimit)
	runtime.GC()
	r.note(mebibyte, minBallastLimit)
	expect.Equal(t, "the ballast of a small heap", r.ballast.size(), ballastBytes)

	timer()
	timer()
	expect.Equal(t, "the ballast once allocations have stopped", r.ballast.size(), 0)
}

func TestALargeHeapHasNoBallast(t *testing.T) {
	var b ballast
	b.adjust(0)
	b.adjust(2 * ballastBytes)
	expect.Equal(t, "the ballast once the heap has grown", b.size(), 0)
	b.adjust(ballastBytes)
	expect.Equal(t, "the ballast of a large heap", b.size(), 0)
}

func TestCollectLeavesOutTheBallast(t *testing.T) {
	Collect()
	before := Collect()
	idle.ballast.adjust(0)
	if grown := Collect() - before; grown >= ballastBytes/2 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}
