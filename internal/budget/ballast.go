package budget

import (
	"runtime"
	"runtime/metrics"
	"strings"
	"sync/atomic"
)

const (
	ballastBytes = 32 << 20
	// Under a smaller limit, the garbage that a ballast allows would be a large share of it.
	minBallastLimit = 8 * ballastBytes
)

// ballast makes collections rarer while a small heap is making much garbage. Go collects whenever the heap
// has doubled, so a process with a 4 MB heap would otherwise collect for each 3 MB result that it hands out.
// The memory is never written, so it takes only address space. Unlike GOGC, it leaves a large heap alone.
type ballast struct {
	memory atomic.Pointer[strings.Builder]
}

// adjust holds the memory if less than as much again is live, and otherwise drops it.
func (b *ballast) adjust(live int64) {
	switch held := b.size(); {
	case live-held >= ballastBytes:
		b.drop()
	case held == 0:
		memory := new(strings.Builder)
		memory.Grow(ballastBytes) // Unlike make, it doesn't clear.
		b.memory.Store(memory)
	}
}

func (b *ballast) drop() { b.memory.Store(nil) }

func (b *ballast) size() int64 {
	if b.memory.Load() == nil {
		return 0
	}
	return ballastBytes
}

// liveBytes returns what the last collection found in use.
func liveBytes() int64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64())
}

// Collect collects garbage, and returns the bytes that are still in use. The ballast is never among them.
func Collect() int64 {
	idle.mu.Lock() // Otherwise another allocation could bring the ballast back in time to be counted.
	defer idle.mu.Unlock()
	idle.ballast.drop()
	runtime.GC()
	return liveBytes()
}
