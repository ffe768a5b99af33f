package stream

import (
	"fmt"
	"hash/fnv"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/step"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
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

// Kernel is the [Action] that runs one op.
type Kernel struct {
	Node op.Node
	run  op.Kernel
	cost func([]*tensor.Tensor) int
}

// Takes reports whether inputs have the op's types.
func (k *Kernel) Takes(inputs []*tensor.Tensor) bool {
	return slices.EqualFunc(inputs, k.Node.InputTypes, func(t *tensor.Tensor, want tensor.DType) bool { return t.DType() == want })
}

// costOf returns [op.Unbounded] unless an action is a kernel that will end by itself, and soon if it is aborted.
func costOf(action Action, inputs []*tensor.Tensor) int {
	if k, isKernel := action.(*Kernel); isKernel {
		if cost, known := executor.CostOf(k.cost, inputs); known {
			return cost
		}
	}
	return op.Unbounded
}

func (k *Kernel) perform(env *resources.KernelEnv, inputs, outputs []*tensor.Tensor) error {
	if cost := costOf(k, inputs); cost >= op.ChunkCost && cost != op.Unbounded {
		if env.Claim.Begin(time.Time{}); !env.Claim.Acquire() {
			return op.ErrAborted
		}
		defer env.Claim.Release()
	}
	defer subnormal.Flush().Restore()
	err := (&op.Context{Env: env.Env}).Call(k.run, inputs, outputs)
	for i := 0; err == nil && i < len(outputs); i++ {
		if outputs[i] == nil || outputs[i].DType() != k.Node.OutputTypes[i] {
			err = errs.Invalid("the kernel did not set a tensor of %v as output %d", k.Node.OutputTypes[i], i)
		}
	}
	if err != nil {
		return resources.OnDevice(env.Device, errs.AtNode(err, k.Node.Name, k.Node.Def.Proto.GetName()))
	}
	return nil
}

// A cache of kernels is emptied when it has maxKernels, and holds none whose node is over MaxCachedNode bytes.
const (
	maxKernels    = 1024
	MaxCachedNode = 4 << 10
)

// Kernels makes each kind of eager op's kernel once. It is safe for concurrent use.
type Kernels struct {
	env     *taskenv.Env
	mu      sync.Mutex
	kernels map[kernelKey]*Kernel
}

type kernelKey struct{ device, node string }

// Get returns the kernel for a serialized NodeDef.
func (c *Kernels) Get(device string, node []byte) (*Kernel, error) {
	c.mu.Lock()
	k := c.kernels[kernelKey{device, string(node)}]
	c.mu.Unlock()
	if k != nil {
		return k, nil
	}
	def := new(tfpb.NodeDef)
	if proto.Unmarshal(node, def) != nil {
		return nil, taskenv.ErrMalformed
	}
	k, err := newKernel(c.env, device, def)
	if err != nil {
		return nil, resources.OnDevice(device, errs.AtNode(err, def.GetName(), def.GetOp()))
	}
	if len(node) <= MaxCachedNode {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.kernels) == 0 || len(c.kernels) >= maxKernels {
			c.kernels = map[kernelKey]*Kernel{}
		}
		c.kernels[kernelKey{device, string(node)}] = k
	}
	return k, nil
}

func newKernel(env *taskenv.Env, device string, def *tfpb.NodeDef) (*Kernel, error) {
	signature := env.Ops.Find(def.GetOp())
	if signature == nil {
		return nil, errs.New(codes.Unimplemented, "the op is not registered on this task")
	}
	node, err := signature.Bind(def.GetName(), def.GetAttr())
	if err != nil {
		return nil, err
	}
	k := &Kernel{Node: node}
	k.Node.Device = device
	if err := k.Node.CheckDevice(); err != nil {
		return nil, err
	}
	if env.WrapOp != nil {
		k.Node.Def = env.WrapOp(&k.Node)
	}
	k.cost = k.Node.CostFunc()
	k.run, err = executor.NewKernel(&k.Node)
	return k, err
}

// StatefulName returns a node's name for an op that keeps state by that name. Key tells apart the uses that must not share it.
func StatefulName(opName string, key []byte) string {
	hash := fnv.New32a()
	hash.Write(key)
	return fmt.Sprintf("%s_%08x", opName, hash.Sum32())
}
