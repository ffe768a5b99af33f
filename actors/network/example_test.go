package network_test

import (
	"fmt"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/wire"
)

// inbox is a receiver that passes on the frames that it is given.
type inbox chan network.Frame

func (in inbox) Received(frame network.Frame) { in <- frame }

func (inbox) Lost(error) {}

func ExampleMemory() {
	memory, arrived := network.NewMemory(sched.System{}), make(inbox, 1)
	memory.Listen("worker:1", func(network.Link) network.Receiver { return arrived })

	link := memory.Dial("worker:1", make(inbox))
	defer link.Close()
	link.Send(network.Frame{Frame: &wire.Frame{Step: 12}, Values: []*tensor.Tensor{tensor.Scalar("hello")}})

	frame := <-arrived
	fmt.Println(frame.GetStep(), frame.Values[0])
	// Output: 12 string[] "hello"
}
