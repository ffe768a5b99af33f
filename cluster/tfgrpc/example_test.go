package tfgrpc_test

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/tfgrpc"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func ExampleServe() {
	node, err := cluster.Start(cluster.Config{Spec: cluster.Spec{"worker": {"127.0.0.1:0"}}, Job: "worker", Service: tfgrpc.Serve})
	if err != nil {
		panic(err)
	}
	defer node.Close()

	// This is what TensorFlow asks when it connects to a cluster.
	conn, err := grpc.NewClient(node.Address().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	var status tfpb.GetStatusResponse
	err = conn.Invoke(context.Background(), "/tensorflow.WorkerService/GetStatus", new(tfpb.Nothing), &status)
	if err != nil {
		panic(err)
	}
	fmt.Println(status.GetDeviceAttributes()[0].GetName())
	// Output: /job:worker/replica:0/task:0/device:CPU:0
}
