package actors

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Messages to a partition.
type (
	begin struct {
		number uint64
		args   []*tensor.Tensor
		caller *lender[executor.Run] // the caller, or else the reader of the coordinator's link
		call   uint64                // if set, the arguments and results are traded with this call's component
	}
	argsReady struct{}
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
	exchanger *call        // takes their place, if the program is a visitor's
	device    deviceWatch
	workplace workplace
	component *component        // of the running step, if it is an eager call
	run       *executor.Run     // nil until it has its resources
	quiet     promise[struct{}] // settled when it has been stopped and its workers have left
}

// receiver is where a _Send node's tensors go: to a key in this tree, or to the proxy of another task.
type receiver struct {
	pid    *actor.PID
	proxy  *proxyActor // nil in this tree
	unpaid int         // the bytes sent since the last receipt was asked for
}

// In a loop, a sender asks for a receipt after so many bytes, with each value counted as at least
// a 64th of that. Its iteration doesn't end until the receiver has taken that value, so a slow
// receiver slows its sender. That can't deadlock: a receiver needs only earlier iterations to get there.
const receiptBytes = 1 << 20

func (r *receiver) wantsReceipt(at executor.Place, value *tensor.Tensor) bool {
	if at.Frame == 0 {
		return false
	}
	if r.unpaid += receiptBytes / 64; value != nil {
		r.unpaid += value.Size() * value.DType().Size()
	}
	due := r.unpaid >= receiptBytes
	if due {
		r.unpaid = 0
	}
	return due
}

func (p *partitionActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *begin:
		if m.call == 0 {
			p.start(m.args)
			return
		}
		p.component = p.step.program.context.components.open(m.call, p.plan.device)
		p.component.args.then(func() { p.step.task.root.Send(p.pid, argsReady{}) })
	case argsReady:
		if args := p.component.args.value; len(args) == p.Args {
			p.start(args)
		} else {
			fail(ctx, errs.Invalid("a call has %d arguments on %s, but its program takes %d", len(args), p.plan.device, p.Args))
		}
	case succeeded:
		if p.component != nil {
			p.component.finish(slices.Clone(p.run.Results))
			p.component = nil
		}
		ctx.Send(ctx.Parent(), childDone{})
	case *actor.Started:
		p.pid = ctx.Self()
		for _, route := range p.Recvs {
			p.keys = append(p.keys, p.step.task.spawn(ctx, "key", &keyActor{route: route, partition: p}))
		}
		ctx.Send(p.step.task.pid, p.step.program.context.borrowing(p.plan.device, p.pid))
	case deviceFound:
		p.device.follow(ctx, m.pid)
	case resourceGrant:
		p.device.follow(ctx, m.owner)
		p.workplace = p.step.program.context.newWorkplace(p.plan.device, m, p.step.claim, func() stepID {
			return stepID{p.step.program.id, p.step.id, p.next.number}
		})
		p.workplace.IsInitializer = p.step.isInitializer
		p.run = executor.NewRun(p.Plan, p.workplace.Env, p.step.claim, p)
		ctx.Send(ctx.Parent(), childReady{})
	case *actor.Terminated:
		fail(ctx, deviceStopped(p.plan.device))
	case failure:
		fail(ctx, m.cause)
	case *actor.Stopping:
		p.stop(ctx)
	}
}

func (p *partitionActor) start(args []*tensor.Tensor) {
	p.run.Start(args)
	if !p.next.caller.offer(p.run) {
		p.Go(p.run.Work)
	}
}

func (p *partitionActor) stop(ctx actor.Context) {
	p.device.follow(ctx, nil)
	if p.component != nil {
		p.step.program.context.components.close(p.next.call, p.plan.device)
	}
	if p.run != nil {
		p.run.Abort(func() { p.quiet.settle(struct{}{}, nil) })
		p.workplace.abort(errAborted)
	}
}

// findReceivers is called by the step, once all its children are there.
func (p *partitionActor) findReceivers() error {
	if p.exchanger = p.step.exchanger(); p.exchanger != nil {
		p.receivers = make([]receiver, len(p.Sends))
		return nil
	}
	for _, route := range p.Sends {
		to := receiver{pid: p.step.keys[route.Key]}
		if proxy := p.step.proxyFor(taskOf(route.To)); proxy != nil {
			to = receiver{pid: proxy.pid, proxy: proxy}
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

func (p *partitionActor) Send(port int, at executor.Place, value *tensor.Tensor, ticket executor.Ticket) (done bool) {
	to := &p.receivers[port]
	var receipt func()
	if to.wantsReceipt(at, value) {
		receipt = func() { p.run.Deliver(ticket, nil, nil) }
	}
	if p.exchanger != nil {
		p.exchanger.exchange.Send(transferOf(p.Sends[port], at), value, receipt)
		return receipt == nil
	}
	if to.proxy == nil {
		p.step.task.root.Send(to.pid, &offer{slot: slot{p.next.number, at}, value: value, receipt: receipt})
		return receipt == nil
	}
	frame := p.step.frame(&wire.Frame{
		Step: p.next.number,
		Body: &wire.Frame_Value{Value: &wire.Value{Key: p.Sends[port].Key, Frame: at.Frame, Iteration: at.Iteration}},
	})
	if value != nil {
		frame.Values = []*tensor.Tensor{value}
	}
	if receipt != nil { // Even a refusal will do: the failure behind it comes by the supervisor.
		frame.Question = to.proxy.link.questions.expect(func(*arrival, error) { receipt() })
	}
	p.step.task.root.Send(to.pid, frame)
	return receipt == nil
}

func (p *partitionActor) Recv(port int, at executor.Place, ticket executor.Ticket) {
	p.step.task.root.Send(p.keys[port], &request{slot{p.next.number, at}, ticket})
	if p.exchanger != nil {
		p.pull(port, slot{p.next.number, at})
	}
}

func (p *partitionActor) Succeeded() { p.step.task.root.Send(p.pid, succeeded{}) }

func (p *partitionActor) Failed(cause error) { p.step.task.root.Send(p.pid, failure{cause}) }
