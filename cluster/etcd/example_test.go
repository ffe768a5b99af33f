package etcd_test

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/etcd"
	"github.com/tensortroupe/troupe/messages/errs"
)

// A node holds its task's name for as long as it serves. This needs an etcd on port 2379.
func ExampleRegistry_Hold() {
	node, err := cluster.Start(cluster.Config{Spec: cluster.Spec{"worker": {"127.0.0.1:0"}}, Job: "worker"})
	if err != nil {
		panic(err)
	}
	defer node.Close()
	registry := etcd.Registry{Endpoints: []string{"127.0.0.1:2379"}}
	fmt.Println(registry.Hold(context.Background(), "worker", 0, node.Address().String()))
}

// A client waits for a worker, and then follows it and its replacements. This needs an etcd on port 2379.
func ExampleRegistry_Discover() {
	registry := etcd.Registry{Endpoints: []string{"127.0.0.1:2379"}}
	model, err := troupe.Load(context.Background(), "../../testdata/digits", troupe.WithDiscovery(registry.Discover(map[string]int{"worker": 1})))
	if err != nil {
		panic(err)
	}
	defer model.Close()
}

// The wait for etcd is bounded. Here its port is open, but nothing answers.
func ExampleRegistry_wait() {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer silent.Close()
	registry := etcd.Registry{Endpoints: []string{silent.Addr().String()}, Wait: 50 * time.Millisecond}
	_, err = troupe.New(context.Background(), troupe.WithDiscovery(registry.Discover(nil)))
	fmt.Println(errs.CodeName(errs.Code(err)))
	// Output: UNAVAILABLE
}
