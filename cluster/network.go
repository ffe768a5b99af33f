package cluster

import (
	"context"
	"time"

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

// LimitedNetwork is a [Network] that keeps to its node's limits. It is told them before any link is made.
type LimitedNetwork interface {
	Network
	// Limit gives what to ask before taking memory for a tensor, and how long a link may be silent.
	Limit(memory func(bytes int, allocate func()) error, silence time.Duration)
}

// Discovery finds a cluster's tasks. It calls update once the cluster is complete,
// and then after each change, until the context ends. It fails if the cluster
// isn't complete in time. Packages etcd and hosted each have one.
type Discovery func(ctx context.Context, update func(Spec)) error
