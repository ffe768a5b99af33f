package eager

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// remoteContext is the client's context on another task. It outlives a link, but not a
// restart: the task then gets another, and the handles of this one are dead.
type remoteContext struct {
	task        device.Name
	address     string
	incarnation uint64
	link        atomic.Pointer[link.Peer]

	released []*wire.Handle // the dispatcher's next batch
}

// remoteContext returns nil for the client's own task.
func (e *Client) remoteContext(ctx context.Context, task device.Name) (*remoteContext, error) {
	if task == e.host.Name {
		return nil, nil
	}
	address := e.host.Addresses()[task]
	e.mu.Lock()
	o := e.remotes[task]
	e.mu.Unlock()
	if o != nil && o.address == address && !o.link.Load().IsLost() {
		return o, nil
	}
	peer, err := e.host.Links.Connect(ctx, link.Target{Task: task, Address: address})
	if err != nil {
		return nil, errs.From(err)
	}
	ready, err := e.host.Leases.Attach(ctx, task, peer)
	if err != nil {
		return nil, errs.From(err)
	}
	incarnation := ready.GetContextIncarnation()
	_ = e.host.Leases.Losses.NewLoss(task, ready) // A restart shows in the handles that it killed, not in the next call.
	e.mu.Lock()
	if o = e.remotes[task]; o == nil || o.incarnation != incarnation || o.address != address {
		o = &remoteContext{task: task, address: address, incarnation: incarnation}
		e.remotes[task] = o
	}
	o.link.Store(peer)
	e.mu.Unlock()
	e.tell(flushReleases{o})
	return o, nil
}

// checkAlive returns an error if a value's task has lost it.
func (e *Client) checkAlive(ctx context.Context, v *value) error {
	if v.at == nil {
		return nil
	}
	current, err := e.remoteContext(ctx, v.at.task)
	if err == nil && current != v.at {
		return resources.ContextLost(v.at.task, current.link.Load().Hello().GetIncarnation() != v.at.link.Load().Hello().GetIncarnation())
	}
	return err
}

// site returns the first device that has a name's parts, looking first on the client's own task.
func (e *Client) site(ctx context.Context, name string) (*site, error) {
	e.mu.Lock()
	found := e.sites[name]
	e.mu.Unlock()
	if found != nil {
		return found, nil
	}
	want, err := device.Parse(name)
	if err != nil {
		return nil, err
	}
	var choices []string
	for _, task := range slices.Concat([]device.Name{e.host.Name}, e.cluster.Tasks()) {
		if !task.Matches(want) {
			choices = append(choices, task.String())
			continue
		}
		devices, err := e.cluster.Devices(ctx, task)
		if err != nil {
			return nil, errs.From(err)
		}
		if i := slices.IndexFunc(devices, func(d compile.Device) bool { return d.Name.Matches(want) }); i >= 0 {
			found = siteOf(devices[i].Name)
			e.mu.Lock()
			defer e.mu.Unlock()
			e.sites[name] = found
			return found, nil
		}
		for _, d := range devices {
			choices = append(choices, d.Name.String())
		}
	}
	return nil, errs.Invalid("there is no device %q; the choices are %s", name, wording.Choices(choices))
}
