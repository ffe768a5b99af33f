package op

import (
	"time"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// Collectives lets kernels on several devices meet and exchange tensors. Its calls
// block, so such a kernel's cost is [Unbounded]. They all end if the step is aborted.
type Collectives interface {
	// Join waits until the whole group has joined one collective. It fails for all
	// the members if they disagree on it, or if one gives up.
	Join(Collective) (Group, error)
}

// Collective is one member's view of a collective.
type Collective struct {
	GroupKey, GroupSize, InstanceKey int
	// What says what is to be done, and with what type and shape. It must be the same for every member.
	What string
	// NeedsSource is set if exactly one member must be the source, as in a broadcast.
	NeedsSource, IsSource bool
	// Timeout bounds the wait for the other members, if it is not zero.
	Timeout time.Duration
}

// Group is a member's place in a collective that has formed. Members are ranked by device name.
type Group interface {
	Rank() int
	// Source returns the rank of the source, if one was needed.
	Source() int
	// Lend offers a tensor to another member without copying it, and returns at once.
	// The lender must not change it until it knows that it has been borrowed and used.
	// No two loans to one member have the same tag.
	Lend(to, tag int, t *tensor.Tensor)
	// Borrow waits for a loan, and calls use with it. Use must not change or keep the tensor.
	Borrow(from, tag int, use func(*tensor.Tensor)) error
	// Leave must be called once, with the member's error if it has one, which then
	// fails the others. Otherwise it waits until all its loans are back. It returns the outcome.
	Leave(err error) error
}
