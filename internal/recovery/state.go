package recovery

import (
	"context"
	"slices"
	"time"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/cache"
	"github.com/tensortroupe/troupe/internal/model"
)

// deviceStates holds what a model has on each of its cluster's devices, as _SaveState gives it.
type deviceStates []*tensor.Tensor

// modelState saves, restores and steps all that a model has on its cluster's devices.
//
// Each restore starts a term, which the devices remember. Every partition that runs
// here checks the term first, so nothing is ever computed from state that was lost.
type modelState struct {
	*model.Instance
	model       *model.Model
	devices     []device.Name // nil until they have been found
	deviceNames []string
	term        [2]uint64 // a number for this run, and how many restores it has tried
	steps       *cache.Cache[*program]
	saving      program
	restoring   program
}

// program is compiled once, and registered again after each loss.
type program struct {
	model.Binding
	compiled   *compile.Program
	registered *actors.Program
}

// newModelState counts as a change to the model, which from then on doesn't restore itself.
func newModelState(ctx context.Context, m *model.Model) (*modelState, error) {
	s := &modelState{model: m, term: [2]uint64{m.Scheduler.Random()}, steps: cache.New(m.Scheduler, model.MaxPrograms, (*program).unregister)}
	return s, m.OnInstance(ctx, func(in *model.Instance) error {
		if err := in.Changes.Enter(ctx); err != nil {
			return err
		}
		in.Changes.Leave(true)
		s.Instance = in
		return nil
	})
}

func (s *modelState) findDevices(ctx context.Context) error {
	var names []device.Name
	for _, task := range s.Session.Tasks() {
		found, err := s.Session.Devices(ctx, task)
		if err != nil {
			return err
		}
		for _, d := range found {
			names = append(names, d.Name)
		}
	}
	for _, name := range names {
		s.deviceNames = append(s.deviceNames, name.String())
	}
	s.devices, s.restoring.compiled, s.restoring.ChangesState = names, restoringProgram(names), true
	s.saving.compiled = guard(savingProgram(names), names)
	return nil
}

// initial is save for a model that has had no term yet.
func (s *modelState) initial(ctx context.Context) (deviceStates, error) {
	if !s.HasRun() {
		return slices.Repeat(deviceStates{tensor.Of([]tensor.Box{})}, len(s.devices)), nil
	}
	unguarded := &program{compiled: savingProgram(s.devices)}
	defer unguarded.unregister()
	return s.launch(ctx, unguarded)
}

func (s *modelState) save(ctx context.Context) (deviceStates, error) {
	return s.launch(ctx, &s.saving, s.termFeed())
}

func (s *modelState) restore(ctx context.Context, states deviceStates) error {
	s.NoteRun()
	s.term[1]++
	_, err := s.launch(ctx, &s.restoring, append(slices.Clone(states), s.termFeed())...)
	return err
}

func (s *modelState) termFeed() *tensor.Tensor { return tensor.Of(slices.Clone(s.term[:])) }

// run is [model.Model.Run] within the term. It also reports whether the step might have changed state, even if it failed.
func (s *modelState) run(ctx context.Context, step model.Step, timeout time.Duration) (_ model.Tensors, changesState bool, _ error) {
	if timeout > 0 {
		limited, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer s.model.Scheduler.After(timeout, func() { cancel(context.DeadlineExceeded) })()
		ctx = timedContext{limited}
	}
	p, release, err := s.steps.Get(ctx, string(step.AppendKey(nil)), func() (*program, error) {
		b, compiled, err := s.model.Prepare(ctx, s.Compiler, step)
		if err != nil {
			return nil, err
		}
		return &program{Binding: b, compiled: guard(compiled, s.devices)}, nil
	})
	if err != nil {
		return nil, false, err
	}
	defer release()
	results, err := s.launch(ctx, p, append(p.AppendFeeds(nil, step.Feeds), s.termFeed())...)
	if err != nil {
		return nil, p.ChangesState, p.Explain(err)
	}
	return p.Name(results), p.ChangesState, nil
}

// timedContext has a deadline on a scheduler's clock, which ends it with that as its cause.
type timedContext struct{ context.Context }

func (c timedContext) Err() error {
	if context.Cause(c.Context) == context.DeadlineExceeded { //nolint:errorlint // It is the very value.
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}

func (s *modelState) launch(ctx context.Context, p *program, feeds ...*tensor.Tensor) (_ []*tensor.Tensor, err error) {
	if p.registered == nil {
		if p.registered, err = s.Session.Register(ctx, p.compiled); err != nil {
			return nil, err
		}
	}
	if p.ChangesState {
		if err := s.Changes.Enter(ctx); err != nil {
			return nil, err
		}
		defer s.Changes.Leave(true)
	}
	return p.registered.Run(ctx, feeds, nil)
}

func (s *modelState) unregister() {
	for _, p := range append([]*program{&s.saving, &s.restoring}, s.steps.Values()...) {
		p.unregister()
	}
}

func (p *program) unregister() {
	if p.registered != nil {
		p.registered.Close()
		p.registered = nil
	}
}
