package cluster

import (
	"context"
	"net"

	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
)

// Service serves gRPC on a node's port, beside the node's own links.
type Service interface {
	// Accept takes over a connection, which the node's TLS has secured if it has any.
	Accept(net.Conn)
	// Refuse answers every call on a connection with an error. The node soon closes the connection.
	Refuse(net.Conn, error)
	// Close ends the connections, and returns when their calls have.
	Close()
}

// Host is what a node gives to its [Service].
type Host struct {
	Name    device.Name
	Members []actors.Member // with the node itself first
	Task    *actors.Task
	Ops     *op.Registry
	Log     zerolog.Logger
	Memory  int64 // the node's budget in bytes
	// Dial makes a connection, under the node's TLS.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

func (n *Node) startService(config *Config) {
	if config.Service != nil {
		n.service = config.Service(Host{
			Name: n.name, Members: n.members, Task: n.task, Ops: config.Ops, Log: config.Log,
			Memory: n.memory.Limit(), Dial: n.network.DialConn,
		})
		n.network.GRPC = n.service
	}
}
