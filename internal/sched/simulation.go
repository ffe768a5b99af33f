package sched

import (
	"container/heap"
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// ErrStalled ends a simulated wait that nothing else was going to end.
var ErrStalled = errors.New("the simulation stalled: what was waited for never happened")

// Simulation runs everything on its driver, the goroutine that waits, with a clock that jumps
// to the next event. Events of one instant run in an order that the seed decides. It is a
// [Scheduler] itself, and can have more: see [Simulation.NewProcess]. It is not safe for concurrent use.
type Simulation struct {
	*Process
	// Patience is the most simulated time that one of the driver's waits can take, since heartbeats
	// would keep one going for ever. It starts as an hour. A driver that finds hangs itself sets it to 0, for no limit.
	Patience time.Duration

	random     *rand.Rand
	now        time.Duration
	events     events
	processes  []*Process
	lastActive *Process   // the process of the last event: only its waits, and the simulation's own, may be over
	running    *coroutine // nil unless a spawned function is running
	idle       []*coroutine
	isOver     bool
}

// NewSimulation returns a simulation with nothing to do.
func NewSimulation(seed uint64) *Simulation {
	s := &Simulation{Patience: time.Hour, random: rand.New(rand.NewPCG(seed, 0))}
	s.Process = s.NewProcess(0)
	s.lastActive = s.Process
	return s
}

// NewProcess returns a scheduler whose goroutines each start within some delay. Only its own events may
// end its waits, as when processes share nothing but a network. A thousand then cost no more than three.
func (s *Simulation) NewProcess(startsWithin time.Duration) *Process {
	p := &Process{simulation: s, startsWithin: startsWithin}
	s.processes = append(s.processes, p)
	return p
}

// Sleep lets simulated time pass.
func (s *Simulation) Sleep(d time.Duration) { Sleep(context.Background(), s, d) }

// End fails every wait, now and later, so that no goroutine outlives the simulation. It returns how many there were.
func (s *Simulation) End() (waits int) {
	s.isOver, s.events = true, nil
	for _, p := range s.processes {
		p.Thaw()
		for s.events = nil; p.wakeOne(); {
			waits++
		}
	}
	for _, c := range s.idle {
		c.stop()
	}
	s.idle = nil
	return waits
}

// drive steps until something is over.
func (s *Simulation) drive(isOver func() bool) error {
	for start := s.now; !isOver(); {
		if !s.step() || s.Patience > 0 && s.now-start > s.Patience {
			return ErrStalled
		}
	}
	return nil
}

// step does the next thing, and reports whether there was one.
func (s *Simulation) step() bool {
	if s.lastActive.wakeOne() || s.lastActive != s.Process && s.wakeOne() {
		return true
	}
	for len(s.events) > 0 {
		switch e := heap.Pop(&s.events).(*event); {
		case e.run == nil:
		case e.owner.isFrozen:
			e.owner.held = append(e.owner.held, e)
		default:
			s.now, s.lastActive = e.at, e.owner
			e.run()
			return true
		}
	}
	return false
}

type event struct {
	at    time.Duration
	rank  uint64
	owner *Process
	run   func() // nil if cancelled
}

type events []*event

func (q events) Len() int      { return len(q) }
func (q events) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q events) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].rank < q[j].rank
}
func (q *events) Push(e any) { *q = append(*q, e.(*event)) }
func (q *events) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
