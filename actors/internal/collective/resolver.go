// Package collective forms a client's collectives, on its own task.
package collective

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Resolver finds the members of each collective, and tells them when one of them
// fails. No tensor passes through it. Only its context's actor touches its fields.
type Resolver struct {
	context  *taskenv.Context
	forming  []*instance // oldest first
	members  map[memberID]*member
	expected map[int64][]string // the devices of each group, as far as they are known
}

// NewResolver returns a context's resolver.
func NewResolver(c *taskenv.Context) *Resolver {
	return &Resolver{context: c, members: map[memberID]*member{}, expected: map[int64][]string{}}
}

// instance is one run of one collective.
type instance struct {
	*wire.Join // its first member's
	members    []*member
	formed     bool
	cancel     func() // of its timer
}

type memberID struct {
	device string
	ticket uint64
}

// member is a device in an instance, from its Join until its Leave.
type member struct {
	*wire.Join
	instance *instance
	device   device.Name
	asked    *link.Inbound
	watch    uint64 // a request that only the end of the member's link answers
}

func (m *member) id() memberID { return memberID{m.GetMember().GetDevice(), m.GetMember().GetTicket()} }

func (m *member) step() resources.StepID {
	return resources.StepID{Program: m.GetProgram(), Tree: m.GetTree(), Step: m.GetStep()}
}

func (r *Resolver) inContext(f func()) { r.context.Do(func(actor.Context) { f() }) }

// Expect says which devices a group will have, so that an error can name the absent ones, until forget is called.
func (r *Resolver) Expect(groupKey int64, devices []string) (forget func()) {
	r.inContext(func() { r.expected[groupKey] = devices })
	return func() { r.inContext(func() { delete(r.expected, groupKey) }) }
}

// admits reports whether a member belongs in the instance. Concurrent steps of one program use the same keys, and must not mix.
func (in *instance) admits(m *member) bool {
	return in.GetGroupKey() == m.GetGroupKey() && in.GetInstanceKey() == m.GetInstanceKey() &&
		!slices.ContainsFunc(in.members, func(other *member) bool {
			return other.device == m.device || other.GetProgram() == m.GetProgram() && other.step() != m.step()
		})
}

func (in *instance) String() string {
	return fmt.Sprintf("the %s (group %d, instance %d)", in.GetWhat(), in.GetGroupKey(), in.GetInstanceKey())
}

// Join takes a Join frame.
func (r *Resolver) Join(request *link.Inbound) {
	join := request.GetJoin()
	name, err := device.Parse(join.GetMember().GetDevice())
	if err != nil || !r.context.IsClient() || join.GetGroupSize() < 1 {
		request.Refuse(taskenv.ErrMalformed)
		return
	}
	m := &member{Join: join, device: name, asked: request}
	i := slices.IndexFunc(r.forming, func(in *instance) bool { return in.admits(m) })
	if i < 0 {
		i, r.forming = len(r.forming), append(r.forming, r.open(join))
	}
	in := r.forming[i]
	m.instance, in.members, r.members[m.id()] = in, append(in.members, m), m
	m.watch = request.From.Requests.Expect(func(_ *link.Inbound, err error) {
		r.inContext(func() { r.Leave(&wire.Leave{Member: join.GetMember(), Cause: wire.Failure(err)}) })
	})
	switch {
	case m.GetGroupSize() != in.GetGroupSize():
		r.fail(in, nil, errs.Invalid("the members of %v disagree on its size: %d on %v, but %d on %v",
			in, in.GetGroupSize(), in.members[0].device, m.GetGroupSize(), m.device))
	case int64(len(in.members)) == in.GetGroupSize():
		r.form(in)
	}
}

func (r *Resolver) open(join *wire.Join) *instance {
	in := &instance{Join: join, cancel: func() {}}
	if timeout := time.Duration(join.GetTimeoutNs()); timeout > 0 {
		in.cancel = r.context.Scheduler.After(timeout, func() {
			r.inContext(func() {
				if !in.formed {
					r.fail(in, nil, errs.New(codes.DeadlineExceeded, "after %v, %s", timeout, r.describe(in)))
				}
			})
		})
	}
	return in
}

func (r *Resolver) form(in *instance) {
	slices.SortFunc(in.members, func(a, b *member) int { return a.device.Compare(b.device) })
	joined, sources, devices := new(wire.Joined), 0, []string{}
	addresses := r.context.Addresses()
	for rank, m := range in.members {
		if first := in.members[0]; m.GetWhat() != first.GetWhat() {
			r.fail(in, nil, errs.Invalid("the members of a collective disagree: %v has the %s, but %v has the %s", first.device, first.GetWhat(), m.device, m.GetWhat()))
			return
		}
		if m.GetIsSource() {
			joined.Source, sources = uint32(rank), sources+1
		}
		id := m.id()
		joined.Members = append(joined.Members, &wire.Member{Device: id.device, Ticket: id.ticket, Address: addresses[m.device.Task()]})
		devices = append(devices, id.device)
	}
	if in.GetNeedsSource() && sources != 1 {
		r.fail(in, nil, errs.Invalid("%v needs one source, but has %d", in, sources))
		return
	}
	r.stopForming(in)
	in.formed, r.expected[in.GetGroupKey()] = true, devices
	for _, m := range in.members {
		m.asked.Answer(&wire.Frame{Body: &wire.Frame_Joined{Joined: joined}})
	}
}

func (r *Resolver) stopForming(in *instance) {
	in.cancel()
	r.forming = slices.DeleteFunc(r.forming, func(other *instance) bool { return other == in })
}

// remove reports whether the member was still there.
func (r *Resolver) remove(m *member) bool {
	if r.members[m.id()] != m {
		return false
	}
	delete(r.members, m.id())
	m.asked.From.Requests.Forget(m.watch)
	return true
}

// Leave takes a Leave frame.
func (r *Resolver) Leave(leave *wire.Leave) {
	m := r.members[memberID{leave.GetMember().GetDevice(), leave.GetMember().GetTicket()}]
	if m == nil || !r.remove(m) || leave.GetCause() == nil {
		return
	}
	cause := errs.From(leave.GetCause().Err())
	cause.Message = fmt.Sprintf("%v gave up %v: %s", m.device, m.instance, cause.Message)
	r.fail(m.instance, m, cause)
}

// fail tells the instance's members. Those in the culprit's own step will hear from its supervisor, with the first cause.
func (r *Resolver) fail(in *instance, culprit *member, cause error) {
	r.stopForming(in)
	for _, m := range in.members {
		if r.remove(m) && (culprit == nil || m.step() == resources.StepID{} || m.step() != culprit.step()) {
			m.asked.From.Send(network.Frame{Frame: &wire.Frame{Answers: m.GetAlarm(), Body: &wire.Frame_Failed{Failed: wire.Failure(cause)}}})
		}
	}
}

// describe says who an instance is waiting for.
func (r *Resolver) describe(in *instance) string {
	var joined []string
	for _, m := range in.members {
		joined = append(joined, m.id().device)
	}
	absent := slices.DeleteFunc(slices.Clone(r.expected[in.GetGroupKey()]), func(name string) bool { return slices.Contains(joined, name) })
	if missing := int(in.GetGroupSize()) - len(joined); len(absent) != missing {
		return fmt.Sprintf("%v: %d of %d members never joined (joined: %s)", in, missing, in.GetGroupSize(), wording.Choices(joined))
	}
	return fmt.Sprintf("%s never joined %v", wording.Choices(absent), in)
}

// Explain calls back with a context's error, to which it adds who is keeping collectives waiting, if that was a deadline.
func (r *Resolver) Explain(ended error, then func(error)) {
	r.inContext(func() {
		const maxShown = 4
		var stalls []string
		for _, in := range r.forming[:min(len(r.forming), maxShown)] {
			stalls = append(stalls, r.describe(in))
		}
		if len(stalls) > 0 && errors.Is(ended, context.DeadlineExceeded) {
			ended = fmt.Errorf("%w; %s", ended, strings.Join(stalls, "; "))
		}
		then(errs.From(ended))
	})
}

// Close fails the collectives that are forming.
func (r *Resolver) Close() {
	for _, in := range slices.Clone(r.forming) {
		r.fail(in, nil, wait.ErrClosed)
	}
	for _, m := range r.members {
		r.remove(m)
	}
}
