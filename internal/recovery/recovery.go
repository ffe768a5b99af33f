// Package recovery runs a sequence of steps across the loss of tasks. It takes snapshots of a
// model's state, and replays from the last. The API and its errors call a snapshot a checkpoint.
package recovery

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/model"
	"github.com/tensortroupe/troupe/internal/progress"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	defaultEvery    = 100
	defaultPatience = 2 * time.Minute
	minPause        = 5 * time.Millisecond
	maxPause        = time.Second
)

// Config holds the fields of the root package's Sequence and Recovery, which describe them.
type Config struct {
	ID                string
	Steps, Every      int
	Timeout, Patience time.Duration
	Step              func(i int) (model.Step, error)
	Done              func(i int, results model.Tensors) error
	OnLoss            func(cause error)
	OnRestore         func(step int)
	Store             Store
	Memory            *tensor.Pool // the budget for encoding and decoding snapshots
}

// Run runs the steps so that each takes effect exactly once.
func Run(ctx context.Context, m *model.Model, config Config) error {
	config.Every, config.Patience = cmp.Or(config.Every, defaultEvery), cmp.Or(config.Patience, defaultPatience)
	state, err := newModelState(ctx, m)
	if err != nil {
		return err
	}
	s := &supervisor{Config: config, state: state, files: snapshotFiles{store: config.Store, memory: config.Memory}}
	defer s.state.unregister()
	if err := s.open(ctx); err != nil {
		return err
	}
	for !s.isFinished() {
		began := s.state.model.Scheduler.Now()
		err := s.advance(ctx)
		if lost, ok := err.(loss); ok { //nolint:errorlint // A loss that the caller's functions wrap is not retried.
			err = s.backOff(ctx, lost.cause, began)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// supervisor is one call of [Run].
type supervisor struct {
	Config
	state *modelState
	files snapshotFiles

	origin     origin
	last       *snapshot // nil until it has one
	isRestored bool      // the devices hold what last does, with the steps up to next applied
	hasChanged bool      // some of those steps change state
	isReplay   bool      // the next restore goes back to work that was done before
	next       int
	reported   int // how many steps Done has been given, counting those of earlier runs

	// Since the last progress.
	isWaiting     bool
	waited, pause time.Duration
}

// loss is an error that may pass, once a task or a device is back.
type loss struct{ cause error }

func (l loss) Error() string { return l.cause.Error() }

// open reads the store's snapshot, if it has one.
func (s *supervisor) open(ctx context.Context) (err error) {
	if s.Store == nil {
		return nil
	}
	if s.origin, err = originOf(s.state.model, s.ID); err != nil {
		return err
	}
	if s.last, err = s.files.newest(ctx); s.last == nil {
		return err
	}
	if err := s.last.checkOrigin(s.origin); err != nil {
		return err
	}
	if s.last.Step > s.Steps {
		return errs.New(codes.FailedPrecondition, "the checkpoint was taken after %d steps, but this run has only %d", s.last.Step, s.Steps)
	}
	s.reported, s.isReplay = s.last.Step, true
	if err := s.files.markFinished(ctx); err != nil {
		return fmt.Errorf("can't write to the store of checkpoints: %w", errs.From(err))
	}
	return nil
}

func (s *supervisor) isFinished() bool {
	return s.isRestored && s.next == s.Steps && (!s.hasChanged || s.Store == nil)
}

// advance takes the next action: finding devices, a save, a restore or a step.
func (s *supervisor) advance(ctx context.Context) error {
	switch {
	case s.state.devices == nil:
		return s.classify(s.state.findDevices(ctx), false)
	case s.last == nil:
		return s.begin(ctx)
	case !s.isRestored:
		return s.restore(ctx)
	case s.hasChanged && (s.next%s.Every == 0 || s.next == s.Steps):
		return s.save(ctx)
	}
	return s.step(ctx)
}

// classify marks an error as a loss, if it is one. After a loss the state is still good only if
// the failed work would have changed none, and no task or device is known to have restarted.
func (s *supervisor) classify(err error, changesState bool) error {
	if !isLoss(err) {
		return err
	}
	if s.isRestored && (changesState || errs.Code(err) == codes.Aborted) {
		s.isRestored, s.isReplay = false, true
	}
	return loss{err}
}

// begin takes the state that the model came with, to go back to until there is a snapshot.
func (s *supervisor) begin(ctx context.Context) error {
	states, err := s.state.initial(ctx)
	if errs.Code(err) == codes.Aborted {
		return fmt.Errorf("the model lost its state before the first checkpoint, so load it again: %w", err)
	}
	if err == nil {
		s.last = s.snapshotOf(states)
	}
	return s.classify(err, false)
}

func (s *supervisor) restore(ctx context.Context) error {
	if err := s.last.checkDevices(s.state.deviceNames); err != nil {
		return err
	}
	if err := s.state.restore(ctx, s.last.states); err != nil {
		return s.classify(err, true)
	}
	s.next, s.isRestored, s.hasChanged = s.last.Step, true, false
	if s.isReplay && s.OnRestore != nil {
		s.OnRestore(s.next)
	}
	return nil
}

func (s *supervisor) save(ctx context.Context) error {
	states, err := s.state.save(ctx)
	if err != nil {
		return s.classify(err, false)
	}
	s.last, s.hasChanged = s.snapshotOf(states), false
	s.isWaiting, s.waited, s.pause = false, 0, 0
	return s.files.put(ctx, s.last)
}

func (s *supervisor) snapshotOf(states deviceStates) *snapshot {
	return &snapshot{header{s.next, s.origin, s.state.deviceNames}, states}
}

func (s *supervisor) step(ctx context.Context) error {
	step, err := s.Step(s.next)
	if err != nil {
		return err
	}
	results, changesState, err := s.state.run(ctx, step, s.Timeout)
	if err != nil {
		return s.classify(err, changesState)
	}
	progress.Report(ctx)
	s.next++
	if s.hasChanged = s.hasChanged || changesState; !s.hasChanged {
		s.last.Step = s.next // The state is unchanged, so the snapshot is also this step's.
	}
	if s.next <= s.reported {
		return nil
	}
	s.reported, s.isWaiting, s.waited, s.pause = s.next, false, 0, 0
	return s.Done(s.next-1, results)
}

// backOff pauses after a try that began at some time, unless its patience has run out.
func (s *supervisor) backOff(ctx context.Context, cause error, began time.Time) error {
	scheduler := s.state.model.Scheduler
	if s.isWaiting { // The first try to fail was work, however long it took.
		s.waited += scheduler.Now().Sub(began)
	}
	if s.waited >= s.Patience {
		return fmt.Errorf("gave up after waiting %v to recover: %w", s.Patience, cause)
	}
	if s.OnLoss != nil {
		s.OnLoss(cause)
	}
	s.state.unregister() // A task may come back at another address.
	s.pause = min(max(2*s.pause, minPause), maxPause)
	if errs.Code(cause) == codes.Aborted { // What restarted is back already.
		s.pause = minPause
	}
	s.isWaiting, s.waited = true, s.waited+s.pause
	sched.Sleep(ctx, scheduler, s.pause)
	if err := ctx.Err(); err != nil {
		return errs.New(errs.Code(err), "%w while waiting to recover: %v", err, cause)
	}
	return nil
}
