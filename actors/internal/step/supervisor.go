package step

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
	"github.com/tensortroupe/troupe/messages/wire"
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
		case sendDirect:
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

func (s *supervisor) spawnChildren(ctx actor.Context) error {
	s.supervisor, s.pending = ctx.Self(), len(s.proxies)+len(s.partitions)
	s.Running.Add()
	if s.Work.Add(); s.call != nil {
		s.call.step, s.call.proxy = ctx.Self(), s.Spawn(ctx, "proxy", callerProxy{})
	}
	if s.IsDraining.Load() {
		return taskenv.Closing(s.Hello)
	}
	for _, p := range s.proxies {
		p.pid = s.Spawn(ctx, "proxy", p)
	}
	for _, p := range s.partitions {
		s.Spawn(ctx, "partition", p)
		for port, route := range p.Recvs {
			s.keys[route.Key] = p.keys[port]
		}
	}
	for _, p := range s.partitions {
		if err := p.findReceivers(s.keys, s.proxies); err != nil {
			return err
		}
	}
	return nil
}

func (s *supervisor) addLink(ctx actor.Context, task int) {
	if p := s.proxies[task]; s.cause == nil && s.leader != nil {
		s.links[task] = p.link
		ctx.Watch(p.link.PID)
		s.Leases.Add(p.task, p.link)
		s.protocol.linked(task)
	}
	s.countReady()
}

func (s *supervisor) countReady() {
	if s.pending--; s.pending > 0 || s.cause != nil {
		return
	}
	ready := s.Ready()
	for _, p := range s.partitions {
		if losses := p.env.Grant.Losses; losses > 0 {
			if ready.Losses == nil {
				ready.Losses = map[string]uint64{}
			}
			ready.Losses[p.device] = losses
		}
	}
	s.protocol.localReady(ready)
}

// startPartitions deals out the feeds, which are in the order of the partitions.
func (s *supervisor) startPartitions(ctx actor.Context) {
	step := s.progress
	if s.cause != nil {
		return
	}
	s.claim.Begin(step.startBy)
	s.pending = len(s.partitions)
	feeds := step.feeds
	for _, p := range s.partitions {
		if p.next = (begin{number: step.number, call: step.call, worker: s.worker, isInitializer: step.isInitializer}); step.call == 0 {
			p.next.args, feeds = feeds[:p.Args], feeds[p.Args:]
		}
		ctx.Send(p.pid, &p.next)
	}
}

// finishStep passes on the partitions' results, and with them their references.
func (s *supervisor) finishStep() {
	sentBytes := 0
	for _, p := range s.partitions {
		if sentBytes += p.sentBytes; s.progress.call == 0 {
			s.results = append(s.results, p.run.Results...)
		}
		clear(p.run.Results)
	}
	s.protocol.localDone(s.results, s.ranFor(), sentBytes)
	clear(s.results)
	s.results = s.results[:0]
}

// ranFor returns how long ago the newest step first had a thread, or 0 if it has had none. Its workers must have left.
func (s *supervisor) ranFor() time.Duration {
	if started := s.claim.Started(); !started.IsZero() {
		return max(s.Scheduler.Now().Sub(started), 1)
	}
	return 0
}

func (s *supervisor) route(ctx actor.Context, m *link.Inbound) {
	if s.recorder != nil {
		s.recorder.Crossed(s.stepName(m.GetStep()), wire.Recording_Site_ARRIVAL, m.From.Hello().GetTask(), m.Frame)
	}
	switch value := m.GetValue(); {
	case m.Refused != nil:
		s.abort(ctx, m.Refused)
		m.Refuse(errAborted)
	case value != nil && s.cause != nil:
		m.Refuse(errAborted)
	case value != nil:
		s.deliver(ctx, m, value)
	default:
		if task := slices.Index(s.links, m.From); task >= 0 {
			if s.protocol.received(task, m.Frame); s.call == nil && m.GetRun() != nil {
				s.worker = &m.Reader
			}
		}
	}
}

func (s *supervisor) deliver(ctx actor.Context, m *link.Inbound, value *wire.Value) {
	key := s.keys[value.GetKey()]
	if key == nil || len(m.Values) > 1 {
		s.abort(ctx, errs.Invalid("a _Send node on another task sent %q, which no _Recv node here receives", value.GetKey()))
		return
	}
	offer := &rendezvous.Offer{Reader: &m.Reader}
	if offer.Step, offer.Frame, offer.Iteration = m.GetStep(), value.GetFrame(), value.GetIteration(); len(m.Values) == 1 {
		offer.Value = m.Values[0]
	}
	if m.GetRequest() != 0 {
		offer.Receipt = func() { m.Answer(new(wire.Frame)) }
	}
	ctx.Send(key, offer)
}

// reportSteps adds the tree's steps to its task's total. It does so only for a status or as it stops, so a step pays nothing.
func (s *supervisor) reportSteps() {
	if number := s.progress.number; number > s.reported {
		s.StepsBegun.Add(number - s.reported)
		s.reported = number
	}
}

func (s *supervisor) Show(shown *shell.Status) {
	s.reportSteps()
	switch shown.Name = s.stepName(s.progress.number); {
	case s.cause != nil:
		shown.State = "stopping"
	case s.progress.opening > 0:
		shown.State = "opening"
	case s.progress.running > 0:
		shown.State = "running"
	default:
		shown.State = "idle"
		return
	}
	shown.Step = &status.Step{ID: shown.Name, State: shown.State, Coordinator: s.Name.String(), Devices: []string{}, WaitingFor: []status.Wait{}}
	if s.leader == nil {
		shown.Step.Coordinator = s.links[leaderTask].Hello().GetTask()
	}
	for _, p := range s.partitions {
		shown.Step.Devices = append(shown.Step.Devices, p.device)
	}
}
