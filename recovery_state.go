package troupe

import (
	"context"
	"slices"
	"time"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// deviceStates holds what a model has on each of its cluster's devices, as _SaveState gives it.
type deviceStates []*tensor.Tensor

// modelState saves, restores and steps all that a model has on its cluster's devices.
//
// Each restore starts a term, which the devices remember. Every partition that runs
// here checks the term first, so nothing is ever computed from state that was lost.
type modelState struct {
	*instance
	scheduler sched.Scheduler
	devices   []device.Name // nil until they have been found
	term      [2]uint64     // a number for this run, and how many restores it has tried
	steps     []*supervised
	saving    supervised
	restoring supervised
}

// supervised is a program that is compiled once, and registered again after each loss.
type supervised struct {
	binding
	key          string
	compiled     *compile.Program
	changesState bool
	registered   *actors.Program
}

// newModelState counts as a change to the model, which from then on doesn't restore itself.
func newModelState(ctx context.Context, m *Model) (*modelState, error) {
	s := &modelState{scheduler: m.runtime.scheduler, term: [2]uint64{m.runtime.scheduler.Random()}}
	return s, m.onInstance(ctx, func(in *instance) error {
		if err := in.changes.enter(ctx); err != nil {
			return err
		}
		in.changes.leave(true)
		s.instance = in
		return nil
	})
}

func (s *modelState) findDevices(ctx context.Context) error {
	var names []device.Name
	for _, task := range s.session.Tasks() {
		found, err := s.session.Devices(ctx, task)
		if err != nil {
			return err
		}
		for _, d := range found {
			names = append(names, d.Name)
		}
	}
	s.devices, s.restoring.compiled, s.restoring.changesState = names, restoringProgram(names), true
	s.saving.compiled = guard(savingProgram(names), names)
	return nil
}

func (s *modelState) deviceNames() []string {
	names := make([]string, len(s.devices))
	for i, name := range s.devices {
		names[i] = name.String()
	}
	return names
}

// initial is save for a model that has had no term yet.
func (s *modelState) initial(ctx context.Context) (deviceStates, error) {
	if !s.hasRun() {
		return slices.Repeat(deviceStates{tensor.Of([]tensor.Box{})}, len(s.devices)), nil
	}
	unguarded := &supervised{compiled: savingProgram(s.devices)}
	defer unguarded.unregister()
	return s.launch(ctx, unguarded)
}

func (in *instance) hasRun() bool {
	in.programs.mu.Lock()
	defer in.programs.mu.Unlock()
	return in.programs.uses > 0
}

func (s *modelState) save(ctx context.Context) (deviceStates, error) {
	return s.launch(ctx, &s.saving, s.termFeed())
}

func (s *modelState) restore(ctx context.Context, states deviceStates) error {
	s.noteRun()
	s.term[1]++
	_, err := s.launch(ctx, &s.restoring, append(slices.Clone(states), s.termFeed())...)
	return err
}

func (in *instance) noteRun() {
	in.programs.mu.Lock()
	defer in.programs.mu.Unlock()
	in.programs.uses++
}

func (s *modelState) termFeed() *tensor.Tensor { return tensor.Of(slices.Clone(s.term[:])) }

// run is [Model.Run] within the term. It also reports whether the step might have changed state, even if it failed.
func (s *modelState) run(ctx context.Context, step Step, timeout time.Duration) (_ Tensors, changesState bool, _ error) {
	if timeout > 0 {
		limited, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer s.scheduler.After(timeout, func() { cancel(context.DeadlineExceeded) })()
		ctx = timedContext{limited}
	}
	p, err := s.programFor(ctx, step)
	if err != nil {
		return nil, false, err
	}
	var feeds []*tensor.Tensor
	for _, key := range p.feedKeys {
		feeds = append(feeds, step.Feeds[key])
	}
	results, err := s.launch(ctx, p, append(append(feeds, p.defaults...), s.termFeed())...)
	if err != nil {
		return nil, p.changesState, p.explain(err)
	}
	fetched := make(Tensors, len(results))
	for i, key := range p.fetchKeys {
		fetched[key] = results[i]
	}
	return fetched, p.changesState, nil
}

// timedContext has a deadline on a scheduler's clock, which ends it with that as its cause.
type timedContext struct{ context.Context }

func (c timedContext) Err() error {
	if context.Cause(c.Context) == context.DeadlineExceeded { //nolint:errorlint // It is the very value.
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}

func (s *modelState) programFor(ctx context.Context, step Step) (*supervised, error) {
	key := string(appendKey(nil, step))
	if i := slices.IndexFunc(s.steps, func(p *supervised) bool { return p.key == key }); i >= 0 {
		return s.steps[i], nil
	}
	b, err := s.model.bind(step)
	if err != nil {
		return nil, err
	}
	compiled, err := s.compiler.Compile(ctx, b.request)
	if err != nil {
		return nil, errs.From(err)
	}
	compiled.Request.Feeds = slices.Concat(b.feedKeys, b.request.Feeds[len(b.feedKeys):])
	p := &supervised{binding: b, key: key, changesState: changesState(compiled, s.model.runtime.ops)}
	p.compiled = guard(compiled, s.devices)
	if len(s.steps) == maxPrograms {
		s.steps[0].unregister()
		s.steps = slices.Delete(s.steps, 0, 1)
	}
	s.steps = append(s.steps, p)
	return p, nil
}

func (s *modelState) launch(ctx context.Context, p *supervised, feeds ...*tensor.Tensor) (_ []*tensor.Tensor, err error) {
	if p.registered == nil {
		if p.registered, err = s.session.Register(ctx, p.compiled); err != nil {
			return nil, err
		}
	}
	if p.changesState {
		if err := s.changes.enter(ctx); err != nil {
			return nil, err
		}
		defer s.changes.leave(true)
	}
	return p.registered.Run(ctx, feeds, nil)
}

func (s *modelState) unregister() {
	for _, p := range append([]*supervised{&s.saving, &s.restoring}, s.steps...) {
		p.unregister()
	}
}

func (p *supervised) unregister() {
	if p.registered != nil {
		p.registered.Close()
		p.registered = nil
	}
}
