package eager

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/actors/internal/lease"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/step"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// function is a call's program, compiled for where the call and its arguments are.
// The client compiles it; the task that the call was placed on coordinates it.
type function struct {
	id       uint64
	ready    wait.Promise[struct{}]
	users    wait.Latch // the cache, and each call
	compiled *compile.Program
	sites    []*site       // of its parts
	program  *step.Program // if the client coordinates it
	link     *link.Peer    // otherwise: that to its coordinator, with which it ends
}

// planCall adds a piece that leads the call, and a component for each of its devices.
func (e *Client) planCall(ctx context.Context, work *operation, s *signature, where *site, isPlaced bool, inputs []*value) (err error) {
	lead := &piece{eager: e, site: e.cpu}
	if isPlaced {
		if lead.at, err = e.remoteContext(ctx, where.name.Task()); err != nil {
			return err
		}
	}
	call := compile.Call{Op: s.node.Def.Proto.GetName(), Attrs: s.node.Attrs, Device: where.name}
	var feeds []*value
	for _, input := range inputs {
		arg, parts := compile.Argument{DType: input.dtype}, input.components
		if parts == nil {
			parts = []*value{input}
		}
		for _, part := range parts {
			from := part.home().name
			if lead.at != nil && !slices.Contains(e.cluster.Tasks(), from.Task()) { // The leader has no way to reach it there.
				from = where.name
			}
			arg.Devices = append(arg.Devices, from)
		}
		call.Args, feeds = append(call.Args, arg), append(feeds, parts...)
	}
	if lead.lead, err = e.function(ctx, s, call, lead.at); err != nil {
		return err
	}
	work.afterwards = append(work.afterwards, lead.lead.users.Done)
	work.add(lead)
	return e.addComponents(ctx, work, lead.lead, s, feeds)
}

func (e *Client) addComponents(ctx context.Context, work *operation, f *function, s *signature, feeds []*value) (err error) {
	work.outputs = make([]*value, len(s.node.OutputTypes))
	whole := new(wait.Promise[struct{}]) // Not the operation's own, through which a result would keep its arguments alive.
	work.outcome.Then(func() { whole.Finish(work.outcome.Err) })
	for i, part := range f.compiled.Parts {
		p := &piece{eager: e, site: f.sites[i], component: true}
		if p.at, err = e.remoteContext(ctx, part.Device.Task()); err != nil {
			return err
		}
		for _, feed := range part.Feeds {
			p.inputs = append(p.inputs, feeds[feed])
		}
		if err := e.chooseInputs(ctx, p, false); err != nil {
			return err
		}
		work.add(p)
		for _, fetch := range part.Fetches {
			work.outputs[fetch] = p.addOutput(s.node.OutputTypes[fetch])
			work.outputs[fetch].whole = whole
		}
	}
	return nil
}

// function returns a call's program, of which the caller becomes a user.
func (e *Client) function(ctx context.Context, s *signature, call compile.Call, leader *remoteContext) (*function, error) {
	var spelled strings.Builder
	fmt.Fprint(&spelled, leader != nil, call.Device)
	for _, arg := range call.Args {
		fmt.Fprint(&spelled, arg.Devices)
	}
	for key := spelled.String(); ; {
		f, isNew := e.findFunction(s, key, leader)
		if isNew {
			f.ready.Finish(e.compile(ctx, f, call))
		}
		_, err := f.ready.Await(ctx, e.host.Scheduler, nil)
		if err == nil {
			return f, nil
		}
		f.users.Done()
		if isNew || ctx.Err() != nil { // Another caller's failure may have been its deadline.
			return nil, errs.From(err)
		}
	}
}

func (e *Client) findFunction(s *signature, key string, leader *remoteContext) (f *function, isNew bool) {
	var peer *link.Peer
	if leader != nil {
		peer = leader.link.Load()
	}
	e.mu.Lock()
	known := s.calls[key]
	if known != nil && known.link == peer && (!known.ready.IsSettled() || known.ready.Err == nil) {
		known.users.Add()
		e.mu.Unlock()
		return known, false
	}
	f = &function{id: e.host.NewID(), link: peer}
	f.users.Open = func() { e.drop(f) }
	if s.calls != nil {
		s.calls[key] = f
		f.users.Add()
	}
	e.mu.Unlock()
	if known != nil {
		known.users.Done()
	}
	return f, true
}

// callCluster is the cluster of a call's coordinator.
type callCluster struct {
	compile.Cluster
	tasks  []device.Name
	client compile.Device
}

func (c callCluster) Tasks() []device.Name { return c.tasks }

func (c callCluster) Client() compile.Device { return c.client }

func (e *Client) compile(ctx context.Context, f *function, call compile.Call) (err error) {
	tasks, addresses, options := e.cluster.Tasks(), e.host.Addresses(), e.options.Compile
	cluster := callCluster{e.cluster, tasks, e.cluster.Client()}
	if f.link != nil {
		cluster.client = compile.Device{Name: call.Device, Incarnation: f.link.Hello().GetIncarnation()}
	} else if !slices.Contains(tasks, e.host.Name) {
		cluster.tasks = append(slices.Clip(tasks), e.host.Name)
	}
	options.Cluster = cluster
	e.mu.Lock()
	library := e.library
	e.mu.Unlock()
	if f.compiled, err = compile.Function(ctx, library, call, options); err != nil {
		return err
	}
	if err := step.CheckRoutes(f.compiled.Parts); err != nil {
		return err
	}
	for _, part := range f.compiled.Parts {
		f.sites = append(f.sites, siteOf(part.Device))
	}
	if f.link == nil {
		f.program, err = e.host.Register(ctx, f.compiled, step.Options{ID: f.id, Addresses: addresses})
		return err
	}
	return e.delegate(ctx, f, addresses)
}

func (e *Client) delegate(ctx context.Context, f *function, addresses map[device.Name]string) error {
	define, graphs, err := step.EncodeParts(f.compiled.Parts, f.compiled.Function)
	if err != nil {
		return err
	}
	delegate := &wire.Delegate{Define: define, Addresses: map[string]string{}}
	for _, part := range f.compiled.Parts {
		delegate.Addresses[part.Device.Task().String()] = addresses[part.Device.Task()]
	}
	answered := new(wait.Promise[struct{}])
	frame := &wire.Frame{Context: e.host.ID, Program: f.id, Body: &wire.Frame_Delegate{Delegate: delegate}}
	f.users.Add() // Even if the caller gives up, the word to drop it must not overtake it.
	f.link.Ask(network.Frame{Frame: frame, Values: graphs}, func(_ *link.Inbound, err error) {
		answered.Finish(err)
		f.users.Done()
	})
	_, err = answered.Await(ctx, e.host.Scheduler, nil)
	return err
}

func (e *Client) drop(f *function) {
	if f.program != nil {
		f.program.Close()
	} else if f.link != nil {
		f.link.Send(lease.DropFrame(e.host.ID, f.id))
	}
}
