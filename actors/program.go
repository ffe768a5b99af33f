package actors

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// mostTrees bounds the steps of one program that run at once, and with them every mailbox below it.
const mostTrees = 16384

var errTooManySteps = errs.New(codes.ResourceExhausted, "%d steps of this kind are running already, which is the limit", mostTrees)

// Messages to a program, and from one to its context.
type (
	// growTree asks for a new tree that a caller in this process will use.
	growTree struct{ grown *promise[*call] }
	// prepared is the outcome of reading a Define frame.
	prepared struct {
		plans []plan
		err   error
	}
	treeStopped    struct{ id uint64 }
	programStopped struct {
		id  uint64
		pid *actor.PID
	}
	// deserted says that all of a program's links are lost, and how many Open frames it had by then.
	deserted struct {
		id    uint64
		pid   *actor.PID
		opens int
	}
)

// programActor owns the step trees of one program on this task, and routes frames
// to them. On the client's task it leads: its trees coordinate. On any other it
// follows: it asks for its partitions, and grows a tree for each of the leader's.
//
// One that another task asked for ends with the links that it was asked on, since the
// word to drop it may be lost with them. It is asked for again if it is needed.
type programActor struct {
	context  *contextActor
	id       uint64
	plans    []plan
	trees    map[uint64]*stepActor
	gone     chan struct{}
	recorder *recorder      // nil unless it is profiled
	patrons  []*peer        // those links
	opens    int            // frames received
	queue    parallel.Queue // of its steps that wait for a thread

	// The leader's.
	leads    *outline
	lastTree uint64

	// A follower's.
	asked     *peer      // who has been sent Describe
	waiting   []*arrival // Open frames that came before the partitions
	preparing bool
	defined   bool
}

func newProgram(c *contextActor, id uint64, leads *outline) *programActor {
	return &programActor{context: c, id: id, leads: leads, trees: map[uint64]*stepActor{}, gone: make(chan struct{})}
}

func (p *programActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *arrival:
		p.route(ctx, m)
	case growTree:
		if len(p.trees) >= mostTrees {
			m.grown.settle(nil, errTooManySteps)
			return
		}
		p.lastTree++
		c := newCall(p.leads)
		p.grow(ctx, newLeadingStep(p, p.lastTree, c))
		m.grown.settle(c, nil)
	case prepared:
		waiting := p.waiting // After a failure, which may pass, the next Open asks again.
		p.plans, p.defined, p.preparing, p.asked, p.waiting = m.plans, m.err == nil, m.err == nil, nil, nil
		for _, open := range waiting {
			if m.err != nil {
				open.refuse(m.err)
			} else {
				p.follow(ctx, open)
			}
		}
	case drain:
		for _, id := range slices.Sorted(maps.Keys(p.trees)) {
			ctx.Send(p.trees[id].pid, m)
		}
	case treeStopped:
		delete(p.trees, m.id)
	case *peer:
		p.serve(ctx, m)
	case *actor.Terminated:
		p.noticeLostPatrons(ctx)
	case *actor.Stopped:
		for _, link := range p.patrons {
			ctx.Unwatch(link.pid)
		}
		for _, open := range p.waiting {
			open.refuse(p.context.task.closing())
		}
		p.context.guests.drop(p.context.id, p.id)
		ctx.Send(ctx.Parent(), programStopped{p.id, ctx.Self()})
		close(p.gone)
	}
}

func (p *programActor) serve(ctx actor.Context, link *peer) {
	if !slices.Contains(p.patrons, link) {
		p.patrons = append(p.patrons, link)
		ctx.Watch(link.pid)
	}
}

func (p *programActor) noticeLostPatrons(ctx actor.Context) {
	if len(p.patrons) > 0 {
		if p.patrons = slices.DeleteFunc(p.patrons, (*peer).isLost); len(p.patrons) == 0 {
			ctx.Send(ctx.Parent(), deserted{p.id, ctx.Self(), p.opens})
		}
	}
}

func (p *programActor) grow(ctx actor.Context, tree *stepActor) {
	p.trees[tree.id] = tree
	p.context.task.spawn(ctx, "step", tree)
}

// childFailed stops a step's supervisor that has itself failed, which is a bug. Only its own step suffers.
func (p *programActor) childFailed(ctx actor.Context, child *actor.PID, cause error) {
	for _, tree := range p.trees {
		if tree.pid.Equal(child) {
			tree.crash.Store(p.context.task.at(cause))
		}
	}
	ctx.Stop(child)
}

func (p *programActor) route(ctx actor.Context, m *arrival) {
	if m.GetOpen() != nil {
		p.opens++
	}
	switch tree := p.trees[m.GetTree()]; {
	case tree != nil:
		ctx.Send(tree.pid, m)
	case p.leads != nil && m.GetDescribe() != nil:
		p.describe(m)
	case p.leads == nil && m.GetOpen() != nil:
		p.serve(ctx, m.from)
		p.follow(ctx, m)
	case p.leads == nil && m.GetDefine() != nil && !p.preparing:
		p.preparing = true
		p.prepare(ctx.Self(), m)
	case m.GetAbort() != nil:
		if i := slices.IndexFunc(p.waiting, func(open *arrival) bool { return open.GetTree() == m.GetTree() }); i >= 0 {
			p.waiting[i].refuse(errAborted)
			p.waiting = slices.Delete(p.waiting, i, i+1)
		}
	default: // Its tree has failed.
		m.refuse(errAborted)
	}
}

func (p *programActor) follow(ctx actor.Context, open *arrival) {
	switch {
	case len(p.trees)+len(p.waiting) >= mostTrees:
		open.refuse(errTooManySteps)
	case p.defined:
		p.grow(ctx, newFollowingStep(p, open))
	default:
		p.waiting = append(p.waiting, open)
		if p.asked != open.from {
			p.asked = open.from
			open.from.send(p.frame(&wire.Frame{Body: &wire.Frame_Describe{Describe: &wire.Describe{}}}))
		}
	}
}

func (p *programActor) frame(f *wire.Frame) network.Frame {
	f.Context, f.Program = p.context.id, p.id
	return network.Frame{Frame: f}
}

func (p *programActor) describe(m *arrival) {
	i := slices.IndexFunc(p.leads.remote, func(s *share) bool { return s.task == m.from.expected })
	if i < 0 {
		return
	}
	task := p.context.task
	task.scheduler.Go(func() {
		define, graphs, err := encodeParts(p.leads.remote[i].parts, p.leads.function)
		if err != nil {
			task.root.Send(m.from.pid, failure{err})
			return
		}
		define.Profiled = p.recorder != nil
		frame := p.frame(&wire.Frame{Body: &wire.Frame_Define{Define: define}})
		frame.Values = graphs
		m.from.send(frame)
	})
}

func (p *programActor) prepare(self *actor.PID, m *arrival) {
	task := p.context.task
	if m.GetDefine().GetProfiled() {
		p.recorder = p.context.recording()
	}
	task.scheduler.Go(func() {
		var outcome prepared
		parts, err := decodeParts(m.GetDefine(), m.Values)
		if outcome.err = cmp.Or(m.Refused, err); outcome.err == nil {
			outcome.plans, outcome.err = task.prepare(context.Background(), parts, m.GetDefine().GetFunction(), p.recorder)
		}
		if outcome.err != nil {
			task.report(zerolog.WarnLevel, "program", task.at(outcome.err), "refused a program")
		}
		task.root.Send(self, outcome)
	})
}
