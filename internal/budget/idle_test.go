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
	r.note(mebibyte)
	expect.Equal(t, "the timers after a small allocation", len(timers), 0)

	block := new([minReclaimed]byte)
	garbage := weak.Make(block)
	r.note(minReclaimed)
	r.note(mebibyte)
	timers[0]()
	expect.Equal(t, "the timers while allocations go on", len(timers), 2)
	runtime.KeepAlive(block)

	timers[1]()
	expect.Equal(t, "the garbage is gone", garbage.Value() == nil, true)
	expect.Equal(t, "the timers once it is", len(timers), 2)
}
