package troupe

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/progress"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Sequence is numbered steps for [Model.Supervise] to run in order.
type Sequence struct {
	// ID says what the steps are, such as a name for the data and the settings. A checkpoint with another is refused.
	ID string
	// Steps is how many there are. A later run may have more, and goes on from where this one ended.
	Steps int
	// Step returns step i, from 0. It is asked again for a step that is replayed, and must give the same.
	Step func(i int) (Step, error)
	// Done, if set, gets each step's results: in order, once, and before any checkpoint that includes the step.
	Done func(i int, results Tensors) error
	// Timeout, if set, is a deadline for each try at a step.
	Timeout time.Duration
}

// Recovery is how [Model.Supervise] survives the loss of a task. The zero value is ready to use.
type Recovery struct {
	// Store keeps checkpoints for a later run to resume from. Without one they are only in memory.
	Store CheckpointStore
	// Every is how many steps lie between checkpoints. The default is 100.
	Every int
	// Patience is how long to wait for lost tasks, in all, without getting further. The default is two minutes.
	Patience time.Duration

	// OnLoss, if set, is told of each failure that will be waited out.
	OnLoss func(cause error)
	// OnRestore, if set, is told which step comes next, once a checkpoint is back in place.
	OnRestore func(step int)
}

const (
	defaultEvery    = 100
	defaultPatience = 2 * time.Minute
	firstPause      = 5 * time.Millisecond
	longestPause    = time.Second
)

// Supervise runs a sequence so that each step takes effect exactly once, though tasks
// are lost on the way. It waits for a lost task or device to come back, restores the
// last checkpoint on every task, and goes on from there. A step that changes no state
// is just tried again. Any other error ends the run at once.
//
// If the store has a checkpoint, the run starts from that, and otherwise from the
// model as it is. A checkpoint holds all the model's variables and tables, and the
// counters of its seeded random ops. Other callers may run steps that change none.
//
// It calls the sequence's and the recovery's functions on the caller's goroutine.
// Closing the model ends it with CANCELLED.
func (m *Model) Supervise(ctx context.Context, steps Sequence, recovery Recovery) error {
	if steps.Step == nil {
		return errs.Invalid("the sequence needs a Step function")
	}
	if steps.Steps < 0 || steps.Timeout < 0 || recovery.Every < 0 || recovery.Patience < 0 {
		return errs.Invalid("Steps, Timeout, Every and Patience can't be negative")
	}
	recovery.Every, recovery.Patience = cmp.Or(recovery.Every, defaultEvery), cmp.Or(recovery.Patience, defaultPatience)
	state, err := newModelState(ctx, m)
	if err != nil {
		return err
	}
	s := &supervisor{Sequence: steps, Recovery: recovery, state: state, files: snapshotFiles{store: recovery.Store, memory: m.runtime.eagerSession.Memory()}}
	defer s.state.unregister()
	if err := s.open(ctx); err != nil {
		return err
	}
	for !s.isFinished() {
		began := s.state.scheduler.Now()
		err := s.advance(ctx)
		if lost, ok := err.(loss); ok { //nolint:errorlint // Only its own are waited out, and not the caller's.
			err = s.waitOut(ctx, lost.cause, began)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// supervisor is one call of [Model.Supervise].
type supervisor struct {
	Sequence
	Recovery
	state *modelState
	files snapshotFiles

	origin     checkpointOrigin
	last       *checkpoint // nil until it has one
	isInPlace  bool        // the devices hold what last does, with the steps up to next applied
	hasChanged bool        // some of those steps change state
	isReturn   bool        // the next restore goes back to work that was done before
	next       int
	reported   int // how many steps are behind it for good, as far as Done is concerned

	// Since it last got further.
	isWaiting     bool
	waited, pause time.Duration
}

// loss is an error that may pass, once a task or a device is back.
type loss struct{ cause error }

func (l loss) Error() string { return l.cause.Error() }

// open reads the store's checkpoint, if it has one.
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
		return errs.New(codes.FailedPrecondition, "the checkpoint is from after %d steps, but this run has only %d", s.last.Step, s.Steps)
	}
	s.reported, s.isReturn = s.last.Step, true
	if err := s.files.markFinished(ctx); err != nil {
		return fmt.Errorf("can't write to the store of checkpoints: %w", errs.From(err))
	}
	return nil
}

func (s *supervisor) isFinished() bool {
	return s.isInPlace && s.next == s.Steps && (!s.hasChanged || s.Store == nil)
}

// advance does the next thing.
func (s *supervisor) advance(ctx context.Context) error {
	switch {
	case s.state.devices == nil:
		return s.judge(s.state.findDevices(ctx), false)
	case s.last == nil:
		return s.begin(ctx)
	case !s.isInPlace:
		return s.restore(ctx)
	case s.hasChanged && (s.next%s.Every == 0 || s.next == s.Steps):
		return s.save(ctx)
	}
	return s.step(ctx)
}

// judge marks an error as a loss, if it is one. After a loss the state is still good only if
// the failed work would have changed none, and no task or device is known to have restarted.
func (s *supervisor) judge(err error, changesState bool) error {
	if !isLoss(err) {
		return err
	}
	if s.isInPlace && (changesState || errs.Code(err) == codes.Aborted) {
		s.isInPlace, s.isReturn = false, true
	}
	return loss{err}
}

// begin takes the state that the model came with, to go back to until there is a checkpoint.
func (s *supervisor) begin(ctx context.Context) error {
	states, err := s.state.initial(ctx)
	if errs.Code(err) == codes.Aborted {
		return fmt.Errorf("the model lost its state before the first checkpoint, so load it again: %w", err)
	}
	if err == nil {
		s.last = s.checkpointOf(states)
	}
	return s.judge(err, false)
}

func (s *supervisor) restore(ctx context.Context) error {
	if err := s.last.checkDevices(s.state.deviceNames()); err != nil {
		return err
	}
	if err := s.state.restore(ctx, s.last.states); err != nil {
		return s.judge(err, true)
	}
	s.next, s.isInPlace, s.hasChanged = s.last.Step, true, false
	if s.isReturn && s.OnRestore != nil {
		s.OnRestore(s.next)
	}
	return nil
}

func (s *supervisor) save(ctx context.Context) error {
	states, err := s.state.save(ctx)
	if err != nil {
		return s.judge(err, false)
	}
	s.last, s.hasChanged = s.checkpointOf(states), false
	s.isWaiting, s.waited, s.pause = false, 0, 0
	return s.files.put(ctx, s.last)
}

func (s *supervisor) checkpointOf(states deviceStates) *checkpoint {
	return &checkpoint{checkpointHeader{s.next, s.origin, s.state.deviceNames()}, states}
}

func (s *supervisor) step(ctx context.Context) error {
	step, err := s.Step(s.next)
	if err != nil {
		return err
	}
	results, changesState, err := s.state.run(ctx, step, s.Timeout)
	if err != nil {
		return s.judge(err, changesState)
	}
	progress.Report(ctx)
	s.next++
	if s.hasChanged = s.hasChanged || changesState; !s.hasChanged {
		s.last.Step = s.next // It serves for this step too.
	}
	if s.next <= s.reported {
		return nil
	}
	s.reported, s.isWaiting, s.waited, s.pause = s.next, false, 0, 0
	if s.Done == nil {
		return nil
	}
	return s.Done(s.next-1, results)
}

// waitOut pauses after a try that began at some time, unless its patience has run out.
func (s *supervisor) waitOut(ctx context.Context, cause error, began time.Time) error {
	scheduler := s.state.scheduler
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
	s.pause = min(max(2*s.pause, firstPause), longestPause)
	if errs.Code(cause) == codes.Aborted { // What restarted is back already.
		s.pause = firstPause
	}
	s.isWaiting, s.waited = true, s.waited+s.pause
	passed := make(chan struct{})
	defer scheduler.After(s.pause, func() { close(passed) })()
	if _, err := scheduler.Wait(ctx, passed, nil); err != nil {
		return errs.New(errs.Code(err), "%w while waiting to recover: %v", err, cause)
	}
	return nil
}
