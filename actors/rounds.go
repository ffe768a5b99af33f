package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// rounds forms a client's collectives, on its own task, and tells their members when
// one of them fails. No tensor passes through it. Only its context touches it.
type rounds struct {
	context  *contextActor
	forming  []*round // oldest first
	seats    map[seatID]*seat
	expected map[int64][]string // the devices of each group, as far as they are known
}

// round is one run of one collective.
type round struct {
	*wire.Join // its first member's
	seats      []*seat
	formed     bool
	cancel     func() // of its timer
}

type seatID struct {
	device string
	ticket uint64
}

// seat is a member's place in a round, from its Join until its Leave.
type seat struct {
	*wire.Join
	round  *round
	device device.Name
	asked  *arrival
	watch  uint64 // a question that only the end of the member's link answers
}

func (s *seat) id() seatID { return seatID{s.GetMember().GetDevice(), s.GetMember().GetTicket()} }

func (s *seat) step() stepID { return stepID{s.GetProgram(), s.GetTree(), s.GetStep()} }

// roundMessage asks a context to act on its rounds.
type roundMessage struct{ apply func(*rounds) }

func (r *rounds) later(apply func(*rounds)) {
	r.context.task.root.Send(r.context.pid, roundMessage{apply})
}

// admits reports whether a member belongs in the round. Concurrent steps of one program use the same keys, and must not mix.
func (d *round) admits(s *seat) bool {
	return d.GetGroupKey() == s.GetGroupKey() && d.GetInstanceKey() == s.GetInstanceKey() &&
		!slices.ContainsFunc(d.seats, func(other *seat) bool {
			return other.device == s.device || other.GetProgram() == s.GetProgram() && other.step() != s.step()
		})
}

func (d *round) String() string {
	return fmt.Sprintf("the %s (group %d, instance %d)", d.GetWhat(), d.GetGroupKey(), d.GetInstanceKey())
}

func (r *rounds) join(m *arrival, join *wire.Join) {
	name, err := device.Parse(join.GetMember().GetDevice())
	if err != nil || r.context.session == nil || join.GetGroupSize() < 1 {
		m.refuse(errMalformed)
		return
	}
	s := &seat{Join: join, device: name, asked: m}
	i := slices.IndexFunc(r.forming, func(d *round) bool { return d.admits(s) })
	if i < 0 {
		i, r.forming = len(r.forming), append(r.forming, r.open(join))
	}
	d := r.forming[i]
	if r.seats == nil {
		r.seats = map[seatID]*seat{}
	}
	s.round, d.seats, r.seats[s.id()] = d, append(d.seats, s), s
	s.watch = m.from.questions.expect(func(_ *arrival, err error) {
		r.later(func(r *rounds) { r.leave(&wire.Leave{Member: join.GetMember(), Cause: wire.Failure(err)}) })
	})
	switch {
	case s.GetGroupSize() != d.GetGroupSize():
		r.fail(d, nil, errs.Invalid("the members of %v disagree on its size: %d on %v, but %d on %v",
			d, d.GetGroupSize(), d.seats[0].device, s.GetGroupSize(), s.device))
	case int64(len(d.seats)) == d.GetGroupSize():
		r.form(d)
	}
}

func (r *rounds) open(join *wire.Join) *round {
	d := &round{Join: join, cancel: func() {}}
	if timeout := time.Duration(join.GetTimeoutNs()); timeout > 0 {
		d.cancel = r.context.task.scheduler.After(timeout, func() {
			r.later(func(r *rounds) {
				if !d.formed {
					r.fail(d, nil, errs.New(codes.DeadlineExceeded, "after %v, %s", timeout, r.describe(d)))
				}
			})
		})
	}
	return d
}

func (r *rounds) form(d *round) {
	slices.SortFunc(d.seats, func(a, b *seat) int { return a.device.Compare(b.device) })
	joined, sources, devices := new(wire.Joined), 0, []string{}
	addresses := r.context.session.view.Load().addresses
	for rank, s := range d.seats {
		if first := d.seats[0]; s.GetWhat() != first.GetWhat() {
			r.fail(d, nil, errs.Invalid("the members of a collective disagree: %v has the %s, but %v has the %s", first.device, first.GetWhat(), s.device, s.GetWhat()))
			return
		}
		if s.GetIsSource() {
			joined.Source, sources = uint32(rank), sources+1
		}
		id := s.id()
		joined.Members = append(joined.Members, &wire.Member{Device: id.device, Ticket: id.ticket, Address: addresses[s.device.Task()]})
		devices = append(devices, id.device)
	}
	if d.GetNeedsSource() && sources != 1 {
		r.fail(d, nil, errs.Invalid("%v needs one source, but has %d", d, sources))
		return
	}
	r.stopForming(d)
	d.formed, r.expected[d.GetGroupKey()] = true, devices
	for _, s := range d.seats {
		s.asked.answer(&wire.Frame{Body: &wire.Frame_Joined{Joined: joined}})
	}
}

func (r *rounds) stopForming(d *round) {
	d.cancel()
	r.forming = slices.DeleteFunc(r.forming, func(other *round) bool { return other == d })
}

// vacate reports whether the seat was still taken.
func (r *rounds) vacate(s *seat) bool {
	if r.seats[s.id()] != s {
		return false
	}
	delete(r.seats, s.id())
	s.asked.from.questions.forget(s.watch)
	return true
}

func (r *rounds) leave(leave *wire.Leave) {
	s := r.seats[seatID{leave.GetMember().GetDevice(), leave.GetMember().GetTicket()}]
	if s == nil || !r.vacate(s) || leave.GetCause() == nil {
		return
	}
	cause := errs.From(leave.GetCause().Err())
	cause.Message = fmt.Sprintf("%v gave up %v: %s", s.device, s.round, cause.Message)
	r.fail(s.round, s, cause)
}

// fail tells the round's members. Those in the culprit's own step will hear from its supervisor, with the first cause.
func (r *rounds) fail(d *round, culprit *seat, cause error) {
	r.stopForming(d)
	for _, s := range d.seats {
		if r.vacate(s) && (culprit == nil || s.step() == stepID{} || s.step() != culprit.step()) {
			s.asked.from.send(network.Frame{Frame: &wire.Frame{Answers: s.GetAlarm(), Body: &wire.Frame_Failed{Failed: wire.Failure(cause)}}})
		}
	}
}

// describe says who a round is waiting for.
func (r *rounds) describe(d *round) string {
	var joined []string
	for _, s := range d.seats {
		joined = append(joined, s.id().device)
	}
	absent := slices.DeleteFunc(slices.Clone(r.expected[d.GetGroupKey()]), func(name string) bool { return slices.Contains(joined, name) })
	if missing := int(d.GetGroupSize()) - len(joined); len(absent) != missing {
		return fmt.Sprintf("%d of the %d members never joined %v, but only %s", missing, d.GetGroupSize(), d, wording.Choices(joined))
	}
	return fmt.Sprintf("%s never joined %v", wording.Choices(absent), d)
}

// explain calls back with a context's error, to which it adds who is keeping collectives waiting, if that was a deadline.
func (r *rounds) explain(ended error, then func(error)) {
	r.later(func(r *rounds) {
		const mostShown = 4
		var stalls []string
		for _, d := range r.forming[:min(len(r.forming), mostShown)] {
			stalls = append(stalls, r.describe(d))
		}
		if len(stalls) > 0 && errors.Is(ended, context.DeadlineExceeded) {
			ended = fmt.Errorf("%w; %s", ended, strings.Join(stalls, "; "))
		}
		then(errs.From(ended))
	})
}

func (r *rounds) close() {
	for _, d := range slices.Clone(r.forming) {
		r.fail(d, nil, errClosed)
	}
	for _, s := range r.seats {
		r.vacate(s)
	}
}
