package actors

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// errAborted is the cause on the tasks that only follow another's failure. No caller sees it.
var errAborted = errs.New(codes.Canceled, "the step failed on another task")

// Messages to a step from its children.
type (
	childReady struct{}
	// childDone says that a partition has finished the step.
	childDone struct{}
	// stalled says what a key was still waiting for when it was stopped.
	stalled struct{ description string }
	// childrenGone comes after all that the children sent while they stopped.
	childrenGone struct{}
)

// role is what differs between the tree that coordinates a step and its twins on other tasks.
type role interface {
	// spawnProxies is called first.
	spawnProxies(ctx actor.Context, s *stepActor) error
	// ready is called when the tree can run its first step.
	ready(ctx actor.Context, s *stepActor)
	// receive gets the messages that the step itself doesn't know. On Stopping it sees that the tree has a cause.
	receive(ctx actor.Context, s *stepActor, message any)
	// succeeded is called when a step has finished.
	succeeded(ctx actor.Context, s *stepActor)
	// settled reports whether a failed tree has nothing more to wait for from other tasks.
	settled() bool
	// ended is called, from any goroutine, when the tree has stopped and its workers have left.
	ended(s *stepActor)
}

// stepActor supervises one tree, which runs one step at a time and any number in
// turn. When any child fails it keeps that first cause and stops all the others.
// It is never restarted: its program grows another.
type stepActor struct {
	program *programActor
	task    *Task
	id      uint64
	pid     *actor.PID
	role    role
	claim   *parallel.Claim // on the task's threads, for all its partitions

	partitions []*partitionActor
	proxies    []*proxyActor
	keys       map[string]*actor.PID

	isInitializer bool // its program has no feeds and no fetches

	opening int    // how many children and tasks have yet to be ready
	number  uint64 // of the newest step
	call    uint64 // the eager call that it is, if it is one
	running int    // how many partitions and tasks have yet to finish it
	tallied uint64 // how many steps its task knows of

	cause        *errs.Error                // set once, before any child is stopped
	crash        atomic.Pointer[errs.Error] // the supervisor's own failure, from its program
	heard        error                      // the first cause that a twin gave
	awaited      []string
	childrenGone bool
}

func (s *stepActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case childDone:
		s.countDone(ctx)
	case *arrival:
		s.arrive(ctx, m)
	case *actor.Started:
		s.pid, s.claim = ctx.Self(), s.task.threads.NewClaim(&s.program.queue, s.task.scheduler)
		s.task.running.add()
		s.task.drainage.work.add()
		if err := s.spawnChildren(ctx); err != nil {
			s.abort(ctx, err)
		}
	case childReady:
		s.countReady(ctx)
	case stalled:
		s.awaited = append(s.awaited, m.description)
	case *actor.Terminated:
		s.role.receive(ctx, s, m)
		s.noticeChildrenGone(ctx)
	case childrenGone:
		s.childrenGone = true
		s.stopIfSettled(ctx)
	case *actor.Stopping:
		s.cause = cmp.Or(s.cause, s.crash.Load())
		s.role.receive(ctx, s, m)
	case *actor.Stopped:
		s.tally()
		ctx.Send(ctx.Parent(), treeStopped{s.id})
		s.afterWorkers(func() {
			if s.claim.WasWaiting() {
				s.awaited = append(s.awaited, "a free thread on task "+s.task.name.String())
			}
			s.role.ended(s)
			s.task.drainage.work.done()
			s.task.running.done()
		})
	default:
		s.role.receive(ctx, s, m)
	}
}

func (s *stepActor) spawnChildren(ctx actor.Context) error {
	s.keys = map[string]*actor.PID{}
	if err := s.role.spawnProxies(ctx, s); err != nil {
		return err
	}
	if s.task.drainage.begun.Load() {
		return s.task.closing()
	}
	for _, plan := range s.program.plans {
		p := &partitionActor{step: s, plan: plan}
		s.partitions, s.opening = append(s.partitions, p), s.opening+1
		s.task.spawn(ctx, "partition", p)
		for port, route := range plan.Recvs {
			s.keys[route.Key] = p.keys[port]
		}
	}
	for _, p := range s.partitions {
		if err := p.findReceivers(); err != nil {
			return err
		}
	}
	return nil
}

func (s *stepActor) spawnProxy(ctx actor.Context, p *proxyActor) *proxyActor {
	p.step = s
	s.proxies, s.opening = append(s.proxies, p), s.opening+1
	p.pid = s.task.spawn(ctx, "proxy", p)
	return p
}

func (s *stepActor) proxyFor(task device.Name) *proxyActor {
	if i := slices.IndexFunc(s.proxies, func(p *proxyActor) bool { return p.task == task }); i >= 0 {
		return s.proxies[i]
	}
	return nil
}

func (s *stepActor) countReady(ctx actor.Context) {
	if s.opening--; s.opening == 0 && s.cause == nil {
		s.role.ready(ctx, s)
	}
}

// startPartitions deals out the feeds, which are in the order of the partitions.
func (s *stepActor) startPartitions(ctx actor.Context, feeds []*tensor.Tensor, caller *lender[executor.Run], startBy time.Time) {
	s.claim.Begin(startBy)
	s.running += len(s.partitions)
	for _, p := range s.partitions {
		p.next = begin{number: s.number, call: s.call, caller: caller}
		if s.call == 0 {
			p.next.args, feeds = feeds[:p.Args], feeds[p.Args:]
		}
		ctx.Send(p.pid, &p.next)
	}
}

// sinceStart returns how long ago the newest step first had a thread, or 0 if it has had none. Its workers must have left.
func (s *stepActor) sinceStart() time.Duration {
	if started := s.claim.Started(); !started.IsZero() {
		return max(s.task.scheduler.Now().Sub(started), 1)
	}
	return 0
}

// takeResults appends the partitions' results, and with them their holdings.
func (s *stepActor) takeResults(results []*tensor.Tensor) []*tensor.Tensor {
	for _, p := range s.partitions {
		if s.call == 0 {
			results = append(results, p.run.Results...)
		}
		clear(p.run.Results)
	}
	return results
}

func (s *stepActor) countDone(ctx actor.Context) {
	if s.running--; s.running == 0 && s.cause == nil {
		s.role.succeeded(ctx, s)
	}
}

func (s *stepActor) arrive(ctx actor.Context, m *arrival) {
	if r := s.program.recorder; r != nil {
		r.crossed(s, wire.Recording_Site_ARRIVAL, m.from.up.value.GetTask(), m.Frame)
	}
	switch value := m.GetValue(); {
	case m.Refused != nil:
		s.abort(ctx, m.Refused)
		m.refuse(errAborted)
	case value == nil:
		s.role.receive(ctx, s, m)
	case s.cause != nil:
		m.refuse(errAborted)
	default:
		s.deliver(ctx, m, value)
	}
}

func (s *stepActor) deliver(ctx actor.Context, m *arrival, value *wire.Value) {
	key := s.keys[value.GetKey()]
	if key == nil || len(m.Values) > 1 {
		s.abort(ctx, errs.Invalid("a _Send node on another task sent %q, which no _Recv node here receives", value.GetKey()))
		return
	}
	offer := &offer{slot: slot{step: m.GetStep()}, reader: &m.reader}
	offer.Frame, offer.Iteration = value.GetFrame(), value.GetIteration()
	if len(m.Values) == 1 {
		offer.value = m.Values[0]
	}
	if m.GetQuestion() != 0 {
		offer.receipt = func() { m.answer(new(wire.Frame)) }
	}
	ctx.Send(key, offer)
}

// frame addresses a frame to this tree's twins.
func (s *stepActor) frame(f *wire.Frame, values ...*tensor.Tensor) network.Frame {
	f.Context, f.Program, f.Tree = s.program.context.id, s.program.id, s.id
	return network.Frame{Frame: f, Values: values}
}

func (s *stepActor) childFailed(ctx actor.Context, _ *actor.PID, cause error) { s.abort(ctx, cause) }

func (s *stepActor) abort(ctx actor.Context, cause error) {
	if s.cause != nil {
		return
	}
	s.cause = s.task.at(cause)
	s.report()
	ctx.(actor.Supervisor).StopChildren(slices.Clone(ctx.Children())...)
	s.noticeChildrenGone(ctx)
}

func (s *stepActor) noticeChildrenGone(ctx actor.Context) {
	if s.cause != nil && len(ctx.Children()) == 0 {
		ctx.Send(ctx.Self(), childrenGone{})
	}
}

func (s *stepActor) stopIfSettled(ctx actor.Context) {
	if s.childrenGone && s.role.settled() {
		ctx.Stop(ctx.Self())
	}
}

// afterWorkers calls then once the partitions' workers have left, or been abandoned.
func (s *stepActor) afterWorkers(then func()) {
	left := &latch{open: then}
	defer left.done()
	for _, p := range s.partitions {
		if p.run != nil {
			left.add()
			s.task.withinGrace(&p.quiet, p.workplace, left.done)
		}
	}
}
