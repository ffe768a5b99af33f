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
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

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
