package step

import (
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Messages to a partition.
type (
	begin struct {
		number        uint64
		args          []*tensor.Tensor
		worker        *wait.InlineWorker[executor.Run]
		isInitializer bool
		call          uint64 // if set, the arguments and results are those of this eager call's component
	}
	argsReady struct{}
	// componentDone comes from the last worker to leave an eager call.
	componentDone struct{}
)

// partitionActor owns the execution of one subgraph on one device. Workers run
// the kernels; the actor starts them, and fails when one of them or its device does.
type partitionActor struct {
	*tree
	plan
	exchanger *call // set if its transfers use each call's exchange
	pid       *actor.PID
	next      begin // the message for each step, to save allocating it

	keys      []*actor.PID // by _Recv node
	receivers []receiver   // by _Send node
	sentBytes int          // in the running step, to other tasks and outside loops
	watch     resources.Watch
	env       *resources.KernelEnv
	component *component             // of the running step, if it is an eager call
	run       *executor.Run          // nil until it has its resources
	quiet     wait.Promise[struct{}] // settled when it has been stopped and its workers have left
}

func (p *partitionActor) Label() string { return p.device }

func (p *partitionActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *begin:
		if m.call == 0 {
			p.start(m.args)
			return
		}
		p.component = p.components.open(componentKey{m.call, p.device})
		p.component.args.Then(func() { p.Root.Send(p.pid, argsReady{}) })
	case argsReady:
		if args := p.component.args.Value; len(args) == p.Args {
			p.start(args)
		} else {
			shell.Fail(ctx, errs.Invalid("a call has %d arguments on %s, but its program takes %d", len(args), p.device, p.Args))
		}
	case componentDone:
		p.component.finish(slices.Clone(p.run.Results))
		p.component = nil
		ctx.Send(p.supervisor, partitionDone{})
	case *actor.Started:
		p.pid = ctx.Self()
		for _, route := range p.Recvs {
			p.keys = append(p.keys, p.Spawn(ctx, "key", &rendezvous.Key{Route: route, Step: p.supervisor}))
		}
		p.RequestGrant(p.device, p.pid)
	case resources.DeviceFound:
		p.watch.Follow(ctx, m.PID)
	case resources.Grant:
		p.watch.Follow(ctx, m.Owner)
		p.env = p.NewKernelEnv(p.device, m, p.claim, func() resources.StepID {
			return resources.StepID{Program: p.program, Tree: p.address.tree, Step: p.next.number}
		})
		p.run = executor.NewRun(p.Plan, p.env.Env, p.claim, p)
		ctx.Send(p.supervisor, partitionReady{})
	case resources.Refused:
		shell.Fail(ctx, m.Cause)
	case *actor.Terminated:
		shell.Fail(ctx, resources.OnDevice(p.device, resources.ErrDeviceStopped))
	case *actor.Stopping:
		p.stop(ctx)
	}
}

func (p *partitionActor) start(args []*tensor.Tensor) {
	p.env.IsInitializer, p.sentBytes = p.next.isInitializer, 0
	if p.run.Start(args); !p.next.worker.Offer(p.run) {
		p.Go(p.run.Work)
	}
}

func (p *partitionActor) stop(ctx actor.Context) {
	if p.watch.Follow(ctx, nil); p.component != nil {
		p.components.close(componentKey{p.next.call, p.device})
	}
	if p.run != nil {
		p.run.Abort(func() { p.quiet.Finish(nil) })
		p.env.Abort(errAborted)
	}
}

// Go implements [executor.Host]. Workers call it, and the two below.
func (p *partitionActor) Go(work func()) { p.Scheduler.Go(work) }

func (p *partitionActor) Succeeded() {
	if p.next.call != 0 {
		p.Root.Send(p.pid, componentDone{})
	} else { // The partition has nothing to add.
		p.Root.Send(p.supervisor, partitionDone{})
	}
}

func (p *partitionActor) Failed(cause error) { p.Root.Send(p.pid, shell.Failure{Cause: cause}) }

// RunComponent gives an eager call's partition on one device its arguments, and waits for its results.
func (c *Context) RunComponent(env *resources.KernelEnv, call uint64, args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	key := componentKey{call, env.Device}
	found := c.components.open(key)
	defer c.components.close(key)
	for _, arg := range args {
		arg.Retain(1) // The partition may outlast a cancelled call.
	}
	found.args.Settle(args, nil)
	return found.results.Await(env.Ctx, c.Scheduler, nil)
}

// component is where an eager call and its partition on one device exchange tensors.
type component struct {
	args, results wait.Promise[[]*tensor.Tensor]
}

func (c *component) finish(results []*tensor.Tensor) {
	for _, arg := range c.args.Value {
		arg.Release()
	}
	c.results.Settle(results, nil)
}

// components are made by whichever of the two comes first.
type components struct {
	mu     sync.Mutex
	byCall map[componentKey]*component
}

type componentKey struct {
	call   uint64
	device string
}

func (c *components) open(key componentKey) *component {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byCall[key] == nil {
		c.byCall[key] = new(component)
	}
	return c.byCall[key]
}

func (c *components) close(key componentKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byCall, key)
}
