package step

import (
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// patienceAfterCancel is how long a call whose context has ended waits for other
// tasks to say that they have stopped. Other failures wait until they do, or are lost.
const patienceAfterCancel = 50 * time.Millisecond

// Messages to a supervisor, beside calls and frames.
type (
	partitionReady struct{}
	partitionDone  struct{}
	// proxyReady says that the link to a task is up.
	proxyReady int
	// childrenGone comes after all that the children sent while they stopped.
	childrenGone struct{}
	// callerGone says that a call's context has ended.
	callerGone    struct{}
	outOfPatience struct{}
)

// supervisor is the step actor. It supervises one tree, which runs one step at a time and any number in turn. When any
// child fails it keeps that first cause and stops all the others. It is never restarted: its program grows another.
type supervisor struct {
	tree
	protocol protocol
	progress *progress
	leader   *leader // the same protocol, if the tree leads
	call     *call   // then its caller's

	partitions []*partitionActor
	proxies    []*proxyActor
	links      []*link.Peer // by proxy; nil until each is up
	keys       map[string]*actor.PID

	pending  int                              // how many children have yet to be ready, or to finish the step
	worker   *wait.InlineWorker[executor.Run] // the caller, or else the reader of the newest Run frame
	results  []*tensor.Tensor                 // room for the partitions'
	reported uint64                           // how many steps its task knows of
	cause    *errs.Error                      // set once, before any child is stopped
	crash    atomic.Pointer[errs.Error]       // its own failure, from its program
	awaited  []string
	cancel   func() // of its timer, if it has one
}

func (s *supervisor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *call:
		s.leader.called()
	case partitionDone:
		if s.pending--; s.pending == 0 && s.cause == nil {
			s.finishStep()
		}
	case *link.Inbound:
		s.route(ctx, m)
	case proxyReady:
		s.addLink(ctx, int(m))
	case partitionReady:
		s.countReady()
	case taskenv.Drain:
		s.protocol.drained(taskenv.Closing(s.Hello))
	case *actor.Started:
		if err := s.spawnChildren(ctx); err != nil {
			s.abort(ctx, err)
		}
	case *actor.Stopped:
		s.reportSteps()
		ctx.Send(ctx.Parent(), treeStopped(s.address.tree))
		s.endAfterWorkers()
		return // Another goroutine may have the protocol now.
	default:
		s.receiveWhileFailing(ctx, m)
	}
	s.perform(ctx)
}

// perform does what the protocol has asked. That can cause more events, and so more actions.
func (s *supervisor) perform(ctx actor.Context) {
	p := s.progress
	if len(p.actions) == 0 {
		return
	}
	for i := 0; i < len(p.actions); i++ { //nolint:intrange // The slice grows.
		switch a := &p.actions[i]; a.kind {
		case start:
			s.startPartitions(ctx)
		case answer:
			s.call.answered <- struct{}{}
		case send:
			s.send(ctx, *a)
		case sendLast:
			s.links[a.task].Send(a.frame)
		case failProxy:
			ctx.Send(s.proxies[a.task].pid, shell.Failure{Cause: a.cause})
		case abort:
			s.abort(ctx, a.cause)
		case stop:
			ctx.Stop(ctx.Self())
		case finish:
			close(s.call.gone)
		}
	}
	clear(p.actions)
	p.actions = p.actions[:0]
}

// send copies a step's feeds, since a link may still be sending them after a failed call has returned.
func (s *supervisor) send(ctx actor.Context, a action) {
	for i := 0; a.frame.GetRun() != nil && i < len(a.frame.Values); i++ {
		if err := s.Pool.CheckCopy(a.frame.Values[i]); err != nil {
			s.abort(ctx, err)
			return
		}
		a.frame.Values[i] = a.frame.Values[i].Keep()
	}
	ctx.Send(s.proxies[a.task].pid, a.frame)
}
