package actors

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// mostInFlight is how many asynchronous operations may be unfinished. The next waits for half of them.
const mostInFlight = 4096

// EagerOptions say how a client's operations run.
type EagerOptions struct {
	// Async makes an operation return as soon as it is queued.
	Async bool
	// Explicit makes it an error for an op's input to be on another device, rather than copying it.
	Explicit bool
	// NoMirrors makes a tensor cross to a task each time that it is needed there, rather than once.
	NoMirrors bool
	// Compile is for functions. Its Cluster is ignored.
	Compile compile.Options
}

// Eager runs a client's operations one by one, on any device. It is safe for concurrent use.
type Eager struct {
	task       *Task
	session    *Session
	context    *contextActor
	options    EagerOptions
	host       *site
	dispatcher *actor.PID
	inFlight   atomic.Int64
	firstError atomic.Pointer[errs.Error] // since the last Wait
	lastGroup  atomic.Int32

	mu         sync.Mutex
	library    *graph.Library
	outposts   map[device.Name]*outpost
	sites      map[string]*site
	signatures map[string]*signature
}

// Op is an op or a function to run.
type Op struct {
	Name  string
	Attrs op.Attrs // but those that its inputs imply
	// Device is where it runs. An op that takes a resource runs beside that instead.
	// Without a Device, it runs where its first input is, or else in this process.
	Device string

	isCopy bool // so its input may be anywhere
}

// NewEager returns the session's eager client. A session must have no more than one.
func (s *Session) NewEager(options EagerOptions) (*Eager, error) {
	library, err := graph.NewLibrary(s.task.ops)
	if err != nil {
		return nil, err
	}
	e := &Eager{
		task: s.task, session: s, context: s.context, options: options, host: siteOf(s.task.devices[0]), library: library,
		outposts: map[device.Name]*outpost{}, sites: map[string]*site{}, signatures: map[string]*signature{},
	}
	if err := s.context.spawnChild("dispatcher", newDispatcher(e), func(pid *actor.PID) { e.dispatcher = pid }); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Eager) tell(message any) { e.task.root.Send(e.dispatcher, message) }

// SetMembers changes the cluster. Handles on the tasks that stay are unharmed.
func (e *Eager) SetMembers(members ...Member) {
	e.session.SetMembers(members...)
	e.mu.Lock()
	clear(e.sites)
	e.mu.Unlock()
	e.forgetSignatures()
}

// AddFunctions adds functions, which can then be run like ops.
func (e *Eager) AddFunctions(functions ...*tfpb.FunctionDef) error {
	return e.changeLibrary(func(l *graph.Library) (*graph.Library, error) { return l.With(functions...) })
}

// RemoveFunction removes a function. Calls that have been made still run.
func (e *Eager) RemoveFunction(name string) error {
	defer e.forgetSignatures()
	return e.changeLibrary(func(l *graph.Library) (*graph.Library, error) { return l.Without(name) })
}

func (e *Eager) changeLibrary(change func(*graph.Library) (*graph.Library, error)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	changed, err := change(e.library)
	if err == nil {
		e.library = changed
	}
	return err
}

// Put returns a handle to a copy of t on a device, or in this process if that is "".
func (e *Eager) Put(ctx context.Context, t *tensor.Tensor, device string) (*Handle, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	h := newHandle(e.constant(t))
	if device == "" {
		return h, nil
	}
	defer h.Release()
	return h.CopyTo(ctx, device)
}

func (e *Eager) constant(t *tensor.Tensor) *value {
	v := e.newValue(t.DType(), nil, nil)
	v.settle(t.Keep(), nil)
	return v
}

// Pack returns one handle that stands for several resources, each on its own device.
// An op that takes it, alone or in a function, gets the one on the device where it runs.
func (e *Eager) Pack(handles ...*Handle) (*Handle, error) {
	components, err := e.useAll(handles)
	if err != nil {
		return nil, err
	}
	watchAll(handles)
	packed := e.newValue(tensor.Resource, siteOf(e.task.name.Device(compositeType, 0)), nil)
	packed.components = components
	packed.settle(nil, nil)
	for i, c := range components {
		if c.dtype != tensor.Resource || c.components != nil {
			err = errs.Invalid("only resource handles can be packed, but handle %d is a %v on %s", i, c.dtype, c.home().text)
		}
	}
	if err == nil {
		err = onDistinctDevices(components)
	}
	if err != nil {
		packed.release()
		return nil, err
	}
	return newHandle(packed), nil
}

func onDistinctDevices(values []*value) error {
	if len(values) == 0 {
		return errs.Invalid("it takes at least one handle")
	}
	seen := map[device.Name]bool{}
	for _, v := range values {
		if seen[v.home().name] {
			return errs.Invalid("each handle must be on a device of its own, but two are on %s", v.home().text)
		}
		seen[v.home().name] = true
	}
	return nil
}

// useAll returns the handles' values, which the caller must release.
func (e *Eager) useAll(handles []*Handle) ([]*value, error) {
	values := make([]*value, 0, len(handles))
	for i, h := range handles {
		v, err := h.use()
		if err == nil {
			if values = append(values, v); v.eager != e {
				err = errs.Invalid("it belongs to another runtime")
			}
		}
		if err != nil {
			releaseValues(values)
			return nil, errs.Invalid("input %d: %w", i, err)
		}
	}
	return values, nil
}

// Run runs an op or calls a function, and returns handles to its outputs.
func (e *Eager) Run(ctx context.Context, o Op, inputs ...*Handle) ([]*Handle, error) {
	return e.run(ctx, o, inputs)
}

func (e *Eager) run(ctx context.Context, o Op, handles []*Handle) ([]*Handle, error) {
	inputs, err := e.useAll(handles)
	if err != nil {
		return nil, err
	}
	defer releaseValues(inputs)
	work := new(operation)
	work.pieces, work.outputs = work.onePiece[:0], work.oneOutput[:0]
	if err := e.plan(ctx, work, o, inputs); err != nil {
		work.discard()
		return nil, err
	}
	if slices.ContainsFunc(work.pieces, func(p *piece) bool { return p.at != nil }) {
		watchAll(handles)
	}
	return e.submit(ctx, work)
}

// submit hands an operation to the dispatcher and, unless the client is asynchronous, waits for it.
func (e *Eager) submit(ctx context.Context, work *operation) ([]*Handle, error) {
	err := ctx.Err()
	if err == nil && e.inFlight.Load() >= mostInFlight {
		err = e.awaitFewer(ctx, mostInFlight/2)
	}
	if err == nil && e.isClosed() {
		err = errClosed
	}
	if err != nil {
		work.discard()
		return nil, errs.From(err)
	}
	if e.options.Async {
		e.inFlight.Add(1)
		e.tell(work)
	} else if err := e.runAndWait(ctx, work); err != nil {
		releaseValues(work.outputs)
		return nil, err
	}
	handles := make([]*Handle, len(work.outputs))
	for i, output := range work.outputs {
		handles[i] = newHandle(output)
	}
	return handles, nil
}

func (e *Eager) isClosed() bool {
	select {
	case <-e.context.gone:
		return true
	default:
		return false
	}
}

func (e *Eager) runAndWait(ctx context.Context, work *operation) error {
	lent := work.caller.during(func() { e.tell(work) })
	if lent != nil && lent.isTiny() { // Watching a context costs more than such an op.
		lent.workForCaller()
		lent = nil
	}
	if ctx.Done() != nil && !work.outcome.isSettled.Load() {
		stop := e.task.scheduler.OnDone(ctx, func() {
			e.context.rounds.explain(ctx.Err(), func(cause error) {
				work.outcome.settle(struct{}{}, cause)
				e.tell(cancelOperation{work, cause})
			})
		})
		defer stop()
	}
	if lent != nil {
		lent.workForCaller()
	}
	_, err := await(context.Background(), e.task, &work.outcome, e.context.gone)
	return err
}

func (e *Eager) awaitFewer(ctx context.Context, most int) error {
	w := &awaitFewer{most: most}
	e.tell(w)
	_, err := await(ctx, e.task, &w.reached, e.context.gone)
	return err
}

// Wait waits until no operation is unfinished, and returns the first error of any since
// the last Wait. If ctx ends first it cancels them all, so that their devices are free again.
func (e *Eager) Wait(ctx context.Context) error {
	err := e.awaitFewer(ctx, 0)
	if err != nil && ctx.Err() != nil {
		explained := new(promise[struct{}])
		e.context.rounds.explain(ctx.Err(), func(cause error) {
			e.tell(cancelAll{cause})
			explained.settle(struct{}{}, cause)
		})
		_, err = await(context.Background(), e.task, explained, e.context.gone)
	}
	if first := e.firstError.Swap(nil); first != nil {
		return first
	}
	return err
}
