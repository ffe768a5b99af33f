package link

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
)

// maxLinks is how many links a task may have before it refuses those that others make.
const maxLinks = 16384

// Table holds a task's links, whose actors are the task's children.
type Table struct {
	Self *Peer // for requests that turn out to be for this task

	env     *taskenv.Env
	network network.Network // may be nil

	// Only the task's actor touches these.
	dialled map[string]*Peer // by address
	peers   []*Peer
}

// NewTable returns a table with no links.
func NewTable(env *taskenv.Env, n network.Network) *Table {
	t := &Table{Self: &Peer{env: env}, env: env, network: n, dialled: map[string]*Peer{}}
	t.Self.Up.Settle(env.Hello, nil)
	return t
}

// Target is a task to reach.
type Target struct {
	Task      device.Name
	Address   string
	IsRenewal bool // no work waits for the link, but only the renewal of a lease
}

// Accept is the task's [network.Acceptor].
func (t *Table) Accept(accepted network.Link) network.Receiver {
	p := &Peer{env: t.env}
	t.env.Send(t.env.Task.PID, shell.Do(func(ctx actor.Context) {
		if len(t.peers) < maxLinks {
			t.start(ctx, p, accepted)
		} else {
			accepted.Close()
		}
	}))
	return receiver{p, 0}
}

// Dial calls back with the link to a task, which may not be up yet. It returns an error instead if there can be none.
func (t *Table) Dial(to Target, then func(*Peer)) error {
	if to.Address == "" || t.network == nil {
		return errs.Invalid("task %v is not in the cluster", to.Task)
	}
	t.env.Send(t.env.Task.PID, shell.Do(func(ctx actor.Context) { then(t.findOrDial(ctx, to)) }))
	return nil
}

// Connect returns the link to a task, which may be this one, once it is up.
func (t *Table) Connect(ctx context.Context, to Target) (*Peer, error) {
	if to.Task == t.env.Name {
		return t.Self, nil
	}
	dialled := new(wait.Promise[*Peer])
	if err := t.Dial(to, func(p *Peer) { dialled.Settle(p, nil) }); err != nil {
		return nil, err
	}
	p, err := dialled.Await(ctx, t.env.Scheduler, t.env.Task.Gone)
	if err == nil {
		_, err = p.Up.Await(ctx, t.env.Scheduler, t.env.Task.Gone)
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%w while waiting for task %v at %s", err, to.Task, to.Address)
	}
	return p, err
}

func (t *Table) findOrDial(ctx actor.Context, to Target) *Peer {
	p := t.dialled[to.Address]
	if p != nil && p.isRenewal && !to.IsRenewal && !p.Up.IsSettled() { // Work gets the whole time to connect.
		p.setCause(errs.New(codes.Unavailable, "task %v is being dialled again", to.Task))
		ctx.Stop(p.PID)
	}
	if p == nil || p.IsLost() || p.Dialled != to.Task {
		p = &Peer{env: t.env, address: to.Address, Dialled: to.Task, isRenewal: to.IsRenewal}
		t.dialled[to.Address] = p
		t.start(ctx, p, nil)
	}
	return p
}

func (t *Table) start(ctx actor.Context, p *Peer, accepted network.Link) {
	timeouts := t.env.Timeouts
	if p.isRenewal { // It tries again, and a fresh connection gets through a healed network sooner than an old one.
		timeouts.Connect = timeouts.Silence
	}
	t.peers = append(t.peers, p)
	t.env.Spawn(ctx, "peer", &peerActor{Peer: p, network: t.network, link: accepted, protocol: protocol{
		own: t.env.Hello, address: p.address, expected: p.Dialled, connect: timeouts.Connect, silence: timeouts.Silence,
	}})
}

// Receive takes the task actor's own lifecycle messages.
func (t *Table) Receive(message any) {
	switch message.(type) {
	case *actor.Terminated:
		t.peers = slices.DeleteFunc(t.peers, (*Peer).IsLost)
		maps.DeleteFunc(t.dialled, func(_ string, p *Peer) bool { return p.IsLost() })
	case *actor.Stopping:
		for _, p := range t.peers {
			p.setCause(taskenv.Closing(t.env.Hello))
		}
	case *actor.Stopped:
		t.Self.Requests.close(wait.ErrClosed)
	}
}

// ChildFailed reports whether the task's child was a peer.
func (t *Table) ChildFailed(child *actor.PID, cause error) bool {
	i := slices.IndexFunc(t.peers, func(p *Peer) bool { return p.PID.Equal(child) })
	if i >= 0 {
		t.peers[i].setCause(cause)
	}
	return i >= 0
}

// BreakAll ends every link. Only the task's actor may call it.
func (t *Table) BreakAll(cause error) {
	for _, p := range t.peers {
		p.Break(cause)
	}
}
