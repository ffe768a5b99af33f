package step

import (
	"time"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// protocol is a leader or a follower. Each event appends to the actions in its [progress], which the tree's supervisor
// then performs. A task is the number of its proxy: a follower's place in the layout or, for a follower, 0 for its leader.
type protocol interface {
	// linked says that the link to a task is up, and linkLost that it has ended.
	linked(task int)
	linkLost(task int)
	// localReady says that the tree's own actors can run a step.
	localReady(*wire.Ready)
	received(task int, frame network.Frame)
	// localDone brings the results of this task's partitions, how long ago they first had a thread, and what they sent to other tasks.
	localDone(results []*tensor.Tensor, ranFor time.Duration, sentBytes int)
	// drained says that this task is about to close.
	drained(cause error)
	// failed brings the supervisor's first cause, as it stops the other actors. It comes once.
	failed(cause *errs.Error)
	// childrenGone says that those have stopped.
	childrenGone()
	// ended is the last event: the supervisor has stopped, and the workers have left.
	ended(awaited []string, ranFor time.Duration)
}

// action is one thing that a protocol asks of its tree.
type action struct {
	kind  actionKind
	task  int
	frame network.Frame
	cause error
}

type actionKind int

const (
	send       actionKind = iota // a frame, through the task's proxy, which drops it if the tree fails first
	sendDirect                   // a frame, straight to the link
	failProxy                    // the task's, with a cause
	abort                        // the tree, with a cause
	start                        // this task's partitions, on the newest step
	answer                       // the caller, with success
	stop                         // the supervisor
	finish                       // the call, whose cause is set
)

// progress is what a protocol shows to its tree.
type progress struct {
	address
	actions []action

	opening int   // how many tasks, this one among them, have yet to be ready
	running int   // how many have yet to finish the newest step
	cause   error // set once the tree has failed, or has been told to
	heard   error // the first cause that another task gave

	// The newest step.
	number        uint64
	call          uint64 // the eager call that it is, if it is one
	feeds         []*tensor.Tensor
	startBy       time.Time
	isInitializer bool
}

func (p *progress) do(a action) { p.actions = append(p.actions, a) }

func (p *progress) send(kind actionKind, task int, f *wire.Frame, values ...*tensor.Tensor) {
	p.do(action{kind: kind, task: task, frame: p.frame(f, values...)})
}

func (p *progress) abort(cause error) {
	if p.cause == nil {
		p.cause = cause
		p.do(action{kind: abort, cause: cause})
	}
}
