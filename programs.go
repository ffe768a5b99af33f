package troupe

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// maxPrograms is how many kinds of step a model keeps compiled. Past it, the one that was used longest ago goes.
const maxPrograms = 128

// program is a compiled kind of step.
type program struct {
	binding
	*actors.Program
	key          string
	signature    string
	fetches      []string // as the step gave them
	changesState bool
	fills        []string      // see [fillsOf]
	settled      chan struct{} // closed when it has been compiled, or has failed to be

	// The cache's lock guards the rest.
	isReady   bool
	isEvicted bool
	users     int
	lastUse   uint64
}

// programCache compiles each kind of step once, and counts the steps in flight.
type programCache struct {
	scheduler sched.Scheduler
	awaited   func() string // what holds up the compiling of a step
	drained   chan struct{} // closed when it is, and no step is in flight

	mu       sync.Mutex
	byKey    map[string]*program
	newest   *program // the last that was found, to spare a run of like steps their keys
	uses     uint64
	refusal  error // set once it is closed
	inFlight int
}

func (c *programCache) init(scheduler sched.Scheduler, awaited func() string) {
	c.scheduler, c.awaited, c.drained, c.byKey = scheduler, awaited, make(chan struct{}), map[string]*program{}
}

func appendKey(key []byte, step Step) []byte {
	var few [8]string
	feeds := few[:0]
	for name := range step.Feeds {
		feeds = append(feeds, name)
	}
	slices.Sort(feeds)
	for _, names := range [...][]string{{step.Signature}, feeds, step.Fetches, step.Targets} {
		for _, name := range names {
			key = append(binary.AppendUvarint(key, uint64(len(name))+1), name...)
		}
		key = append(key, 0)
	}
	return key
}

// matches reports whether a step has the program's key.
func (p *program) matches(step Step) bool {
	return step.Signature == p.signature && slices.Equal(step.Fetches, p.fetches) && slices.Equal(step.Targets, p.request.Targets) &&
		len(step.Feeds) == len(p.feedKeys) && !slices.ContainsFunc(p.feedKeys, func(key string) bool { return step.Feeds[key] == nil })
}

// acquire returns a step's program, which the caller must release.
func (c *programCache) acquire(ctx context.Context, step Step, prepare func(context.Context, Step, *program) error) (*program, error) {
	c.mu.Lock()
	if p := c.newest; p != nil && c.refusal == nil && p.matches(step) {
		c.use(p)
		c.mu.Unlock()
		return p, nil
	}
	c.mu.Unlock()
	var short [256]byte
	key := appendKey(short[:0], step)
	for {
		c.mu.Lock()
		p := c.byKey[string(key)]
		switch {
		case c.refusal != nil:
			defer c.mu.Unlock()
			return nil, c.refusal
		case p == nil:
			p = &program{key: string(key), signature: step.Signature, fetches: slices.Clone(step.Fetches), settled: make(chan struct{})}
			c.byKey[p.key] = p
			c.use(p)
			c.mu.Unlock()
			return c.settle(p, prepare(ctx, step, p))
		case p.isReady:
			c.newest = p
			c.use(p)
			c.mu.Unlock()
			return p, nil
		}
		c.mu.Unlock()
		if _, err := c.scheduler.Wait(ctx, p.settled, nil); err != nil { // If it failed, that may have been its caller's deadline, so try again.
			return nil, errs.New(errs.Code(err), "%w while waiting for %s", err, c.awaited())
		}
	}
}

func (c *programCache) use(p *program) {
	c.uses++
	p.users, p.lastUse = p.users+1, c.uses
	c.inFlight++
}

func (c *programCache) settle(p *program, err error) (*program, error) {
	c.mu.Lock()
	if p.isReady = err == nil; err != nil && !p.isEvicted {
		delete(c.byKey, p.key)
	}
	c.mu.Unlock()
	close(p.settled)
	if err != nil {
		c.release(p)
		return nil, err
	}
	c.evict(maxPrograms)
	return p, nil
}

func (c *programCache) release(p *program) {
	c.mu.Lock()
	p.users--
	c.inFlight--
	isOver, isLast := p.users == 0 && p.isReady && p.isEvicted, c.refusal != nil && c.inFlight == 0
	c.mu.Unlock()
	if isOver {
		p.Close()
	}
	if isLast {
		close(c.drained)
	}
}

// evict forgets programs until only so many are left. Each is closed once no step is using it.
func (c *programCache) evict(keep int) {
	var evicted []*program
	c.mu.Lock()
	c.newest = nil
	for _, p := range slices.SortedFunc(maps.Values(c.byKey), func(a, b *program) int { return cmp.Compare(a.lastUse, b.lastUse) }) {
		if p.isEvicted = len(c.byKey) > keep; p.isEvicted {
			delete(c.byKey, p.key)
		}
		if p.isEvicted && p.users == 0 {
			evicted = append(evicted, p)
		}
	}
	c.mu.Unlock()
	for _, p := range evicted {
		p.Close()
	}
}

func (c *programCache) isClosed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusal != nil
}

// close refuses new steps with an error, and waits for those in flight.
func (c *programCache) close(refusal error) {
	c.mu.Lock()
	c.refusal = refusal
	isBusy := c.inFlight > 0
	c.mu.Unlock()
	if isBusy {
		_, _ = c.scheduler.Wait(context.Background(), c.drained, nil) // Every step ends.
	}
}
