package chaos

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tensortroupe/troupe/actors/network"
)

// endpoint is one end of a simulated link. As over TCP, each lane delivers bytes in order, and loses none.
type endpoint struct {
	owner    *machine
	other    *endpoint
	gate     *gate
	jitter   *rand.PCG
	lanes    [2]struct{ free, due time.Duration } // towards the other end: when the last bytes have left, and arrived
	isClosed bool
}

func (m *machine) Serve(accept network.Acceptor) { m.accept = accept }

func (m *machine) Close() {} // Its peers close their links.

func (m *machine) Dial(address string, receiver network.Receiver) network.Link {
	s, target := m.simulation, m.simulation.current[address]
	if target.isDead.Load() {
		m.process.After(2*s.scenario.Latency, func() { receiver.Lost(errors.New("connection refused")) })
		return &endpoint{isClosed: true}
	}
	near, far := m.newEndpoint(target), target.newEndpoint(m)
	near.other, far.other, near.gate = far, near, receiver.(*gate)
	near.post(0, 0, func(time.Duration) { far.gate = target.accept(far).(*gate) })
	return near
}

func (m *machine) newEndpoint(to *machine) *endpoint {
	e := &endpoint{owner: m, jitter: rand.NewPCG(m.simulation.scenario.Seed, hashOf(m.task, to.task))}
	m.endpoints = append(m.endpoints, e)
	return e
}

func (e *endpoint) Send(frame network.Frame) {
	defer frame.Release()
	if e.isClosed {
		return
	}
	codec, lane := &e.owner.simulation.codec, 0
	if frame.GetBulk() {
		lane = 1
	}
	data, err := codec.Encode(frame)
	if err != nil {
		e.owner.process.After(0, func() { e.gate.Lost(err) })
		return
	}
	e.post(lane, len(data), func(transit time.Duration) {
		if arrived, err := codec.Decode(data); err != nil {
			e.other.gate.Lost(err)
		} else {
			e.other.gate.arrive(arrived, transit)
		}
	})
}

func (e *endpoint) Close() {
	if !e.isClosed {
		e.post(0, 0, func(time.Duration) { e.other.gate.Lost(errors.New("the other side closed the connection")) })
		e.isClosed = true
	}
}

// post has something happen at the other end, once so many bytes have got there.
func (e *endpoint) post(lane, bytes int, arrive func(transit time.Duration)) {
	if e.owner.isDead.Load() {
		return
	}
	s, l, now := e.owner.simulation, &e.lanes[lane], e.owner.process.Now().Sub(e.owner.simulation.epoch)
	l.free = max(l.free, now) + time.Duration(float64(8*bytes)/s.scenario.Gbps)
	jitter := time.Duration(e.jitter.Uint64() % uint64(s.scenario.Latency))
	l.due = max(l.due+1, l.free+s.scenario.Latency+jitter)
	transit := l.due - now
	e.other.owner.process.After(transit, func() {
		if !e.other.isClosed && !e.other.owner.isDead.Load() {
			arrive(transit)
		}
	})
}
