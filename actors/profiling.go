package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/internal/lease"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/profile"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// clockReadings is how often a task's clock is read. The reading with the shortest round trip is used.
const clockReadings = 8

// Profile calls run, and returns what was done by the programs that were registered meanwhile. The caller
// should then close those. If some task gives no record, it returns both an error and what the others gave.
func (s *Session) Profile(ctx context.Context, run func()) (*profile.Profile, error) {
	if s.isProfiling.Swap(true) {
		return nil, errs.New(codes.FailedPrecondition, "a profile is being taken already")
	}
	defer s.isProfiling.Store(false)
	began := s.context.Clock()
	run()

	c := collation{costs: map[string]profile.Cost{}, ends: map[uint64]time.Duration{}}
	var missing []error
	for _, task := range append(s.context.programs.Leases.All(), lease.Task{Name: s.context.Name, Link: s.task.links.Self}) {
		recording, ahead, err := s.takeRecording(ctx, task.Link)
		if err == nil {
			err = c.add(task.Name.String(), recording, began+ahead)
		}
		if err != nil {
			missing = append(missing, fmt.Errorf("the profile lacks task %v: %w", task.Name, errs.From(err)))
		}
	}
	return c.finish(), errors.Join(missing...)
}

// takeRecording also returns how far the other task's clock is ahead of this one's.
func (s *Session) takeRecording(ctx context.Context, peer *link.Peer) (recording *wire.Recording, ahead time.Duration, err error) {
	ask := func(take bool) (*link.Inbound, error) {
		return peer.RoundTrip(ctx, &wire.Frame{Context: s.context.ID, Body: &wire.Frame_Trace{Trace: &wire.Trace{Take: take}}})
	}
	shortest := time.Duration(math.MaxInt64)
	for i := 0; peer != s.task.links.Self && i < clockReadings; i++ {
		asked := s.context.Clock()
		answer, err := ask(false)
		if err != nil {
			return nil, 0, err
		}
		if trip := s.context.Clock() - asked; trip < shortest {
			shortest, ahead = trip, time.Duration(answer.GetTrace().GetClockNs())-(asked+trip/2)
		}
	}
	answer, err := ask(true)
	if err != nil {
		return nil, 0, err
	}
	defer answer.Release()
	recording = new(wire.Recording)
	if len(answer.Values) == 1 && proto.Unmarshal(answer.Values[0].Bytes(), recording) != nil {
		return nil, 0, taskenv.ErrMalformed
	}
	return recording, ahead, nil
}

// collation makes one profile of the tasks' recordings.
type collation struct {
	profile.Profile
	costs      map[string]profile.Cost  // by op
	departures []departure              // whose arrivals may be in any recording
	ends       map[uint64]time.Duration // of transfers
}

type departure struct {
	profile.Transfer
	id uint64
}

// add takes a recording, and what its task's clock said as the profile began.
func (c *collation) add(task string, recording *wire.Recording, began time.Duration) error {
	sites := recording.GetSites()
	if slices.ContainsFunc(recording.GetEvents(), func(e *wire.Recording_Event) bool { return uint64(e.GetSite()) >= uint64(len(sites)) }) {
		return taskenv.ErrMalformed
	}
	c.Dropped += int(recording.GetDropped())
	for _, at := range sites {
		if cost := c.costs[at.GetOp()]; at.GetKind() == wire.Recording_Site_KERNEL {
			c.costs[at.GetOp()] = profile.Cost{Op: at.GetOp(), Calls: cost.Calls + at.GetCount(), Total: cost.Total + time.Duration(at.GetTotalNs())}
		}
	}
	for _, e := range recording.GetEvents() {
		switch at, start := sites[e.GetSite()], max(time.Duration(e.GetStartNs())-began, 0); at.GetKind() {
		case wire.Recording_Site_KERNEL:
			c.Kernels = append(c.Kernels, profile.Kernel{
				Task: task, Device: at.GetDevice(), Node: at.GetName(), Op: at.GetOp(), Start: start, Duration: time.Duration(e.GetDurationNs()),
			})
		case wire.Recording_Site_DEPARTURE:
			sent := profile.Transfer{From: task, To: at.GetPeer(), Key: at.GetName(), Step: e.GetStep(), Bytes: e.GetBytes(), Start: start}
			c.departures = append(c.departures, departure{sent, e.GetTransfer()})
		case wire.Recording_Site_ARRIVAL:
			c.ends[e.GetTransfer()] = start
		}
	}
	return nil
}

func (c *collation) finish() *profile.Profile {
	for _, d := range c.departures {
		if end, arrived := c.ends[d.id]; arrived {
			d.Duration = max(end-d.Start, 0) // Clocks are matched only to within half a round trip.
			c.Transfers = append(c.Transfers, d.Transfer)
		}
	}
	slices.SortStableFunc(c.Kernels, func(a, b profile.Kernel) int { return cmp.Compare(a.Start, b.Start) })
	slices.SortStableFunc(c.Transfers, func(a, b profile.Transfer) int { return cmp.Compare(a.Start, b.Start) })
	c.Ops = slices.SortedFunc(maps.Values(c.costs), func(a, b profile.Cost) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Op, b.Op))
	})
	return &c.Profile
}
