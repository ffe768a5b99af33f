package stream

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/queue"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
)

type itemDone struct{ worker *wait.InlineWorker[Item] }

// streamActor runs one client's operations on one device, one at a time and in the
// order that they came. A stream of calls to a program has no device. Workers do the
// running. A failed operation doesn't stop it: its outputs carry the error on.
type streamActor struct {
	*resources.Scope
	name      string
	hasDevice bool
	pid       *actor.PID

	watch       resources.Watch
	env         *resources.KernelEnv // nil until it has its resources
	isRequested bool                 // it has asked for them
	threads     parallel.Queue       // where its running item waits for one

	queue   queue.Queue[*Item]
	late    []*Item          // those that probably can't meet their deadlines, which run newest first when no other waits
	waiting map[uint64]*Item // the items in either that have not been cancelled
	runTime parallel.Estimate
	running *Item
	started time.Time              // of the running item, if it is being timed
	quiet   wait.Promise[struct{}] // settled when it has stopped and its worker has left
	workers wait.Latch
}

func (s *streamActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *Item:
		s.admit(m)
	case itemDone:
		if !s.started.IsZero() {
			s.runTime.Observe(s.Scheduler.Now().Sub(s.started))
		}
		if s.running, s.started = nil, (time.Time{}); s.env != nil && s.env.Aborted.Load() {
			s.useGrant(s.env.Grant)
		}
		s.startNext(m.worker)
	case Cancel:
		s.cancel(m.ID, m.Cause)
	case LinkLost:
		s.cancelAll(m.Link.Cause(), func(it *Item) bool { return it.link == m.Link })
	case *actor.Started:
		if s.pid, s.workers.Open = ctx.Self(), func() { s.quiet.Finish(nil) }; !s.hasDevice {
			s.useGrant(resources.Grant{})
		}
	case resources.DeviceFound:
		s.watch.Follow(ctx, m.PID)
	case resources.Grant:
		if s.watch.Is(m.Device) {
			s.watch.Follow(ctx, m.Owner)
			s.useGrant(m)
			s.startNext(nil)
		}
	case resources.Refused:
		s.failAll(ctx, m.Cause)
	case *actor.Terminated:
		if s.watch.Is(m.Who) {
			s.failAll(ctx, resources.OnDevice(s.name, resources.ErrDeviceStopped))
		}
	case *actor.Stopping:
		s.stop(ctx)
	}
}

// admit starts or queues an item. A task that drains waits for it from now until it finishes.
func (s *streamActor) admit(it *Item) {
	it.stream = s
	switch s.Work.Add(); {
	case s.IsDraining.Load():
		it.finish(nil, taskenv.Closing(s.Hello))
	case s.running == nil && len(s.waiting) == 0 && s.env != nil:
		s.start(it, nil)
	default:
		if !it.Deadline.IsZero() {
			it.startBy = s.runTime.StartBy(s.Scheduler.Now(), it.Deadline)
		}
		s.queue.Push(it)
		s.waiting[it.ID] = it
		s.startNext(nil)
	}
}

func (s *streamActor) useGrant(grant resources.Grant) {
	s.env = s.NewKernelEnv(s.name, grant, s.Threads.NewClaim(&s.threads, s.Scheduler), func() resources.StepID { return resources.StepID{} })
}

func (s *streamActor) startNext(worker *wait.InlineWorker[Item]) {
	if s.env == nil && !s.isRequested && len(s.waiting) > 0 {
		s.isRequested = true
		s.RequestGrant(s.name, s.pid)
	}
	for s.env != nil && s.running == nil && s.queue.Len()+len(s.late) > 0 {
		if next := s.takeNext(); next != nil && s.waiting[next.ID] == next {
			if delete(s.waiting, next.ID); !next.Deadline.IsZero() {
				s.started = s.Scheduler.Now()
			}
			s.start(next, worker)
		}
	}
}

// takeNext returns nil if it has only found an item to be late.
func (s *streamActor) takeNext() (next *Item) {
	if last := len(s.late) - 1; s.queue.Len() == 0 {
		next, s.late[last], s.late = s.late[last], nil, s.late[:last]
		return next
	}
	if next = s.queue.Pop(); next.Deadline.IsZero() || s.Scheduler.Now().Before(next.startBy) {
		return next
	}
	s.late = append(slices.DeleteFunc(s.late, func(it *Item) bool { return s.waiting[it.ID] != it }), next)
	return nil
}

func (s *streamActor) start(it *Item, worker *wait.InlineWorker[Item]) {
	s.running, it.env = it, s.env
	if s.workers.Add(); !worker.Offer(it) && !it.Caller.Offer(it) {
		s.Scheduler.Go(it.work)
	}
}

// leave is a worker's last act for an item.
func (s *streamActor) leave(worker *wait.InlineWorker[Item]) {
	s.Send(s.pid, itemDone{worker})
	s.workers.Done()
}

func (s *streamActor) cancel(id uint64, cause error) {
	if queued := s.waiting[id]; queued != nil {
		delete(s.waiting, id)
		queued.finish(nil, cause)
	} else if s.running != nil && s.running.ID == id {
		s.running.env.Abort(cause)
	}
}

func (s *streamActor) cancelAll(cause error, isChosen func(*Item) bool) {
	if s.running != nil && isChosen(s.running) {
		s.cancel(s.running.ID, cause)
	}
	for _, id := range slices.Sorted(maps.Keys(s.waiting)) {
		if isChosen(s.waiting[id]) {
			s.cancel(id, cause)
		}
	}
}

// failAll fails what the stream has now. Later items ask for the device again.
func (s *streamActor) failAll(ctx actor.Context, cause error) {
	s.cancelAll(cause, func(*Item) bool { return true })
	s.watch.Follow(ctx, nil)
	s.env, s.isRequested, s.queue, s.late = nil, false, queue.Queue[*Item]{}, nil
}

func (s *streamActor) stop(ctx actor.Context) {
	var env *resources.KernelEnv
	if s.running != nil {
		env = s.running.env
	}
	if s.IsClient() {
		s.failAll(ctx, wait.ErrClosed)
	} else {
		s.failAll(ctx, taskenv.Closing(s.Hello))
	}
	s.Running.Add()
	s.WithinGrace(env, &s.quiet, s.Running.Done)
	s.workers.Done()
}

func (s *streamActor) Label() string { return s.name }

func (s *streamActor) Show(shown *shell.Status) {
	if shown.State = "idle"; s.running != nil {
		shown.State = "running"
	}
}

// Item is an eager operation on the task that runs it, and its message to a stream, by way of its context.
type Item struct {
	ID              uint64
	Stream          string    // a device's name, unless IsLead
	IsLead          bool      // it coordinates a call, and so has no device
	Inputs, Outputs []*Future // it is a user of each
	Action          Action
	Reporter        interface{ Report(error) }
	Caller          *wait.InlineWorker[Item]
	// Deadline is set only if nothing depends on the item's place in the order, and it will be cancelled by then.
	Deadline time.Time

	link       *link.Peer        // that it came by; nil if it is from this process
	fewTensors [3]*tensor.Tensor // room for most ops' inputs and output
	stream     *streamActor
	startBy    time.Time            // if it has a deadline, and is queued
	env        *resources.KernelEnv // set as it starts
}

// work runs the item, and then those that its stream has ready.
func (it *Item) work() {
	worker := new(wait.InlineWorker[Item])
	for it != nil {
		s := it.stream
		it.execute()
		it = worker.During(func() { s.leave(worker) })
	}
}

// cost is [op.Unbounded] unless the item is a kernel whose inputs are there.
func (it *Item) cost() int {
	inputs := it.fewTensors[:0]
	for _, input := range it.Inputs {
		if !input.IsSettled() || input.Err != nil {
			return op.Unbounded
		}
		inputs = append(inputs, input.Value)
	}
	return costOf(it.Action, inputs)
}

// WorkIfBelow runs an item that the caller was offered, if it costs less than a limit. It reports whether it did.
func (it *Item) WorkIfBelow(limit int) bool {
	s, isCheap := it.stream, it.cost() < limit
	if isCheap {
		it.execute()
		s.leave(nil)
	}
	return isCheap
}

// WorkForCaller runs an item that the caller was offered, on another goroutine if it might outlast the caller's deadline.
func (it *Item) WorkForCaller() {
	if !it.WorkIfBelow(op.Unbounded) {
		it.stream.Scheduler.Go(it.work)
	}
}

func (it *Item) execute() {
	s, env := it.stream, it.env
	tensors := append(it.fewTensors[:0], make([]*tensor.Tensor, len(it.Inputs)+len(it.Outputs))...)
	inputs, outputs := tensors[:len(it.Inputs):len(it.Inputs)], tensors[len(it.Inputs):]
	var err error
	for i := 0; err == nil && i < len(inputs); i++ {
		inputs[i], err = it.Inputs[i].Await(env.Ctx, s.Scheduler, nil)
	}
	if err == nil {
		err = it.perform(inputs, outputs)
	}
	if err != nil && env.Ctx.Err() != nil {
		err = context.Cause(env.Ctx)
	}
	if err != nil {
		err = s.At(err)
	}
	it.finish(outputs, err)
}

func (it *Item) perform(inputs, outputs []*tensor.Tensor) error {
	for _, input := range inputs {
		input.Retain(1) // So that no kernel takes it for its own to overwrite.
	}
	err := it.Action.perform(it.env, inputs, outputs)
	for _, input := range inputs {
		input.Release()
	}
	if it.env.StepResources.Clear(); err == nil {
		return nil
	}
	if cause := it.stream.At(err); it.env.Ctx.Err() == nil && cause.Node != "" && cause.Device == it.env.Device { // Not an error that it only passes on.
		it.stream.Report(zerolog.WarnLevel, "op", cause, "op failed")
	}
	return err
}

func (it *Item) finish(outputs []*tensor.Tensor, err error) {
	for i, output := range it.Outputs {
		if err != nil {
			output.Finish(err)
		} else {
			output.Settle(outputs[i], nil)
		}
	}
	it.Reporter.Report(err)
	Release(it.Inputs)
	Release(it.Outputs)
	it.stream.Work.Done()
}
