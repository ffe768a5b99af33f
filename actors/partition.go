package actors

import (
	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Messages to a partition.
type (
	begin struct {
		number uint64
		args   []*tensor.Tensor
		lender *lender // nil if no caller is waiting on this task
	}
	// succeeded comes from the last worker to leave a step.
	succeeded struct{}
)

// partitionActor owns the execution of one subgraph on one device. Workers run
// the kernels; the actor starts them, and fails when one of them or its device does.
type partitionActor struct {
	plan
	step *stepActor
	pid  *actor.PID
	next begin // the message for each step, to save allocating it

	keys      []*actor.PID // by _Recv node
	receivers []receiver   // by _Send node
	device    *actor.PID
	lease     lease
	run       *executor.Run      // nil until it has its lease
	quiet     *promise[struct{}] // settled when it has been stopped and its workers have left
}

// receiver is where a _Send node's tensors go: to a key in this tree, or to the proxy of another task.
type receiver struct {
	pid      *actor.PID
	isRemote bool
}

func (p *partitionActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *begin:
		p.run.Start(m.args)
		if !m.lender.offer(p.run) {
			p.Go(p.run.Work)
		}
	case succeeded:
		ctx.Send(ctx.Parent(), childDone{})
	case *actor.Started:
		p.pid, p.quiet = ctx.Self(), newPromise[struct{}]()
		for _, route := range p.Recvs {
			p.keys = append(p.keys, spawn(ctx, "key", &keyActor{route: route, partition: p}))
		}
		ctx.Send(p.step.task.pid, borrow{p.plan.device, p.step.program.context.id, p.pid})
	case deviceFound:
		p.device = m.pid
		ctx.Watch(m.pid)
	case lease:
		t := p.step.task
		p.lease = m
		p.run = executor.NewRun(p.Plan, &op.Env{Device: p.plan.device, Pool: &t.pool, Threads: t.threads, Files: t.files, Resources: m.resources}, p)
		ctx.Send(ctx.Parent(), childReady{})
	case *actor.Terminated:
		fail(ctx, &errs.Error{Code: codes.Aborted, Device: p.plan.device, Message: "the device has stopped, and has lost its variables"})
	case failure:
		fail(ctx, m.cause)
	case *actor.Stopping:
		if p.device != nil {
			ctx.Unwatch(p.device)
		}
		if p.run != nil {
			p.run.Abort(func() { p.quiet.settle(struct{}{}, nil) })
		}
	}
}

// findReceivers is called by the step, once all its children are there.
func (p *partitionActor) findReceivers() error {
	for _, route := range p.Sends {
		to := receiver{pid: p.step.keys[route.Key]}
		if proxy := p.step.proxyFor(taskOf(route.To)); proxy != nil {
			to = receiver{proxy.pid, true}
		}
		if to.pid == nil {
			return errs.Invalid("a _Send node sends %q to %q, where no _Recv node receives it", route.Key, route.To)
		}
		p.receivers = append(p.receivers, to)
	}
	return nil
}

// The rest is the [executor.Host], which workers call.

func (p *partitionActor) Go(work func()) { p.step.task.scheduler.Go(work) }

func (p *partitionActor) Send(port int, at executor.Place, value *tensor.Tensor) {
	to := p.receivers[port]
	if !to.isRemote {
		p.step.task.root.Send(to.pid, &offer{slot{p.next.number, at}, value})
		return
	}
	frame := p.step.frame(&wire.Frame{
		Step: p.next.number,
		Body: &wire.Frame_Value{Value: &wire.Value{Key: p.Sends[port].Key, Frame: at.Frame, Iteration: at.Iteration}},
	})
	if value != nil {
		frame.Values = []*tensor.Tensor{value}
	}
	p.step.task.root.Send(to.pid, frame)
}

func (p *partitionActor) Recv(port int, at executor.Place, ticket executor.Ticket) {
	p.step.task.root.Send(p.keys[port], &request{slot{p.next.number, at}, ticket})
}

func (p *partitionActor) Succeeded() { p.step.task.root.Send(p.pid, succeeded{}) }

func (p *partitionActor) Failed(cause error) { p.step.task.root.Send(p.pid, failure{cause}) }
