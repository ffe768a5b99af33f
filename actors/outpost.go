package actors

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// outpost is the client's context on another task. It outlives a link, but not a
// restart: the task then gets another outpost, and the handles of this one are dead.
type outpost struct {
	task        device.Name
	address     string
	incarnation uint64
	link        atomic.Pointer[peer]

	released []*wire.Handle // the dispatcher's next batch
}

// outpost returns nil for the client's own task.
func (e *Eager) outpost(ctx context.Context, task device.Name) (*outpost, error) {
	if task == e.task.name {
		return nil, nil
	}
	address := e.session.view.Load().addresses[task]
	e.mu.Lock()
	o := e.outposts[task]
	e.mu.Unlock()
	if o != nil && o.address == address && !o.link.Load().isLost() {
		return o, nil
	}
	link, err := e.task.connect(ctx, task, address)
	if err != nil {
		return nil, errs.From(err)
	}
	answer, err := e.context.attach(ctx, task, link, false)
	if err != nil {
		return nil, errs.From(err)
	}
	incarnation := answer.GetReady().GetContextIncarnation()
	_ = e.context.losses.newLoss(task, answer.GetReady()) // A restart shows in the handles that it killed, not in the next call.
	e.mu.Lock()
	if o = e.outposts[task]; o == nil || o.incarnation != incarnation || o.address != address {
		o = &outpost{task: task, address: address, incarnation: incarnation}
		e.outposts[task] = o
	}
	o.link.Store(link)
	e.mu.Unlock()
	e.tell(flushReleases{o})
	return o, nil
}

// checkAlive returns an error if a value's task has lost it.
func (e *Eager) checkAlive(ctx context.Context, v *value) error {
	if v.at == nil {
		return nil
	}
	current, err := e.outpost(ctx, v.at.task)
	if err == nil && current != v.at {
		return contextLost(v.at.task, current.link.Load().up.value.GetIncarnation() != v.at.link.Load().up.value.GetIncarnation())
	}
	return err
}

// site returns the first device that has a name's parts, looking first on the client's own task.
func (e *Eager) site(ctx context.Context, name string) (*site, error) {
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
	for _, task := range slices.Concat([]device.Name{e.task.name}, e.session.Tasks()) {
		if !task.Matches(want) {
			choices = append(choices, task.String())
			continue
		}
		devices, err := e.session.Devices(ctx, task)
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
