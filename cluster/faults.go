package cluster

import (
	"context"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster/internal/lab"
	"github.com/tensortroupe/troupe/messages/errs"
)

// unpack takes an experiment's hooks from the network that they came in, which is how they pass through package troupe.
func (c *Config) unpack() {
	if carrier, ok := c.Network.(interface{ Unpack() (lab.Hooks, Network) }); ok {
		c.Faults, c.Network = carrier.Unpack()
	}
}

// install puts an experiment's hooks into a task that is about to start.
func install(hooks lab.Hooks, task *actors.Config) {
	task.Answerers[lab.Topic] = func(context.Context, []byte) ([]byte, error) {
		return nil, errs.New(codes.PermissionDenied, "task %v accepts no faults, since it was not started with --allow-faults", task.Name)
	}
	if hooks == nil {
		return
	}
	task.Probe, task.Scheduler, task.Network = hooks, hooks.Scheduler(), intercepted{task.Network, hooks}
	if answerer := hooks.Answerer(); answerer != nil {
		task.Answerers[lab.Topic] = answerer
	}
}

// intercepted passes what arrives on the links that a node makes through its hooks.
type intercepted struct {
	network.Network
	hooks lab.Hooks
}

func (n intercepted) Dial(address string, receiver network.Receiver) network.Link {
	return n.Network.Dial(address, n.hooks.Intercept(receiver))
}

// intercepting does the same for the links that others make.
func intercepting(hooks lab.Hooks, accept network.Acceptor) network.Acceptor {
	if hooks == nil {
		return accept
	}
	return func(link network.Link) network.Receiver { return hooks.Intercept(accept(link)) }
}
