package stream

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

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
