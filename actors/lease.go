package actors

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// renewalPause lies between the end of a link and a client's attempt to make another.
const renewalPause = 100 * time.Millisecond

// visit records the link by which the context is about to have something made on a task.
// A client also watches that link, since its lease there runs from the link's end.
func (c *contextActor) visit(task device.Name, link *peer) {
	if old := c.guests.put(guest{task, link}); old.link != link && c.session != nil {
		c.task.root.Send(c.pid, visited{link})
	}
}

// visited tells a client's context to watch a link.
type visited struct{ link *peer }

// renewLeases starts a renewal for each task that the client last reached by a link that has ended.
func (c *contextActor) renewLeases(link *actor.PID) {
	for _, g := range c.guests.all() {
		if g.link.pid.Equal(link) {
			c.task.scheduler.Go(func() { c.renewLease(g) })
		}
	}
}

// renewLease keeps an idle client's state on a task. It tries for as long as the
// client lives and has no newer link, since a task that was paused starts to count only when it resumes.
func (c *contextActor) renewLease(lost guest) {
	for {
		sched.Sleep(c.lifetime, c.task.scheduler, renewalPause)
		if c.lifetime.Err() != nil || !c.guests.has(lost) {
			return
		}
		link, err := c.task.dial(c.lifetime, dial{task: lost.task, address: c.session.view.Load().addresses[lost.task], isIdle: true})
		if err == nil {
			_, err = c.attach(c.lifetime, lost.task, link, true)
		}
		if errs.Code(err) != codes.Unavailable { // If the context is gone, the next step will say so.
			return
		}
	}
}

// attach ties the client's lease on a task to a link.
func (c *contextActor) attach(ctx context.Context, task device.Name, link *peer, isRenewal bool) (*arrival, error) {
	c.visit(task, link)
	return link.inquire(ctx, &wire.Frame{Context: c.id, Body: &wire.Frame_Attach{Attach: &wire.Attach{Origin: c.losses.origin(task), Renew: isRenewal}}})
}
