// Package network is the seam between a task's actors and other tasks. Package cluster
// implements it over TCP, and package hosted over Proto.Actor's remote.
package network

import (
	"errors"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Frame is a message with its tensors. Whoever is given one takes it over,
// with a reference to each tensor.
type Frame struct {
	*wire.Frame
	Values []*tensor.Tensor
	// Refused is set, and Values is not, if the receiver had no room for the tensors.
	Refused error
}

// Release releases the frame's tensors.
func (f Frame) Release() {
	for _, value := range f.Values {
		value.Release()
	}
}

// ErrSilent is why a link is lost if the other side took the connection and then said nothing.
// Such a task is frozen, not starting, so there is no point in dialling again.
var ErrSilent = errors.New("the task takes connections, but is silent")

// Network makes links.
type Network interface {
	// Dial starts one attempt to reach an address, and returns at once.
	Dial(address string, receiver Receiver) Link
}

// Acceptor is given each link that another task makes, and says who receives from it.
// It returns nil to refuse the link.
type Acceptor func(Link) Receiver

// Link is one end of a connection between two tasks. Actors call it, so it must
// never block, nor call its Receiver before it returns.
type Link interface {
	// Send queues a frame. Those of one lane arrive in order.
	Send(Frame)
	// Close ends the link, after a brief try at sending what is queued.
	Close()
}

// Metered is a [Link] whose bulk lane can stall by itself. A large frame takes any time to
// arrive, so only a count of bytes tells that from silence.
type Metered interface {
	// BulkBytes returns how many have come on that lane.
	BulkBytes() uint64
}

// Receiver is told what happens on a link, perhaps from several goroutines.
type Receiver interface {
	Received(Frame)
	// Lost says that the link could not be made, or has broken.
	Lost(error)
}
