package recovery

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/cache"
	"github.com/tensortroupe/troupe/internal/model"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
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

// recoveryScope starts the name of each node that recovery adds. They name no
// device, and so run on their partition's, whatever its type.
const recoveryScope = "troupe.recovery/"

func addNode(part *compile.Part, name, opName string, attrs op.Attrs, inputs ...string) string {
	part.Graph.Node = append(part.Graph.Node, &tfpb.NodeDef{Name: recoveryScope + name, Op: opName, Attr: attrs, Input: inputs})
	return recoveryScope + name
}

// addFeed adds a feed to a program, and returns what gives a part a node for it.
func addFeed(p *compile.Program, name string, dtype tensor.DType) func(*compile.Part) string {
	place := len(p.Feeds)
	p.Feeds, p.Request.Feeds = append(p.Feeds, tensor.Spec{DType: dtype}), append(p.Request.Feeds, name)
	return func(part *compile.Part) string {
		part.Feeds = append(part.Feeds, place)
		return addNode(part, name, "_Arg", op.With("T", dtype, "index", len(part.Feeds)-1))
	}
}

func emptyProgram(devices []device.Name) *compile.Program {
	p := new(compile.Program)
	for _, name := range devices {
		p.Parts = append(p.Parts, compile.Part{Device: name, Graph: new(tfpb.GraphDef)})
	}
	return p
}

// savingProgram fetches each device's state.
func savingProgram(devices []device.Name) *compile.Program {
	p := emptyProgram(devices)
	for i := range p.Parts {
		part := &p.Parts[i]
		addNode(part, "state", "_Retval", op.With("T", tensor.Variant, "index", 0), addNode(part, "save", "_SaveState", nil))
		part.Fetches, p.Request.Fetches = []int{i}, append(p.Request.Fetches, part.Device.String())
	}
	return p
}

// restoringProgram is fed each device's state, and then the term.
func restoringProgram(devices []device.Name) *compile.Program {
	p := emptyProgram(devices)
	states := make([]string, len(devices))
	for i := range p.Parts {
		states[i] = addFeed(p, "state", tensor.Variant)(&p.Parts[i])
	}
	term := addFeed(p, "term", tensor.Uint64)
	for i := range p.Parts {
		addNode(&p.Parts[i], "restore", "_RestoreState", nil, term(&p.Parts[i]), states[i])
	}
	return p
}

// guard gives a program the term as its last feed, and has its parts on these devices check that before anything else.
func guard(p *compile.Program, devices []device.Name) *compile.Program {
	term := addFeed(p, "term", tensor.Uint64)
	for i := range p.Parts {
		part := &p.Parts[i]
		if !slices.Contains(devices, part.Device) { // A client's own device only reads and writes files.
			continue
		}
		nodes := part.Graph.GetNode()
		check := addNode(part, "check", "_CheckState", nil, term(part))
		for _, n := range nodes {
			if len(n.GetInput()) == 0 {
				n.Input = []string{"^" + check}
			}
		}
	}
	return p
}

// isLoss reports whether an error says that a task or a device is away, or has
// restarted. A kernel's error does not, whatever its code, unless it reports such a loss.
func isLoss(err error) bool {
	if code := errs.Code(err); code != codes.Unavailable && code != codes.Aborted {
		return false
	}
	cause := errs.From(err)
	isFromKernel := cause.Node != "" && cause.Device != ""
	return !isFromKernel || strings.HasPrefix(cause.Node, recoveryScope) || strings.HasPrefix(cause.Op, "Collective")
}
