//go:build !race

package hosted_test

import (
	"context"
	"fmt"

	"github.com/asynkron/protoactor-go/remote"
	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/hosted"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// An application that has Proto.Actor's remote, but not its cluster, lists the addresses of its systems.
func Example() {
	system := actors.NewSystem(zerolog.Nop()) // Any system will do.
	config, shutdown := hosted.ConfigureRemote("127.0.0.1", 0)
	r := remote.NewRemote(system, config)
	r.Start()
	defer shutdown(r)

	links, err := hosted.NewNetwork(system)
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	rt, err := troupe.New(ctx, troupe.WithActorSystem(system), troupe.WithNetwork(links),
		troupe.WithCluster(cluster.Spec{"worker": {system.Address()}}), troupe.AsTask("worker", 0))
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
