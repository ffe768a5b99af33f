package actors_test

import (
	"context"
	"fmt"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Package troupe does this for its users, and package cluster gives the task a network.
func ExampleStart() {
	task := actors.Start(actors.Config{Name: device.Task("worker", 0), Ops: graph.NewRegistry()})
	defer task.Close()
	ctx := context.Background()
	session, err := task.NewSession()
	if err != nil {
		panic(err)
	}
	client, err := session.NewEager(eager.Options{})
	if err != nil {
		panic(err)
	}
	x, err := client.Put(ctx, tensor.Scalar[int32](3), "")
	if err != nil {
		panic(err)
	}
	results, err := client.Run(ctx, eager.Op{Name: "Square"}, x)
	if err != nil {
		panic(err)
	}
	fmt.Println(results[0].Tensor(ctx))
	// Output: int32[] 9 <nil>
}
