package model

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// firstHold is how long a save first holds new steps back, while it waits for those in flight. One of those may
// be waiting for a new one, as the members of a collective do, so it then lets them go and tries for twice as long.
const firstHold = 100 * time.Millisecond

// ChangeGate is passed by each step that may change an instance's state. It knows whether
// any has, and lets a save run between them. Other steps never touch it.
type ChangeGate struct {
	scheduler sched.Scheduler

	mu         sync.Mutex
	inFlight   int
	hasChanged bool
	isRetired  bool
	hold       *hold // nil unless new steps are held back
}

type hold struct {
	drained chan struct{} // closed when no step is in flight
	ended   chan struct{}
}

// lockBetweenHolds returns with the lock held, unless it fails.
func (g *ChangeGate) lockBetweenHolds(ctx context.Context) error {
	for g.mu.Lock(); g.hold != nil; g.mu.Lock() {
		ended := g.hold.ended
		g.mu.Unlock()
		if _, err := g.scheduler.Wait(ctx, ended, nil); err != nil {
			return errs.New(errs.Code(err), "%w while waiting for a save of the model", err)
		}
	}
	return nil
}

// Enter waits for any save. Unless it fails, the step must call Leave.
func (g *ChangeGate) Enter(ctx context.Context) error {
	if err := g.lockBetweenHolds(ctx); err != nil {
		return err
	}
	defer g.mu.Unlock()
	if g.isRetired {
		return errReplaced
	}
	g.inFlight++
	return nil
}

// Leave ends a step that entered.
func (g *ChangeGate) Leave(mayHaveRun bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hasChanged = g.hasChanged || mayHaveRun
	if g.inFlight--; g.inFlight == 0 && g.hold != nil {
		close(g.hold.drained)
	}
}

// betweenSteps calls f while no step that changes state is in flight.
func (g *ChangeGate) betweenSteps(ctx context.Context, f func() error) error {
	for timeout := firstHold; ; timeout *= 2 {
		if called, err := g.tryBetweenSteps(ctx, timeout, f); called || err != nil {
			return err
		}
		sched.Sleep(ctx, g.scheduler, timeout)
	}
}

func (g *ChangeGate) tryBetweenSteps(ctx context.Context, timeout time.Duration, f func() error) (called bool, err error) {
	if err := g.lockBetweenHolds(ctx); err != nil {
		return false, err
	}
	h := &hold{make(chan struct{}), make(chan struct{})}
	if g.hold = h; g.inFlight == 0 {
		close(h.drained)
	}
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.hold = nil
		close(h.ended)
	}()
	tooLong := make(chan struct{})
	defer g.scheduler.After(timeout, func() { close(tooLong) })()
	switch drained, err := g.scheduler.Wait(ctx, h.drained, tooLong); {
	case err != nil:
		return false, errs.New(errs.Code(err), "%w while waiting for steps that change the model to end", err)
	case drained:
		return true, f()
	}
	return false, nil
}

// reset takes the state as it is now for the state that the model was loaded with.
func (g *ChangeGate) reset() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hasChanged = false
}

// isUnchanged reports whether no step has changed the state, or may be changing it.
func (g *ChangeGate) isUnchanged() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.hasChanged && g.inFlight == 0
}

// retire shuts steps out for good, if the state is unchanged. It reports whether it was.
func (g *ChangeGate) retire() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isRetired = !g.hasChanged && g.inFlight == 0
	return g.isRetired
}

// changesState reports whether a program might leave anything changed. An op that it doesn't know might.
func changesState(p *compile.Program, ops *op.Registry) bool {
	mightChange := func(n *tfpb.NodeDef) bool {
		def := ops.Find(n.GetOp())
		return def == nil || def.ChangesState(n.GetAttr())
	}
	return slices.ContainsFunc(p.Parts, func(part compile.Part) bool { return slices.ContainsFunc(part.Graph.GetNode(), mightChange) })
}
