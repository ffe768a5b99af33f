package cluster

import (
	"context"

	"github.com/tensortroupe/troupe/actors/network"
)

// Network carries a node's links instead of TCP. Package hosted has one.
type Network interface {
	network.Network
	// Serve hands over the links that other tasks make, from now on. It returns at once.
	Serve(network.Acceptor)
	// Close ends every link, and returns when the network's goroutines have ended.
	Close()
}

// Discovery finds a cluster's tasks. It calls update once the cluster is complete,
// and then after each change, until the context ends. It fails if the cluster
// isn't complete in time. Packages etcd and hosted each have one.
type Discovery func(ctx context.Context, update func(Spec)) error
