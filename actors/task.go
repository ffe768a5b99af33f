package actors

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/tfpb"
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

	SkipsPacking bool // kernels keep no packed copy of their weights

	Answerers map[string]Answerer // of the queries of [Task.Ask], by topic
	Probe     Probe               // nil but in a fault experiment
	System    *actor.ActorSystem  // by default, one of its own

	scheduled //nolint:unused // Package sched reaches it.
}

// scheduled lets a simulation give a task its scheduler, and a client wait through that.
type scheduled = sched.Slot //nolint:unused // Package sched reaches it.

// Timeouts bound every wait for something that may never come. Zero means the default.
type Timeouts struct {
	// Connect is how long another task may take to start answering. The default is 10 s.
	Connect time.Duration
	// Silence is how long a link may be silent before it counts as lost. The default is 2 s.
	Silence time.Duration
	// Lease is how long a client's variables outlive its link. The default is 10 s.
	Lease time.Duration
	// Grace is how long a kernel may go on after its step has failed. After that it
	// is abandoned, and its client loses its variables on that device. The default is 5 s.
	Grace time.Duration
}

// Task is a running task: the root of a tree of actors. It is safe for concurrent use.
type Task struct {
	env     taskenv.Env
	links   *link.Table
	pulls   rendezvous.Pulls
	queries queries
	drained wait.Promise[struct{}]
	quiet   chan struct{} // closed when its actors have stopped, and their kernels have too

	// Only its actor touches these.
	devices  *resources.Devices
	contexts map[uint64]*contextActor
}

// Start starts a task.
func Start(config Config) *Task {
	t := &Task{quiet: make(chan struct{}), contexts: map[uint64]*contextActor{}}
	env := &t.env
	config.describe(env)
	if config.System == nil {
		config.System = NewSystem(config.Log)
	}
	if config.Probe != nil {
		env.WrapOp = config.Probe.Op
		env.Observe = func(kind, name string, crash func(error)) shell.Observer {
			return config.Probe.Started(Actor{kind, name, crash})
		}
	}
	env.Root, env.Task.Gone = config.System.Root, make(chan struct{})
	t.links, t.pulls.Env, t.queries.answerers = link.NewTable(env, config.Network), env, config.Answerers
	t.devices = resources.NewDevices(env)
	t.queries.lifetime, t.queries.end = context.WithCancel(context.Background())
	// Without a guardian, a root actor that fails is restarted.
	guardian := actor.NewOneForOneStrategy(0, 0, func(any) actor.Directive { return actor.StopDirective })
	env.Task.PID = env.Root.SpawnPrefix(env.Props("task", taskActor{t}, actor.WithGuardian(guardian)), "task")
	stopReturning := returnDeadLetters(config.System.EventStream, env)
	env.Work.Open = func() { t.drained.Finish(nil) }
	env.Running.Open = func() {
		stopReturning()
		close(t.quiet)
	}
	return t
}

// describe fills in what a task's actors share.
func (c *Config) describe(env *taskenv.Env) {
	env.Name, env.Ops, env.Passes, env.Pool.Limit, env.SkipsPacking = c.Name, c.Ops, c.Passes, c.Memory, c.SkipsPacking
	env.Files, env.Scheduler = cmp.Or[op.Files](c.Files, new(files.Sandbox)), sched.Of(c)
	env.Log, env.Started = c.Log.With().Stringer("task", c.Name).Logger(), env.Scheduler.Now()
	env.Timeouts = Timeouts{
		Connect: cmp.Or(c.Timeouts.Connect, 10*time.Second), Silence: cmp.Or(c.Timeouts.Silence, 2*time.Second),
		Lease: cmp.Or(c.Timeouts.Lease, 10*time.Second), Grace: cmp.Or(c.Timeouts.Grace, 5*time.Second),
	}
	switch {
	case c.Sibling != nil:
		env.Threads = c.Sibling.env.Threads
	case c.Threads > 0:
		env.Threads = parallel.NewPool(c.Threads)
	default:
		env.Threads = parallel.NewFollowingPool(env.Scheduler.Threads)
	}
	for i := range max(c.Devices, 1) {
		env.Devices = append(env.Devices, c.Name.Device(device.CPU, i))
	}
	for _, kind := range c.Ops.DeviceTypes() {
		env.Devices = append(env.Devices, c.Name.Device(kind, 0))
	}
	env.Hello = &wire.Hello{Protocol: wire.Protocol, Task: c.Name.String(), Address: c.Address, Incarnation: env.Scheduler.Random()}
	for _, name := range env.Devices {
		env.Hello.Devices = append(env.Hello.Devices, name.String())
	}
}

// Accept is the task's [network.Acceptor].
func (t *Task) Accept(accepted network.Link) network.Receiver { return t.links.Accept(accepted) }

// Incarnation returns a number that differs each time that a task starts. Its devices share it.
func (t *Task) Incarnation() uint64 { return t.env.Hello.GetIncarnation() }

// Timeouts returns the task's, with their defaults filled in.
func (t *Task) Timeouts() Timeouts { return t.env.Timeouts }

// Devices returns the task's devices. The caller must not change the slice.
func (t *Task) Devices() []device.Name { return t.env.Devices }

// Stats counts what is alive on a task.
type Stats struct {
	Actors  int // of every kind
	Handles int // that other tasks can name
	Keys    int // of rendezvous, in running and idle step trees and in collectives
}

// Stats counts what is alive on the task.
func (t *Task) Stats() Stats {
	return Stats{Actors: int(t.env.Actors.Load()), Handles: int(t.env.Handles.Load()), Keys: int(t.env.Keys.Load())}
}

// Import returns a frozen copy of the tensor that p describes, if the task has room for it.
func (t *Task) Import(p *tfpb.TensorProto) (value *tensor.Tensor, err error) {
	if refused := t.env.Pool.Take(tensor.DeclaredBytes(p), 1, func() { value, err = tensor.FromProto(p) }); refused != nil {
		return nil, refused
	}
	if err != nil {
		return nil, err
	}
	return value.Freeze(), nil
}

// Drain makes the task refuse new steps and eager ops, and returns when those that it has
// a part in have ended, or ctx has. It waits for the whole of each step, since the step
// would fail if it lost any of its tasks.
func (t *Task) Drain(ctx context.Context) error {
	if !t.env.IsDraining.Swap(true) {
		t.env.Send(t.env.Task.PID, taskenv.Drain{})
		t.env.Work.Done()
	}
	_, err := t.drained.Await(ctx, t.env.Scheduler, t.env.Task.Gone)
	return err
}

// Close fails the task's running steps, frees all that it holds, and ends its links.
// It returns when its kernels have stopped, or have been abandoned.
func (t *Task) Close() {
	t.env.Root.Stop(t.env.Task.PID)
	_, _ = t.env.Scheduler.Wait(context.Background(), t.quiet, nil) // The grace period bounds it.
}

// NewSystem returns an actor system, which any number of tasks can share.
func NewSystem(log zerolog.Logger) *actor.ActorSystem {
	// Below this level Proto.Actor logs every failure, and the whole of each dead letter.
	log = log.Level(max(log.GetLevel(), zerolog.WarnLevel))
	system := actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(zerolog.NewSlogHandler(log)) }),
		actor.WithDeadLetterThrottleInterval(time.Millisecond), // A goroutine lives this long after each.
	)
	// The registry of names has 32,768 tables. Each takes memory for good once a name falls
	// in it, 16 MB in all, which looks like a leak. The 32 of its first bucket are plenty.
	names := system.ProcessRegistry.LocalPIDs
	names.LocalPIDs = slices.Clone(names.LocalPIDs[:1])
	return system
}

// returnDeadLetters does for a message whose actor is gone altogether what a mailbox does for one whose actor is stopping.
func returnDeadLetters(events *eventstream.EventStream, env *taskenv.Env) (stop func()) {
	subscription := events.Subscribe(func(event any) {
		if letter, ok := event.(*actor.DeadLetterEvent); ok && strings.HasPrefix(letter.PID.GetId()+"/", env.Task.PID.GetId()+"/") {
			if message, ok := letter.Message.(shell.Returnable); ok {
				message.Undelivered()
			}
		}
	})
	return func() { events.Unsubscribe(subscription) }
}
