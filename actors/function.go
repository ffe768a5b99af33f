package actors

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	ready    promise[struct{}]
	users    latch // the cache, and each call
	compiled *compile.Program
	sites    []*site  // of its parts
	program  *Program // if the client coordinates it
	link     *peer    // otherwise: that to its coordinator, with which it ends
}

// planCall adds a piece that leads the call, and a component for each of its devices.
func (e *Eager) planCall(ctx context.Context, work *operation, s *signature, where *site, isPlaced bool, inputs []*value) (err error) {
	lead := &piece{eager: e, site: e.host}
	if isPlaced {
		if lead.at, err = e.outpost(ctx, where.name.Task()); err != nil {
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
			if lead.at != nil && !slices.Contains(e.session.Tasks(), from.Task()) { // The leader has no way to reach it there.
				from = where.name
			}
			arg.Devices = append(arg.Devices, from)
		}
		call.Args, feeds = append(call.Args, arg), append(feeds, parts...)
	}
	if lead.lead, err = e.function(ctx, s, call, lead.at); err != nil {
		return err
	}
	work.afterwards = append(work.afterwards, lead.lead.users.done)
	work.add(lead)
	return e.addComponents(ctx, work, lead.lead, s, feeds)
}

func (e *Eager) addComponents(ctx context.Context, work *operation, f *function, s *signature, feeds []*value) (err error) {
	work.outputs = make([]*value, len(s.node.OutputTypes))
	whole := new(promise[struct{}]) // Not the operation's own, through which a result would keep its arguments alive.
	work.outcome.then(func() { whole.settle(struct{}{}, work.outcome.err) })
	for i, part := range f.compiled.Parts {
		p := &piece{eager: e, site: f.sites[i], component: true}
		if p.at, err = e.outpost(ctx, part.Device.Task()); err != nil {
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
func (e *Eager) function(ctx context.Context, s *signature, call compile.Call, leader *outpost) (*function, error) {
	var spelled strings.Builder
	fmt.Fprint(&spelled, leader != nil, call.Device)
	for _, arg := range call.Args {
		fmt.Fprint(&spelled, arg.Devices)
	}
	for key := spelled.String(); ; {
		f, isNew := e.findFunction(s, key, leader)
		if isNew {
			f.ready.settle(struct{}{}, e.compile(ctx, f, call))
		}
		_, err := await(ctx, e.task, &f.ready, nil)
		if err == nil {
			return f, nil
		}
		f.users.done()
		if isNew || ctx.Err() != nil { // Another caller's failure may have been its deadline.
			return nil, errs.From(err)
		}
	}
}

func (e *Eager) findFunction(s *signature, key string, leader *outpost) (f *function, isNew bool) {
	var link *peer
	if leader != nil {
		link = leader.link.Load()
	}
	e.mu.Lock()
	known := s.calls[key]
	if known != nil && known.link == link && (!known.ready.isSettled.Load() || known.ready.err == nil) {
		known.users.add()
		e.mu.Unlock()
		return known, false
	}
	f = &function{id: e.session.lastProgram.Add(1), link: link}
	f.users.open = func() { e.drop(f) }
	if s.calls != nil {
		s.calls[key] = f
		f.users.add()
	}
	e.mu.Unlock()
	if known != nil {
		known.users.done()
	}
	return f, true
}

// callCluster is the cluster of a call's coordinator.
type callCluster struct {
	*Session
	tasks  []device.Name
	client compile.Device
}

func (c callCluster) Tasks() []device.Name { return c.tasks }

func (c callCluster) Client() compile.Device { return c.client }

func (e *Eager) compile(ctx context.Context, f *function, call compile.Call) (err error) {
	view, options := e.session.view.Load(), e.options.Compile
	cluster := callCluster{e.session, view.tasks, e.session.Client()}
	if f.link != nil {
		cluster.client = compile.Device{Name: call.Device, Incarnation: f.link.up.value.GetIncarnation()}
	} else if !slices.Contains(view.tasks, e.task.name) {
		cluster.tasks = append(slices.Clip(view.tasks), e.task.name)
	}
	options.Cluster = cluster
	e.mu.Lock()
	library := e.library
	e.mu.Unlock()
	if f.compiled, err = compile.Function(ctx, library, call, options); err != nil {
		return err
	}
	if err := checkRoutes(f.compiled.Parts); err != nil {
		return err
	}
	for _, part := range f.compiled.Parts {
		f.sites = append(f.sites, siteOf(part.Device))
	}
	if f.link == nil {
		f.program, err = e.context.register(ctx, f.id, f.compiled, view.addresses, nil)
		return err
	}
	return e.delegate(ctx, f, view)
}

func (e *Eager) delegate(ctx context.Context, f *function, view *view) error {
	define, graphs, err := encodeParts(f.compiled.Parts, f.compiled.Function)
	if err != nil {
		return err
	}
	delegate := &wire.Delegate{Define: define, Addresses: map[string]string{}}
	for _, part := range f.compiled.Parts {
		delegate.Addresses[part.Device.Task().String()] = view.addresses[part.Device.Task()]
	}
	answered := new(promise[struct{}])
	frame := &wire.Frame{Context: e.context.id, Program: f.id, Body: &wire.Frame_Delegate{Delegate: delegate}}
	f.users.add() // Even if the caller gives up, the word to drop it must not overtake it.
	f.link.ask(network.Frame{Frame: frame, Values: graphs}, func(_ *arrival, err error) {
		answered.settle(struct{}{}, err)
		f.users.done()
	})
	_, err = await(ctx, e.task, answered, nil)
	return err
}

func (e *Eager) drop(f *function) {
	if f.program != nil {
		f.program.Close()
	} else if f.link != nil {
		f.link.send(dropFrame(e.context.id, f.id))
	}
}
