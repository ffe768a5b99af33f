package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// restorer loads a model again when a task has lost its state, if no step had changed that state.
type restorer struct {
	mu         sync.Mutex
	attempt    *restoreAttempt // the newest
	hasGivenUp atomic.Bool     // the model's files have changed
	isClosed   bool
}

// restoreAttempt runs apart from the calls that wait for it, whose deadlines may all be too short.
type restoreAttempt struct {
	cancel context.CancelFunc
	done   chan struct{}
	isDone bool // the restorer's lock guards it
	err    error
}

// OnInstance calls f on the model's instance, and again on the next if that one is replaced.
func (m *Model) OnInstance(ctx context.Context, f func(*Instance) error) error {
	for {
		in, err := m.instance(ctx)
		if err != nil {
			return err
		}
		if err = f(in); err == nil || !m.shouldRetry(in, err) {
			return err
		}
	}
}

// shouldRetry reports whether a step's instance was replaced, or it failed for lack of state that the
// model will restore. Such a step was already on its way when another reported the loss.
func (m *Model) shouldRetry(in *Instance, err error) bool {
	if errors.Is(err, errReplaced) {
		return true
	}
	return errs.Code(err) == codes.FailedPrecondition && in.Session.Losses() > 0 && in.Changes.isUnchanged() && !m.restorer.hasGivenUp.Load()
}

// instance returns the instance for a step to run on, once any restoring is done.
func (m *Model) instance(ctx context.Context) (*Instance, error) {
	in := m.current.Load()
	if in.Session.Losses() == 0 {
		return in, nil
	}
	attempt, err := m.beginRestore(in)
	if attempt == nil {
		return m.current.Load(), err
	}
	if _, err := m.Scheduler.Wait(ctx, attempt.done, nil); err != nil {
		return nil, errs.New(errs.Code(err), "%w while the model was restoring the state that a task had lost", err)
	}
	return m.current.Load(), attempt.err
}

// beginRestore returns the attempt to wait for, or nil if there is to be none.
func (m *Model) beginRestore(lost *Instance) (*restoreAttempt, error) {
	r := &m.restorer
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.isClosed:
		return nil, errModelClosed
	case r.attempt != nil && !r.attempt.isDone:
		return r.attempt, nil
	case m.current.Load() != lost || r.hasGivenUp.Load() || !lost.Changes.isUnchanged():
		return nil, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	attempt := &restoreAttempt{cancel: cancel, done: make(chan struct{})}
	r.attempt = attempt
	m.Scheduler.Go(func() {
		defer close(attempt.done)
		defer cancel()
		err := m.restore(ctx, lost)
		r.mu.Lock()
		defer r.mu.Unlock()
		if attempt.isDone = true; r.isClosed {
			attempt.err = errModelClosed
		} else if err != nil {
			attempt.err = fmt.Errorf("the model can't restore the state that a task has lost: %w", errs.From(err))
		}
	})
	return attempt, nil
}

// restore replaces an instance, unless a step changes it first. If it fails, the next call tries again.
func (m *Model) restore(ctx context.Context, lost *Instance) error {
	if err := m.checkFiles(ctx); err != nil {
		if _, isClosed := lost.programs.State(); !isClosed { // Its steps that need no lost state can go on.
			m.restorer.hasGivenUp.Store(true)
		}
		return err
	}
	if !lost.Changes.retire() {
		return nil
	}
	lost.close(errReplaced) // First, so that no task needs room for both.
	session, err := m.Host.NewSession()
	if err != nil {
		return err
	}
	session.SetMembers(lost.Session.Members()...)
	fresh := m.newInstance(session)
	if err := cmp.Or(fresh.start(ctx), m.checkFiles(ctx)); err != nil {
		fresh.close(errReplaced)
		return err
	}
	m.membersMu.Lock()
	defer m.membersMu.Unlock()
	fresh.Session.SetMembers(lost.Session.Members()...) // The cluster may have been updated meanwhile.
	m.current.Store(fresh)
	return nil
}

func (m *Model) checkFiles(ctx context.Context) error {
	if m.Saved == nil {
		return nil
	}
	return m.Saved.CheckUnchanged(ctx)
}

// close returns when no attempt is running, and none will.
func (r *restorer) close(scheduler sched.Scheduler) {
	r.mu.Lock()
	r.isClosed = true
	attempt := r.attempt
	r.mu.Unlock()
	if attempt != nil {
		attempt.cancel()
		_, _ = scheduler.Wait(context.Background(), attempt.done, nil) // Every step ends.
	}
}
