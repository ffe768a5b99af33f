package cluster

import (
	"context"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/messages/errs"
)

// FaultsTopic is the topic of the queries by which an experiment controls a node in another process.
const FaultsTopic = "faults"

// Faults are the hooks by which an experiment injects faults into a node. Package chaos makes them.
type Faults interface {
	// Install adds the hooks to the settings of a task that is about to start.
	Install(*actors.Config)
	// Intercept returns what stands between a link and its receiver.
	Intercept(network.Receiver) network.Receiver
}

// install puts the hooks, if there are any, into a task that is about to start.
func install(hooks Faults, task *actors.Config) {
	task.Answerers[FaultsTopic] = func(context.Context, []byte) ([]byte, error) {
		return nil, errs.New(codes.PermissionDenied, "task %v accepts no faults, since it was not started with --allow-faults", task.Name)
	}
	if hooks != nil {
		task.Network = intercepted{task.Network, hooks}
		hooks.Install(task)
	}
}

// intercepted passes what arrives on the links that a node makes through its hooks.
type intercepted struct {
	network.Network
	hooks Faults
}

func (n intercepted) Dial(address string, receiver network.Receiver) network.Link {
	return n.Network.Dial(address, n.hooks.Intercept(receiver))
}

// intercepting does the same for the links that others make.
func intercepting(hooks Faults, accept network.Acceptor) network.Acceptor {
	if hooks == nil {
		return accept
	}
	return func(link network.Link) network.Receiver { return hooks.Intercept(accept(link)) }
}
