package actors

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/queue"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// item is an eager operation on the task that runs it, and its message to a stream.
type item struct {
	id              uint64
	stream          string
	inputs, outputs []*cell // it is a user of each
	action          action
	reporter        interface{ report(error) }
	caller          *lender[item]
	link            *peer // that it came by; nil if it is from this process

	fewTensors [3]*tensor.Tensor // room for most ops' inputs and output

	owner *streamActor
	place workplace // set as it starts
}

// action is what an item does with its inputs. It makes the item a holder of each output.
type action interface {
	perform(w workplace, inputs, outputs []*tensor.Tensor) error
	// isBrief reports whether it will end by itself, and soon if it is aborted.
	isBrief(inputs []*tensor.Tensor) bool
}

// Messages to a stream.
type (
	cancelItem struct {
		stream string
		id     uint64
		cause  error
	}
	itemDone  struct{ worker *lender[item] }
	linkEnded struct{ link *peer }
)

// streamActor runs one client's operations on one device, one at a time and in the
// order that they came. A stream of calls to a program has no device. Workers do the
// running. A failed operation doesn't stop it: its outputs carry the error on.
type streamActor struct {
	context *contextActor
	name    string
	pid     *actor.PID

	device   deviceWatch
	place    workplace // empty until it has its resources
	borrowed bool

	turns   parallel.Queue // where its running item waits for a thread
	queue   queue.Queue[*item]
	waiting map[uint64]*item // the queued items that have not been cancelled
	running *item
	quiet   promise[struct{}] // settled when it has stopped and its worker has left
	workers latch
}

func (c *contextActor) stream(ctx actor.Context, name string) *actor.PID {
	if c.streams[name] == nil {
		c.streams[name] = c.task.spawn(ctx, "stream", &streamActor{context: c, name: name, waiting: map[uint64]*item{}})
	}
	return c.streams[name]
}

func (c *contextActor) cancel(ctx actor.Context, m cancelItem) {
	if stream := c.streams[m.stream]; stream != nil {
		ctx.Send(stream, m)
	}
}

// noticeLostLinks cancels the items that came by a link that has ended. The client has
// failed them, and can no longer cancel them, so they could hold their devices for ever.
func (c *contextActor) noticeLostLinks(ctx actor.Context) {
	c.links = slices.DeleteFunc(c.links, func(link *peer) bool {
		if !link.isLost() {
			return false
		}
		for _, name := range slices.Sorted(maps.Keys(c.streams)) {
			ctx.Send(c.streams[name], linkEnded{link})
		}
		return true
	})
}

func (s *streamActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *item:
		s.admit(ctx, m)
	case itemDone:
		if s.running = nil; s.place.Env != nil && s.place.Aborted.Load() {
			s.settleIn(s.place.grant)
		}
		s.startNext(ctx, m.worker)
	case cancelItem:
		s.cancel(m.id, m.cause)
	case linkEnded:
		for _, id := range slices.Sorted(maps.Keys(s.waiting)) {
			if s.waiting[id].link == m.link {
				s.cancel(id, m.link.cause.Load())
			}
		}
		if s.running != nil && s.running.link == m.link {
			s.cancel(s.running.id, m.link.cause.Load())
		}
	case *actor.Started:
		s.pid, s.workers.open = ctx.Self(), func() { s.quiet.settle(struct{}{}, nil) }
		if !strings.HasPrefix(s.name, "/") {
			s.settleIn(resourceGrant{})
		}
	case deviceFound:
		s.device.follow(ctx, m.pid)
	case resourceGrant:
		if s.device.isWatching(m.device) {
			s.device.follow(ctx, m.owner)
			s.settleIn(m)
			s.startNext(ctx, nil)
		}
	case *actor.Terminated:
		if s.device.isWatching(m.Who) {
			s.failAll(ctx, deviceStopped(s.name))
		}
	case failure: // There is no grant to be had.
		s.failAll(ctx, m.cause)
	case *actor.Stopping:
		s.stop(ctx)
	}
}

// admit starts or queues an item. A task that drains waits for it from now until it finishes.
func (s *streamActor) admit(ctx actor.Context, it *item) {
	t := s.context.task
	it.owner = s
	t.drainage.work.add()
	switch {
	case t.drainage.begun.Load():
		it.finish(nil, t.closing())
	case s.running == nil && s.queue.Len() == 0 && s.place.Env != nil:
		s.start(it, nil)
	default:
		s.queue.Push(it)
		s.waiting[it.id] = it
		s.startNext(ctx, nil)
	}
}

func (s *streamActor) settleIn(grant resourceGrant) {
	t := s.context.task
	s.place = s.context.newWorkplace(s.name, grant, t.threads.NewClaim(&s.turns, t.scheduler), func() stepID { return stepID{} })
}

func (s *streamActor) startNext(ctx actor.Context, worker *lender[item]) {
	for s.running == nil && s.queue.Len() > 0 {
		if s.place.Env == nil {
			if !s.borrowed {
				s.borrowed = true
				ctx.Send(s.context.task.pid, s.context.borrowing(s.name, s.pid))
			}
			return
		}
		if next := s.queue.Pop(); s.waiting[next.id] == next {
			delete(s.waiting, next.id)
			s.start(next, worker)
		}
	}
}

func (s *streamActor) start(it *item, worker *lender[item]) {
	s.running, it.place = it, s.place
	s.workers.add()
	if !worker.offer(it) && !it.caller.offer(it) {
		s.context.task.scheduler.Go(it.work)
	}
}

func (s *streamActor) cancel(id uint64, cause error) {
	if queued := s.waiting[id]; queued != nil {
		delete(s.waiting, id)
		queued.finish(nil, cause)
	} else if s.running != nil && s.running.id == id {
		s.running.place.abort(cause)
	}
}

// failAll fails what the stream has now. Later items ask for the device again.
func (s *streamActor) failAll(ctx actor.Context, cause error) {
	if s.running != nil {
		s.cancel(s.running.id, cause)
	}
	for s.queue.Len() > 0 {
		s.cancel(s.queue.Pop().id, cause)
	}
	s.device.follow(ctx, nil)
	s.place, s.borrowed = workplace{}, false
}

func (s *streamActor) stop(ctx actor.Context) {
	t, place := s.context.task, s.place
	if s.running != nil {
		place = s.running.place
	}
	if s.context.session != nil {
		s.failAll(ctx, errClosed)
	} else {
		s.failAll(ctx, t.closing())
	}
	t.running.add()
	t.withinGrace(&s.quiet, place, t.running.done)
	s.workers.done()
}

// work runs the item, and then those that its stream has ready.
func (it *item) work() {
	worker := new(lender[item])
	for it != nil {
		s := it.owner
		it.execute(false)
		it = worker.during(func() { s.leave(worker) })
	}
}

// isTiny reports whether the item is a kernel whose inputs are there, and whose cost is not worth a thread.
func (it *item) isTiny() bool {
	k, isKernel := it.action.(*kernelAction)
	inputs := it.fewTensors[:0]
	for _, input := range it.inputs {
		if !input.isSettled.Load() || input.err != nil {
			return false
		}
		inputs = append(inputs, input.value)
	}
	if !isKernel {
		return false
	}
	cost, known := executor.CostOf(k.cost, inputs)
	return known && cost < op.ChunkCost
}

// workForCaller runs just this item, unless it might keep the caller past its deadline.
func (it *item) workForCaller() {
	if s := it.owner; it.execute(true) {
		s.leave(nil)
	} else {
		s.context.task.scheduler.Go(it.work)
	}
}

func (s *streamActor) leave(worker *lender[item]) {
	s.context.task.root.Send(s.pid, itemDone{worker})
	s.workers.done()
}

// execute reports whether it ran the item.
func (it *item) execute(onlyIfBrief bool) bool {
	t := it.owner.context.task
	tensors := append(it.fewTensors[:0], make([]*tensor.Tensor, len(it.inputs)+len(it.outputs))...)
	inputs, outputs := tensors[:len(it.inputs):len(it.inputs)], tensors[len(it.inputs):]
	var err error
	for i := 0; err == nil && i < len(inputs); i++ {
		if onlyIfBrief && !it.inputs[i].isSettled.Load() {
			return false
		}
		inputs[i], err = await(it.place.ctx, t, &it.inputs[i].promise, nil)
	}
	if err == nil {
		if onlyIfBrief && !it.action.isBrief(inputs) {
			return false
		}
		if err = it.perform(inputs, outputs); err != nil {
			it.reportKernel(err)
		}
	}
	if err != nil && it.place.ctx.Err() != nil {
		err = context.Cause(it.place.ctx)
	}
	if err != nil {
		err = t.at(err)
	}
	it.finish(outputs, err)
	return true
}

func (it *item) perform(inputs, outputs []*tensor.Tensor) error {
	for _, input := range inputs {
		input.Retain(1) // So that no kernel takes it for its own to overwrite.
	}
	err := it.action.perform(it.place, inputs, outputs)
	for _, input := range inputs {
		input.Release()
	}
	it.place.StepResources.Clear()
	return err
}

func (it *item) finish(outputs []*tensor.Tensor, err error) {
	for i, output := range it.outputs {
		if err != nil {
			output.settle(nil, err)
		} else {
			output.settle(outputs[i], nil)
		}
	}
	it.reporter.report(err)
	releaseCells(it.inputs)
	releaseCells(it.outputs)
	it.owner.context.task.drainage.work.done()
}

// kernelAction runs one op.
type kernelAction struct {
	node   op.Node
	kernel op.Kernel
	cost   func([]*tensor.Tensor) int
}

func (k *kernelAction) isBrief(inputs []*tensor.Tensor) bool {
	cost, known := executor.CostOf(k.cost, inputs)
	return known && cost != op.Unbounded
}

func (k *kernelAction) perform(w workplace, inputs, outputs []*tensor.Tensor) error {
	if cost, known := executor.CostOf(k.cost, inputs); known && cost >= op.ChunkCost && cost != op.Unbounded {
		if w.claim.Begin(time.Time{}); !w.claim.Acquire() {
			return op.ErrAborted
		}
		defer w.claim.Release()
	}
	defer subnormal.Flush().Restore()
	err := (&op.Context{Env: w.Env}).Call(k.kernel, inputs, outputs)
	for i := 0; err == nil && i < len(outputs); i++ {
		if outputs[i] == nil || outputs[i].DType() != k.node.OutputTypes[i] {
			err = errs.Invalid("it gave no %v as output %d", k.node.OutputTypes[i], i)
		}
	}
	if err == nil {
		return nil
	}
	cause := errs.AtNode(err, k.node.Name, k.node.Def.Proto.GetName())
	cause.Device = w.Device
	return cause
}
