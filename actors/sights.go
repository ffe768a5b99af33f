package actors

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/status"
)

// What each kind of actor shows to a survey. These run in the actor, as any of its messages does.

func (t *taskActor) show(seen *sight) { seen.Name = t.name.String() }

func (p *peerActor) show(seen *sight) {
	seen.peer = &status.Peer{Task: clip(p.hello.GetTask()), Address: clip(cmp.Or(p.address, p.hello.GetAddress())), State: "up"}
	if p.accepted == nil {
		seen.peer.Task, seen.peer.Dialled = clip(p.expected.String()), true
	}
	if p.hello == nil {
		seen.peer.State = "connecting"
	}
	seen.Name, seen.State = seen.peer.Task, seen.peer.State
}

// shortID names a client. The whole of its number would let the reader use its variables.
func shortID(context uint64) string { return fmt.Sprintf("%06x", context>>40) }

func (c *contextActor) shortID() string { return shortID(c.id) }

func (c *contextActor) show(seen *sight) {
	if seen.Name = c.shortID(); c.session == nil {
		if client := c.client.Load(); client != nil && client.isLost() {
			seen.State = "on lease"
		}
	}
}

func (p *programActor) show(seen *sight) {
	if seen.Name = strconv.FormatUint(p.id, 10); len(p.waiting) > 0 {
		seen.State = "preparing"
	}
}

// name returns the ID of one of the tree's steps.
func (s *stepActor) name(number uint64) string {
	return fmt.Sprintf("%s-%d-%d-%d", s.program.context.shortID(), s.program.id, s.id, number)
}

// tally adds the tree's steps to its task's total. It does so only when it is looked at or stops, so a step pays nothing.
func (s *stepActor) tally() {
	if s.number > s.tallied {
		s.task.stepsBegun.Add(s.number - s.tallied)
		s.tallied = s.number
	}
}

func (s *stepActor) show(seen *sight) {
	s.tally()
	switch seen.Name = s.name(s.number); {
	case s.cause != nil:
		seen.State = "stopping"
	case s.opening > 0:
		seen.State = "opening"
	case s.running > 0:
		seen.State = "running"
	default:
		seen.State = "idle"
		return
	}
	seen.step = &status.Step{ID: seen.Name, State: seen.State, Coordinator: s.task.name.String(), Devices: []string{}, WaitingFor: []status.Wait{}}
	if f, follows := s.role.(*follower); follows {
		seen.step.Coordinator = clip(f.link.up.value.GetTask())
	}
	for _, p := range s.partitions {
		seen.step.Devices = appendUpTo(mostOfAKind, seen.step.Devices, clip(p.plan.device))
	}
}

func (p *proxyActor) show(seen *sight) {
	if !p.isUp {
		seen.State = "connecting"
	}
}

func (callerProxy) show(seen *sight) { seen.Name = "caller" }

func (k *keyActor) show(seen *sight) {
	switch {
	case len(k.requests) > 0:
		seen.State = "waiting"
		seen.wait = &status.Wait{Key: clip(k.route.Key), From: clip(k.route.From), To: clip(k.route.To), Iteration: math.MaxUint64}
		for at := range k.requests {
			seen.wait.Iteration = min(seen.wait.Iteration, at.Iteration)
		}
	case len(k.offers) > 0:
		seen.State = "holding"
	}
}

func (k *bufferKey) show(seen *sight) { seen.State = [...]string{"holding", "waiting"}[k.first.side()] }

func (s *streamActor) show(seen *sight) {
	if seen.State = "idle"; s.running != nil {
		seen.State = "running"
	}
}

func (h *handleActor) show(seen *sight) {
	seen.Name = fmt.Sprintf("%d:%d", h.id.op, h.id.output)
	seen.handle = &status.Handle{ID: h.client + "-" + seen.Name}
	switch {
	case !h.named: // Its tensor may be gone.
		seen.State = "released"
	case !h.cell.isSettled.Load():
		seen.State = "pending"
	case h.cell.err != nil:
		seen.State = "failed"
	default:
		value := h.cell.value
		seen.State, seen.handle.Type, seen.handle.Bytes = "ready", clip(fmt.Sprintf("%v%v", value.DType(), value.Shape())), bytesOf(value)
	}
	seen.handle.State = seen.State
}

func bytesOf(values ...*tensor.Tensor) (bytes int64) {
	for _, value := range values {
		bytes += int64(value.Size() * value.DType().Size())
	}
	return bytes
}
