package step

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/lease"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/recording"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// maxTrees bounds the steps of one program that run at once, and with them every mailbox below it.
const maxTrees = 16384

var errTooManySteps = errs.New(codes.ResourceExhausted, "%d steps of this program are running already, which is the limit", maxTrees)

// Messages to a program, beside frames, and the links of those who have delegated it.
type (
	// growTree asks for a new tree that a caller in this process will use.
	growTree struct{ wait.Promise[*call] }
	// prepared is the outcome of reading a Define frame.
	prepared struct {
		plans []plan
		err   error
	}
	treeStopped uint64
)

// programActor owns the step trees of one program on this task, and routes frames
// to them. On the client's task it leads: its trees coordinate. On any other it
// follows: it asks for its partitions, and grows a tree for each of the leader's.
//
// One that another task asked for ends with the links that it was asked on, since the
// word to drop it may be lost with them. It is asked for again if it is needed.
type programActor struct {
	*Context
	id         uint64
	plans      []plan
	trees      map[uint64]*supervisor
	gone       chan struct{}
	recorder   *recording.Recorder // nil unless it is profiled
	queue      parallel.Queue      // of its steps that wait for a thread
	requesters []*link.Peer        // those links
	opens      int                 // frames received

	// The leader's.
	layout   *layout
	lastTree uint64

	// A follower's.
	asked     *link.Peer      // who has been sent Describe
	waiting   []*link.Inbound // Open frames that came before the partitions
	preparing bool
	defined   bool
}

func newProgramActor(c *Context, id uint64, l *layout) *programActor {
	return &programActor{Context: c, id: id, layout: l, trees: map[uint64]*supervisor{}, gone: make(chan struct{})}
}

func (p *programActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *link.Inbound:
		p.route(ctx, m)
	case *growTree:
		m.Settle(p.growLeader(ctx))
	case prepared:
		waiting := p.waiting // After a failure, which may pass, the next Open asks again.
		p.plans, p.defined, p.preparing, p.asked, p.waiting = m.plans, m.err == nil, m.err == nil, nil, nil
		for _, open := range waiting {
			if m.err != nil {
				open.Refuse(m.err)
			} else {
				p.follow(ctx, open)
			}
		}
	case taskenv.Drain:
		for _, id := range slices.Sorted(maps.Keys(p.trees)) {
			ctx.Send(p.trees[id].supervisor, m)
		}
	case treeStopped:
		delete(p.trees, uint64(m))
	case *link.Peer:
		p.addRequester(ctx, m)
	case *actor.Terminated:
		if len(p.requesters) > 0 {
			if p.requesters = slices.DeleteFunc(p.requesters, (*link.Peer).IsLost); len(p.requesters) == 0 {
				ctx.Send(ctx.Parent(), requestersLost{programStopped{p.id, ctx.Self()}, p.opens})
			}
		}
	case *actor.Stopped:
		p.stopped(ctx)
	}
}

func (p *programActor) stopped(ctx actor.Context) {
	for _, requester := range p.requesters {
		ctx.Unwatch(requester.PID)
	}
	for _, open := range p.waiting {
		open.Refuse(taskenv.Closing(p.Hello))
	}
	for _, task := range p.Leases.All() {
		task.Link.Send(lease.DropFrame(p.ID, p.id))
	}
	ctx.Send(ctx.Parent(), programStopped{p.id, ctx.Self()})
	close(p.gone)
}

func (p *programActor) addRequester(ctx actor.Context, requester *link.Peer) {
	if !slices.Contains(p.requesters, requester) {
		p.requesters = append(p.requesters, requester)
		ctx.Watch(requester.PID)
	}
}

// newTree returns a tree that has its partitions, but no protocol or proxies yet.
func (p *programActor) newTree(id uint64) *supervisor {
	s := &supervisor{keys: map[string]*actor.PID{}, tree: tree{
		Context: p.Context, address: address{p.ID, p.id, id}, claim: p.Threads.NewClaim(&p.queue, p.Scheduler), recorder: p.recorder,
	}}
	for _, plan := range p.plans {
		s.partitions = append(s.partitions, &partitionActor{tree: &s.tree, plan: plan})
	}
	p.trees[id] = s
	return s
}

func (s *supervisor) addProxy(task device.Name, address string, l *link.Peer) {
	s.proxies, s.links = append(s.proxies, &proxyActor{tree: &s.tree, number: len(s.proxies), task: task, address: address, link: l}), append(s.links, l)
}

func (p *programActor) growLeader(ctx actor.Context) (*call, error) {
	if len(p.trees) >= maxTrees {
		return nil, errTooManySteps
	}
	p.lastTree++
	s, c := p.newTree(p.lastTree), newCall(p.layout.fetches)
	l := newLeader(s.address, p.layout, &c.request, p.Scheduler.Now)
	if l.isShared = p.IsShared; p.IsClient() {
		l.losses = &p.Leases.Losses
	}
	s.protocol, s.progress, s.leader, s.call, s.worker = l, &l.progress, l, c, &c.worker
	for _, remote := range p.layout.remote {
		s.addProxy(remote.task, p.layout.Addresses[remote.task], nil)
	}
	for i := 0; p.layout.Exchanges && i < len(s.partitions); i++ {
		s.partitions[i].exchanger = c
	}
	p.Spawn(ctx, "step", s)
	return c, nil
}

func (p *programActor) growFollower(ctx actor.Context, open *link.Inbound) {
	s, args := p.newTree(open.GetTree()), 0
	for _, plan := range p.plans {
		args += plan.Args
	}
	f := newFollower(s.address, args, p.Scheduler.Now)
	s.protocol, s.progress = f, &f.progress
	leader, addresses := taskenv.TaskOf(open.From.Hello().GetTask()), open.GetOpen().GetAddresses()
	s.addProxy(leader, "", open.From)
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		if task := taskenv.TaskOf(name); task != leader {
			s.addProxy(task, addresses[name], nil)
		}
	}
	p.Spawn(ctx, "step", s)
}

// ChildFailed stops a step's supervisor that has itself failed, which is a bug. Only its own step suffers.
func (p *programActor) ChildFailed(ctx actor.Context, child *actor.PID, cause error) {
	for _, s := range p.trees {
		if s.supervisor.Equal(child) {
			s.crash.Store(p.At(cause))
		}
	}
	ctx.Stop(child)
}

func (p *programActor) Show(s *shell.Status) {
	if s.Name = strconv.FormatUint(p.id, 10); len(p.waiting) > 0 {
		s.State = "preparing"
	}
}

// route passes a frame to its tree. The rest are how a follower gets its partitions, and its trees.
func (p *programActor) route(ctx actor.Context, m *link.Inbound) {
	if m.GetOpen() != nil {
		p.opens++
	}
	switch s := p.trees[m.GetTree()]; {
	case s != nil:
		ctx.Send(s.supervisor, m)
	case p.layout != nil && m.GetDescribe() != nil:
		p.describe(m.From)
	case p.layout == nil && m.GetOpen() != nil:
		p.addRequester(ctx, m.From)
		p.follow(ctx, m)
	case p.layout == nil && m.GetDefine() != nil && !p.preparing:
		p.preparing = true
		p.define(ctx.Self(), m)
	case m.GetAbort() != nil:
		if i := slices.IndexFunc(p.waiting, func(open *link.Inbound) bool { return open.GetTree() == m.GetTree() }); i >= 0 {
			p.waiting[i].Refuse(errAborted)
			p.waiting = slices.Delete(p.waiting, i, i+1)
		}
	default: // Its tree has failed.
		m.Refuse(errAborted)
	}
}

func (p *programActor) follow(ctx actor.Context, open *link.Inbound) {
	switch {
	case len(p.trees)+len(p.waiting) >= maxTrees:
		open.Refuse(errTooManySteps)
	case p.defined:
		p.growFollower(ctx, open)
	default:
		if p.waiting = append(p.waiting, open); p.asked != open.From {
			p.asked = open.From
			open.From.Send(address{context: p.ID, program: p.id}.frame(&wire.Frame{Body: &wire.Frame_Describe{Describe: &wire.Describe{}}}))
		}
	}
}

func (p *programActor) describe(to *link.Peer) {
	i := slices.IndexFunc(p.layout.remote, func(t *taskParts) bool { return t.task == to.Dialled })
	if i < 0 {
		return
	}
	p.Scheduler.Go(func() {
		define, graphs, err := EncodeParts(p.layout.remote[i].parts, p.layout.function)
		if err != nil {
			to.Break(err)
			return
		}
		define.Profiled = p.recorder != nil
		to.Send(address{context: p.ID, program: p.id}.frame(&wire.Frame{Body: &wire.Frame_Define{Define: define}}, graphs...))
	})
}

func (p *programActor) define(self *actor.PID, m *link.Inbound) {
	if m.GetDefine().GetProfiled() {
		p.recorder = p.Recording.Get(p.Env)
	}
	p.Scheduler.Go(func() {
		var outcome prepared
		parts, err := decodeParts(m.GetDefine(), m.Values)
		if outcome.err = cmp.Or(m.Refused, err); outcome.err == nil {
			outcome.plans, outcome.err = prepare(context.Background(), p.Env, parts, m.GetDefine().GetFunction(), p.recorder)
		}
		if outcome.err != nil {
			p.Report(zerolog.WarnLevel, "program", p.At(outcome.err), "refused a program")
		}
		p.Send(self, outcome)
	})
}
