package step

import (
	"sync"

	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/tensor"
)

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
	if c.byCall == nil {
		c.byCall = map[componentKey]*component{}
	}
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
