package cluster_test

import (
	"context"
	"fmt"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ExampleStart() {
	node, err := cluster.Start(cluster.Config{Spec: cluster.Spec{"worker": {"127.0.0.1:0"}}, Job: "worker"})
	if err != nil {
		panic(err)
	}
	defer node.Close()

	// This could be another process.
	ctx := context.Background()
	rt, err := troupe.New(ctx, troupe.WithCluster(cluster.Spec{"worker": {node.Address().String()}}))
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	x, err := rt.Put(ctx, tensor.Scalar[int32](7), "/job:worker")
	if err != nil {
		panic(err)
	}
	fmt.Println(x.Device())
	// Output: /job:worker/replica:0/task:0/device:CPU:0
}

func ExampleParseConfig() {
	config, err := cluster.ParseConfig([]byte(`{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 1}}`))
	if err != nil {
		panic(err)
	}
	fmt.Println(config.Spec[config.Job][config.Task])
	// Output: b:2222
}
