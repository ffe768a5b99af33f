package tensor

import (
	"sync"
	"time"
	"weak"

	"github.com/tensortroupe/troupe/graph/internal/pages"
)

// A block is idle once two sweeps have passed since it was last released.
const (
	sweepInterval = 2 * time.Second
	sweepsToIdle  = 2
)

// sweeper gives the pages of a pool's idle blocks back to the system. The collector would free them
// only minutes later, since an idle process seldom collects. It has a timer only while it watches a block.
type sweeper struct {
	mu      sync.Mutex
	watched []weak.Pointer[block]
}

func (s *sweeper) watch(b *block) {
	if b.sweeps.Swap(sweepsToIdle) == 0 {
		s.add(weak.Make(b))
	}
}

func (s *sweeper) add(b weak.Pointer[block]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watched = append(s.watched, b); len(s.watched) == 1 {
		time.AfterFunc(sweepInterval, s.sweep)
	}
}

func (s *sweeper) sweep() {
	s.mu.Lock()
	watched := s.watched
	s.watched = nil
	s.mu.Unlock()
	for _, pointer := range watched {
		switch b := pointer.Value(); {
		case b == nil:
		case b.sweeps.Add(-1) > 0:
			s.add(pointer)
		case b.refs.CompareAndSwap(0, 1): // Otherwise it is watched again at its next release.
			pages.Discard(b.memory, b.freeList.capacity)
			b.refs.Store(0)
		}
	}
}
