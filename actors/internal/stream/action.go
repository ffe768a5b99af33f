package stream

import (
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/step"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Action is what an item does with its inputs. It gives the item a reference to each output.
type Action interface {
	perform(env *resources.KernelEnv, inputs, outputs []*tensor.Tensor) error
}

// blockingAction is an action that may wait for something. It returns the outputs.
type blockingAction func(env *resources.KernelEnv, inputs []*tensor.Tensor) ([]*tensor.Tensor, error)

func (f blockingAction) perform(env *resources.KernelEnv, inputs, outputs []*tensor.Tensor) error {
	values, err := f(env, inputs)
	if err == nil && len(values) != len(outputs) {
		return taskenv.ErrMalformed
	}
	copy(outputs, values)
	return err
}

func fixedAction(values []*tensor.Tensor, err error) Action {
	return blockingAction(func(*resources.KernelEnv, []*tensor.Tensor) ([]*tensor.Tensor, error) { return values, err })
}

func (s *Set) actionOf(m *link.Inbound, o *wire.Operation) Action {
	switch kind := o.GetKind().(type) {
	case *wire.Operation_Node:
		return encodedNode{&s.Kernels, kind.Node}
	case *wire.Operation_Put_:
		return fixedAction(m.Values, nil)
	case *wire.Operation_Fetch_:
		return s.Fetch(kind.Fetch)
	case *wire.Operation_Component:
		return s.Component(kind.Component)
	case *wire.Operation_Lead:
		if program := s.Programs.Delegated(kind.Lead); program != nil {
			return Lead(program, o.GetId())
		}
		return fixedAction(nil, m.Dropped())
	}
	return fixedAction(nil, taskenv.ErrMalformed)
}

// encodedNode is an op from another task. A worker makes its kernel, since that can take long.
type encodedNode struct {
	kernels *Kernels
	node    []byte
}

func (e encodedNode) perform(env *resources.KernelEnv, inputs, outputs []*tensor.Tensor) error {
	k, err := e.kernels.Get(env.Device, e.node)
	if err != nil {
		return err
	}
	if len(outputs) != len(k.Node.OutputTypes) || !k.Takes(inputs) {
		return errs.Invalid("op %q has different signatures on this task and on the client", k.Node.Def.Proto.GetName())
	}
	return k.perform(env, inputs, outputs)
}

// Fetch reads a handle straight from the task that has it.
func (s *Set) Fetch(f *wire.Operation_Fetch) Action {
	return blockingAction(func(env *resources.KernelEnv, _ []*tensor.Tensor) ([]*tensor.Tensor, error) {
		peer, err := s.linkTo(env.Ctx, link.Target{Task: taskenv.TaskOf(f.GetRead().GetHandle().GetDevice()), Address: f.GetAddress()})
		if err != nil {
			return nil, err
		}
		value, err := peer.FetchTensor(env.Ctx, &wire.Frame{Context: s.Programs.ID, Body: &wire.Frame_Read{Read: f.GetRead()}})
		return []*tensor.Tensor{value}, err
	})
}

// Lead coordinates a call of a function.
func Lead(p *step.Program, call uint64) Action {
	return blockingAction(func(env *resources.KernelEnv, _ []*tensor.Tensor) ([]*tensor.Tensor, error) {
		return nil, step.Lead(env.Ctx, p, call)
	})
}

// Component holds its device's place in the order of operations while a call's partition runs there.
func (s *Set) Component(call uint64) Action {
	return blockingAction(func(env *resources.KernelEnv, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		return s.Programs.RunComponent(env, call, inputs)
	})
}
