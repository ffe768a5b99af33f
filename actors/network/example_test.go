package network_test

import (
	"context"
	"fmt"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// void is the least that a network can be: one on which no task ever answers. It is its own link.
type void struct{}

func (void) Dial(address string, receiver network.Receiver) network.Link {
	fmt.Println("dialling", address)
	go receiver.Lost(network.ErrSilent) // Not on the caller's goroutine.
	return void{}
}

func (void) Serve(network.Acceptor) {}

func (void) Send(frame network.Frame) { frame.Release() }

func (void) Close() {}

// A runtime takes any network in place of TCP.
func ExampleNetwork() {
	ctx := context.Background()
	rt, err := troupe.New(ctx, troupe.WithNetwork(void{}), troupe.WithCluster(cluster.Spec{"worker": {"nowhere:1"}}))
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	_, err = rt.Put(ctx, tensor.Scalar("hello"), "/job:worker")
	fmt.Println(errs.CodeName(errs.Code(err)))
	// Output:
	// dialling nowhere:1
	// UNAVAILABLE
}
