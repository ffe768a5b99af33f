// Package step runs programs as trees of actors. A leading tree, on the caller's task, opens a following tree on each
// other task of the program. What the two say to each other is in plain structs, leader and follower, which do no I/O.
package step

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/lease"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/recording"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// errAborted is the cause on the tasks that only follow another's failure. No caller sees it.
var errAborted = errs.New(codes.Canceled, "the step failed on another task")

// Context is what a client's context shares with its programs. It is safe for concurrent use.
type Context struct {
	*resources.Scope
	Links  *link.Table
	Leases *lease.Tasks
	// Explain calls back with the error for a call whose context has ended.
	Explain   func(ended error, then func(error))
	Recording recording.Current

	components components
}

// address is the path of a frame down the actor tree. It is the same on every task.
type address struct{ context, program, tree uint64 }

func (a address) frame(f *wire.Frame, values ...*tensor.Tensor) network.Frame {
	f.Context, f.Program, f.Tree = a.context, a.program, a.tree
	return network.Frame{Frame: f, Values: values}
}

// stepName returns the ID of one of the tree's steps, for statuses and logs.
func (a address) stepName(number uint64) string {
	return fmt.Sprintf("%s-%d-%d-%d", taskenv.ShortID(a.context), a.program, a.tree, number)
}

// tree is what the actors of one step tree share. It doesn't change once they have started.
type tree struct {
	*Context
	address
	supervisor *actor.PID
	claim      *parallel.Claim     // on the task's threads
	recorder   *recording.Recorder // nil unless the program is profiled
}
