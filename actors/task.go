package actors

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Config describes a task. Only Name and Ops are required.
type Config struct {
	Name     device.Name
	Address  string // where others reach it, for messages
	Ops      *op.Registry
	Passes   *compile.Passes // its function passes run on the components that come here
	Devices  int             // how many CPU devices; at least 1
	Threads  int             // how many threads run kernels at once; by default, as many as the scheduler has at the time
	Sibling  *Task           // if set, a task in this process whose threads it shares instead
	Files    op.Files        // what its kernels may use; by default, nothing
	Network  network.Network // needed to reach other tasks
	Timeouts Timeouts
	Memory   func(bytes int, allocate func()) error // if set, it is asked for room: see [tensor.Pool]
	Log      zerolog.Logger

	Answerers map[string]Answerer // of the queries of [Task.Ask], by topic
	Probe     Probe               // nil but in a fault experiment
	System    *actor.ActorSystem  // by default, one of its own
	Scheduler sched.Scheduler     // by default, the real one
}

// Timeouts bound every wait for something that may never come. Zero means the default.
type Timeouts struct {
	// Connect is how long another task may take to start answering. The default is 10 s.
	Connect time.Duration
	// Silence is how long a link may be silent before it counts as lost. The default is 2 s.
	Silence time.Duration
	// Lease is how long a client's variables outlive its link. The default is 10 s.
	Lease time.Duration
	// Grace is how long a kernel may go on after its step has failed. After that it
	// is abandoned, and its device restarts. The default is 5 s.
	Grace time.Duration
}

// Task is a running task: the root of a tree of actors. It is safe for concurrent use.
type Task struct {
	name      device.Name
	hello     *wire.Hello
	devices   []device.Name
	ops       *op.Registry
	passes    *compile.Passes
	files     op.Files
	network   network.Network
	timeouts  Timeouts
	log       zerolog.Logger
	scheduler sched.Scheduler
	pool      tensor.Pool
	constants op.Constants
	threads   *parallel.Pool
	probe     Probe
	answerers map[string]Answerer

	started    time.Time
	journal    journal
	stepsBegun atomic.Uint64 // as far as the trees have tallied them

	root     *actor.RootContext
	pid      *actor.PID
	gone     chan struct{} // closed when its actors have stopped
	quiet    chan struct{} // closed when their kernels have too
	running  latch
	drainage drainage
	self     *peer // for questions that turn out to be for this task
	tickets  atomic.Uint64
	queries  atomic.Int32 // being answered
	census   census
	lifetime context.Context // ends as gone is closed
	end      context.CancelFunc
}

// Start starts a task.
func Start(config Config) *Task {
	t := &Task{
		name: config.Name, ops: config.Ops, passes: config.Passes, network: config.Network, probe: config.Probe, answerers: config.Answerers,
		files:     cmp.Or[op.Files](config.Files, new(files.Sandbox)),
		scheduler: cmp.Or[sched.Scheduler](config.Scheduler, sched.System{}),
		log:       config.Log.With().Stringer("task", config.Name).Logger(),
		timeouts: Timeouts{
			Connect: cmp.Or(config.Timeouts.Connect, 10*time.Second), Silence: cmp.Or(config.Timeouts.Silence, 2*time.Second),
			Lease: cmp.Or(config.Timeouts.Lease, 10*time.Second), Grace: cmp.Or(config.Timeouts.Grace, 5*time.Second),
		},
		gone: make(chan struct{}), quiet: make(chan struct{}),
	}
	t.lifetime, t.end = context.WithCancel(context.Background())
	t.pool.Limit, t.started = config.Memory, t.scheduler.Now()
	t.threads = config.threadPool(t.scheduler)
	t.drainage.work.open = func() { t.drainage.emptied.settle(struct{}{}, nil) }
	t.hello = &wire.Hello{Protocol: wire.Protocol, Task: t.name.String(), Address: config.Address, Incarnation: t.scheduler.Random()}
	for i := range max(config.Devices, 1) {
		t.devices = append(t.devices, t.name.Device(device.CPU, i))
	}
	for _, kind := range config.Ops.DeviceTypes() {
		t.devices = append(t.devices, t.name.Device(kind, 0))
	}
	for _, name := range t.devices {
		t.hello.Devices = append(t.hello.Devices, name.String())
	}
	if config.System == nil {
		config.System = NewSystem(config.Log)
	}
	t.root, t.self = config.System.Root, &peer{task: t}
	stopReturning := t.returnDeadLetters(config.System.EventStream)
	t.running.open = func() {
		stopReturning()
		close(t.quiet)
	}
	// Without a guardian, a root actor that fails is restarted.
	guardian := actor.NewOneForOneStrategy(0, 0, func(any) actor.Directive { return actor.StopDirective })
	t.pid = t.root.SpawnPrefix(t.props("task", &taskActor{
		Task: t, dialled: map[string]*peer{}, contexts: map[uint64]*actor.PID{}, slots: map[string]*deviceSlot{},
	}, actor.WithGuardian(guardian)), "task")
	return t
}

func (c *Config) threadPool(scheduler sched.Scheduler) *parallel.Pool {
	switch {
	case c.Sibling != nil:
		return c.Sibling.threads
	case c.Threads > 0:
		return parallel.NewPool(c.Threads)
	}
	return parallel.NewFollowingPool(scheduler.Threads)
}

// Accept is the task's [network.Acceptor].
func (t *Task) Accept(link network.Link) network.Receiver {
	p := newPeer(t, "", link)
	t.root.Send(t.pid, adopt{p})
	return p.receiver(0)
}

// Incarnation returns a number that differs each time that a task starts. Its devices share it.
func (t *Task) Incarnation() uint64 { return t.hello.GetIncarnation() }

// Stats counts what is alive on a task.
type Stats struct {
	Actors  int // of every kind
	Handles int // that other tasks can name
	Keys    int // of rendezvous, in running and idle step trees and in collectives
}

// Stats counts what is alive on the task.
func (t *Task) Stats() Stats {
	handles, keys := int(t.census.handles.Load()), int(t.census.keys.Load())
	return Stats{Actors: int(t.census.others.Load()) + handles + keys, Handles: handles, Keys: keys}
}

// connect returns the link to a task, once it is up.
func (t *Task) connect(ctx context.Context, task device.Name, address string) (*peer, error) {
	return t.dial(ctx, dial{task: task, address: address})
}

func (t *Task) dial(ctx context.Context, to dial) (*peer, error) {
	if to.address == "" || t.network == nil {
		return nil, errs.Invalid("task %v is not in the cluster", to.task)
	}
	dialled := new(promise[*peer])
	to.reply = func(link *peer) { dialled.settle(link, nil) }
	t.root.Send(t.pid, to)
	link, err := await(ctx, t, dialled, t.gone)
	if err == nil {
		_, err = await(ctx, t, &link.up, t.gone)
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%w while waiting for task %v at %s", err, to.task, to.address)
	}
	return link, err
}

// Close fails the task's running steps, frees all that it holds, and ends its links.
// It returns when its kernels have stopped, or have been abandoned.
func (t *Task) Close() {
	t.root.Stop(t.pid)
	_, _ = t.scheduler.Wait(context.Background(), t.quiet, nil) // The grace period bounds it.
}

// at fills in where an error happened, unless it says so already.
func (t *Task) at(err error) *errs.Error {
	e := errs.From(err)
	e.Task = cmp.Or(e.Task, t.hello.GetTask())
	return e
}

func (t *Task) closing() *errs.Error { return closing(t.hello) }

func closing(task *wire.Hello) *errs.Error {
	return &errs.Error{Code: codes.Unavailable, Task: task.GetTask(), Message: nameOf(task) + " is closing"}
}

// How many links other tasks may have made to a task, and how many contexts it keeps for them.
const (
	mostLinks    = 16384
	mostContexts = 4096
)

// Messages to the task actor.
type (
	// dial asks for the peer at an address.
	dial struct {
		task    device.Name
		address string
		reply   func(*peer)
		isIdle  bool // no work waits for the link
	}
	// adopt hands over the peer of a link that another task made.
	adopt struct{ peer *peer }
	// openContext hands over the context of a client in this process.
	openContext struct {
		context *contextActor
		opened  *promise[*actor.PID]
	}
)

// taskActor routes frames, and owns the peers, devices and contexts. If it dies the task is over.
type taskActor struct {
	*Task
	dialled  map[string]*peer // by address
	peers    []*peer
	contexts map[uint64]*actor.PID
	slots    map[string]*deviceSlot
}

func (t *taskActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *arrival:
		t.route(ctx, m)
	case dial:
		m.reply(t.findOrDial(ctx, m))
	case adopt:
		if len(t.peers) < mostLinks {
			t.startPeer(ctx, m.peer)
		} else {
			m.peer.accepted.Close()
		}
	case openContext:
		t.contexts[m.context.id] = t.spawn(ctx, "context", m.context)
		m.opened.settle(t.contexts[m.context.id], nil)
	case openBuffers:
		m.buffers.pid = t.spawn(ctx, "buffers", &buffersActor{Buffers: m.buffers})
		m.opened.settle(struct{}{}, nil)
	case borrow:
		t.lend(ctx, m)
	case drain:
		for _, id := range slices.Sorted(maps.Keys(t.contexts)) {
			ctx.Send(t.contexts[id], m)
		}
	case forget:
		t.forget(ctx, m)
	case *actor.Terminated:
		t.prunePeers()
	case *actor.Stopping:
		for _, p := range t.peers {
			p.setCause(t.closing())
		}
		for _, id := range slices.Sorted(maps.Keys(t.contexts)) { // Before the devices and links that they use.
			ctx.Stop(t.contexts[id])
		}
	case *actor.Stopped:
		t.self.questions.close(errClosed)
		t.end()
		close(t.gone)
		t.running.done()
	}
}

func (t *taskActor) route(ctx actor.Context, m *arrival) {
	if m.GetEmpty() != nil {
		t.empty(ctx, m)
		return
	}
	if query := m.GetQuery(); query != nil {
		t.answerQuery(m, query)
		return
	}
	id := m.GetContext()
	if t.contexts[id] == nil && m.isFromClient() && !m.GetAttach().GetRenew() {
		if len(t.contexts) >= mostContexts {
			m.refuse(t.at(errs.New(codes.ResourceExhausted, "task %v serves %d models and runtimes already, which is its limit", t.name, mostContexts)))
			return
		}
		c := newContext(t.Task, id, nil)
		c.isShared = m.GetOpen().GetShared()
		t.contexts[id] = t.spawn(ctx, "context", c)
	}
	if pid := t.contexts[id]; pid != nil {
		ctx.Send(pid, m)
	} else {
		m.refuse(contextUnknown(t.name))
	}
}

func (t *taskActor) findOrDial(ctx actor.Context, m dial) *peer {
	p := t.dialled[m.address]
	if p != nil && p.isIdle && !m.isIdle && !p.up.isSettled.Load() { // Work gets the whole time to connect.
		p.setCause(errs.New(codes.Unavailable, "task %v is being dialled again", m.task))
		ctx.Stop(p.pid)
	}
	if p == nil || p.isLost() || p.expected != m.task {
		p = newPeer(t.Task, m.address, nil)
		p.expected, p.isIdle, t.dialled[m.address] = m.task, m.isIdle, p
		t.startPeer(ctx, p)
	}
	return p
}

func (t *taskActor) startPeer(ctx actor.Context, p *peer) {
	t.peers = append(t.peers, p)
	t.spawn(ctx, "peer", &peerActor{peer: p})
}

func (t *taskActor) prunePeers() {
	live := t.peers[:0]
	for _, p := range t.peers {
		if !p.isLost() {
			live = append(live, p)
		} else if t.dialled[p.address] == p {
			delete(t.dialled, p.address)
		}
	}
	clear(t.peers[len(live):])
	t.peers = live
}

func (t *taskActor) childFailed(ctx actor.Context, child *actor.PID, cause error) {
	defer ctx.Stop(child)
	if t.deviceFailed(child, cause) {
		return
	}
	for _, p := range t.peers {
		if p.pid.Equal(child) {
			p.setCause(cause)
			return
		}
	}
	// A context failed, which is a bug. Frames may be lost with it, and only the end of a link tells of that.
	t.log.Error().Err(cause).Msg("a client's context failed")
	for _, p := range t.peers {
		ctx.Send(p.pid, failure{cause})
	}
}
