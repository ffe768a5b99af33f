package actors

import (
	"context"
	"fmt"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/step"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Transfer names one tensor that a _Send node sends to a _Recv node.
type Transfer struct {
	Name        string
	From, To    string // devices
	Incarnation uint64 // of the sender
	at          executor.Place
}

func transferOf(route executor.Route, at executor.Place) Transfer {
	return Transfer{route.Key, route.From, route.To, route.Incarnation, at}
}

// Key returns the transfer's rendezvous key, as TensorFlow spells it.
func (t Transfer) Key() string {
	return fmt.Sprintf("%s;%016x;%s;%s;%d:%d", t.From, t.Incarnation, t.To, t.Name, t.at.Frame, t.at.Iteration)
}

// Exchange is one step of a [Visitor] on this task. What the step sends waits in a key actor until
// it is pulled. Those actors, and a proxy for each part of the step, share a supervisor. A nil tensor is a dead one.
type Exchange struct {
	task  *Task
	owner *taskenv.Context
	step  int64
}

// Exchange returns the step with this ID, which the client chooses.
func (v *Visitor) Exchange(step int64) Exchange { return Exchange{v.task, v.context.Context, step} }

// sentValue is never nil as a party's offer, though its tensor may be.
type sentValue struct{ *tensor.Tensor }

// Send takes over a reference to the value. It calls receipt, unless that is nil, once the value is pulled or dropped.
func (e Exchange) Send(t Transfer, value *tensor.Tensor, receipt func()) {
	producer := &rendezvous.Party{Key: t.Key(), Offered: sentValue{value}}
	if receipt != nil {
		producer.Then(receipt)
	}
	e.task.pulls.Send(e.step, e.owner, producer)
}

// Pull waits for what a step sends under a key, and returns a reference to it.
func (t *Task) Pull(ctx context.Context, step int64, key string) (*tensor.Tensor, error) {
	consumer := &rendezvous.Party{Key: key}
	producer, err := consumer.Wait(ctx, &t.env, func(message any) { t.pulls.Send(step, nil, message) }, t.env.Task.Gone)
	if err != nil {
		return nil, err
	}
	producer.Finish(nil)
	return producer.Offered.(sentValue).Tensor, nil
}

// Supervise runs some parts of the step at once, and returns when all have. The first to fail is the cause: the
// supervisor ends the others' contexts, and gives it to whoever pulls from the step until that is cleaned up.
func (e Exchange) Supervise(ctx context.Context, parts ...func(context.Context) error) error {
	return e.task.pulls.Supervise(ctx, e.step, e.owner, parts)
}

// CleanUp drops what the step has left on this task.
func (e Exchange) CleanUp() { e.task.pulls.CleanUp(e.step) }

// Run runs a component within a part of the step. Pull gets the tensors of its _Recv nodes, until ctx ends.
func (e Exchange) Run(
	ctx context.Context, c *Component, args []*tensor.Tensor, pull func(context.Context, Transfer) (*tensor.Tensor, error),
) ([]*tensor.Tensor, error) {
	return step.RunWith(ctx, c.program, componentExchange{e, ctx, pull}, args)
}

// componentExchange is the [step.Exchange] of one run.
type componentExchange struct {
	exchange Exchange
	ctx      context.Context
	pull     func(context.Context, Transfer) (*tensor.Tensor, error)
}

func (c componentExchange) Send(route executor.Route, at executor.Place, value *tensor.Tensor, receipt func()) {
	c.exchange.Send(transferOf(route, at), value, receipt)
}

func (c componentExchange) Recv(route executor.Route, at executor.Place, deliver func(*tensor.Tensor, error)) {
	c.exchange.owner.Scheduler.Go(func() { deliver(c.pull(c.ctx, transferOf(route, at))) })
}
