// Package eager is the client's side of eager execution: it places ops, sends them to their devices' streams, and tracks their handles.
// Most programs use it through package troupe.
package eager

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/collective"
	"github.com/tensortroupe/troupe/actors/internal/step"
	"github.com/tensortroupe/troupe/actors/internal/stream"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// maxInFlight is how many asynchronous operations may be unfinished. The next waits for half of them.
const maxInFlight = 4096

// Options say how a client's operations run.
type Options struct {
	// Async makes an operation return as soon as it is queued.
	Async bool
	// Explicit makes it an error for an op's input to be on another device, rather than copying it.
	Explicit bool
	// NoMirrors makes a tensor cross to a task each time that it is needed there, rather than once.
	NoMirrors bool
	// Compile is for functions. Its Cluster is ignored.
	Compile compile.Options
}

// Client runs a session's operations one by one, on any device. It is safe for concurrent use.
type Client struct {
	host       *step.Table
	streams    *stream.Set
	resolver   *collective.Resolver
	cluster    compile.Cluster
	options    Options
	cpu        *site // of this process
	dispatcher *actor.PID
	inFlight   atomic.Int64
	firstError atomic.Pointer[errs.Error] // since the last Wait
	lastGroup  atomic.Int32

	mu         sync.Mutex
	library    *graph.Library
	remotes    map[device.Name]*remoteContext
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

// New returns a session's client. Only package actors can call it.
func New(streams *stream.Set, resolver *collective.Resolver, cluster compile.Cluster, options Options) (*Client, error) {
	host := streams.Programs
	library, err := graph.NewLibrary(host.Ops)
	if err != nil {
		return nil, err
	}
	e := &Client{
		host: host, streams: streams, resolver: resolver, cluster: cluster, options: options, cpu: siteOf(host.Devices[0]), library: library,
		remotes: map[device.Name]*remoteContext{}, sites: map[string]*site{}, signatures: map[string]*signature{},
	}
	return e, host.Call(&host.Owner, func(ctx actor.Context) { e.dispatcher = host.Spawn(ctx, "dispatcher", newDispatcher(e)) })
}

func (e *Client) tell(message any) { e.host.Send(e.dispatcher, message) }

// ClusterChanged must follow a change of the session's members. Handles on the tasks that stay are unharmed.
func (e *Client) ClusterChanged() {
	e.mu.Lock()
	clear(e.sites)
	e.mu.Unlock()
	e.forgetSignatures()
}

// AddFunctions adds functions, which can then be run like ops.
func (e *Client) AddFunctions(functions ...*tfpb.FunctionDef) error {
	return e.changeLibrary(func(l *graph.Library) (*graph.Library, error) { return l.With(functions...) })
}

// RemoveFunction removes a function. Calls that have been made still run.
func (e *Client) RemoveFunction(name string) error {
	defer e.forgetSignatures()
	return e.changeLibrary(func(l *graph.Library) (*graph.Library, error) { return l.Without(name) })
}

func (e *Client) changeLibrary(change func(*graph.Library) (*graph.Library, error)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	changed, err := change(e.library)
	if err == nil {
		e.library = changed
	}
	return err
}

// Put returns a handle to a copy of t on a device, or in this process if that is "".
func (e *Client) Put(ctx context.Context, t *tensor.Tensor, device string) (*Handle, error) {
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

func (e *Client) constant(t *tensor.Tensor) *value {
	v := e.newValue(t.DType(), nil, nil)
	v.Settle(t.Keep(), nil)
	return v
}

// Pack returns one handle that stands for several resources, each on its own device.
// An op that takes it, alone or in a function, gets the one on the device where it runs.
func (e *Client) Pack(handles ...*Handle) (*Handle, error) {
	components, err := e.useAll(handles)
	if err != nil {
		return nil, err
	}
	watchAll(handles)
	packed := e.newValue(tensor.Resource, siteOf(e.host.Name.Device(compositeType, 0)), nil)
	packed.components = components
	packed.Settle(nil, nil)
	for i, c := range components {
		if c.dtype != tensor.Resource || c.components != nil {
			err = errs.Invalid("only resource handles can be packed, but handle %d is a %v on %s", i, c.dtype, c.home().text)
		}
	}
	if err == nil {
		err = onDistinctDevices(components)
	}
	if err != nil {
		packed.Release()
		return nil, err
	}
	return newHandle(packed), nil
}

func onDistinctDevices(values []*value) error {
	if len(values) == 0 {
		return errs.Invalid("at least one handle is needed")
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
func (e *Client) useAll(handles []*Handle) ([]*value, error) {
	values := make([]*value, 0, len(handles))
	for i, h := range handles {
		v, err := h.use()
		if err == nil {
			if values = append(values, v); v.eager != e {
				err = errs.Invalid("the handle belongs to another runtime")
			}
		}
		if err != nil {
			stream.Release(values)
			return nil, errs.Invalid("input %d: %w", i, err)
		}
	}
	return values, nil
}

// Run runs an op or calls a function, and returns handles to its outputs.
func (e *Client) Run(ctx context.Context, o Op, handles ...*Handle) ([]*Handle, error) {
	inputs, err := e.useAll(handles)
	if err != nil {
		return nil, err
	}
	defer stream.Release(inputs)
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
func (e *Client) submit(ctx context.Context, work *operation) ([]*Handle, error) {
	err := ctx.Err()
	if err == nil && e.inFlight.Load() >= maxInFlight {
		err = e.awaitFewer(ctx, maxInFlight/2)
	}
	if err == nil && e.host.IsGone() {
		err = wait.ErrClosed
	}
	if err != nil {
		work.discard()
		return nil, errs.From(err)
	}
	if e.options.Async {
		e.inFlight.Add(1)
		e.tell(work)
	} else if err := e.runAndWait(ctx, work); err != nil {
		stream.Release(work.outputs)
		return nil, err
	}
	handles := make([]*Handle, len(work.outputs))
	for i, output := range work.outputs {
		handles[i] = newHandle(output)
	}
	return handles, nil
}

func (e *Client) runAndWait(ctx context.Context, work *operation) error {
	if len(work.pieces) == 1 { // While its caller waits, no other operation can depend on it.
		work.pieces[0].Deadline, _ = ctx.Deadline()
	}
	offered := work.caller.During(func() { e.tell(work) })
	if offered != nil && offered.WorkIfBelow(op.ChunkCost) { // Watching a context costs more than such an op.
		offered = nil
	}
	if ctx.Done() != nil && !work.outcome.IsSettled() {
		stop := e.host.Scheduler.OnDone(ctx, func() {
			e.host.Explain(ctx.Err(), func(cause error) {
				work.outcome.Finish(cause)
				e.tell(cancelOperation{work, cause})
			})
		})
		defer stop()
	}
	if offered != nil {
		offered.WorkForCaller()
	}
	_, err := work.outcome.Await(context.Background(), e.host.Scheduler, e.host.Gone)
	return err
}

func (e *Client) awaitFewer(ctx context.Context, limit int) error {
	w := &awaitFewer{limit: limit}
	e.tell(w)
	_, err := w.reached.Await(ctx, e.host.Scheduler, e.host.Gone)
	return err
}

// Wait waits until no operation is unfinished, and returns the first error of any since
// the last Wait. If ctx ends first it cancels them all, so that their devices are free again.
func (e *Client) Wait(ctx context.Context) error {
	err := e.awaitFewer(ctx, 0)
	if err != nil && ctx.Err() != nil {
		explained := new(wait.Promise[struct{}])
		e.host.Explain(ctx.Err(), func(cause error) {
			e.tell(cancelAll{cause})
			explained.Finish(cause)
		})
		_, err = explained.Await(context.Background(), e.host.Scheduler, e.host.Gone)
	}
	if first := e.firstError.Swap(nil); first != nil {
		return first
	}
	return err
}
