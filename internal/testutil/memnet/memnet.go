// Package memnet is a network in memory, for tests. It can delay or lose any frame.
package memnet

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
)

// Network is a network within one process, on a scheduler's clock.
type Network struct {
	// Delay returns how long a frame takes, or a negative time to lose it. The
	// address is the one that was dialled. Nil means that frames take no time.
	Delay func(address string, frame network.Frame) time.Duration

	scheduler sched.Scheduler
	mu        sync.Mutex
	acceptors map[string]network.Acceptor
}

// New returns a network on which nobody listens.
func New(scheduler sched.Scheduler) *Network {
	return &Network{scheduler: scheduler, acceptors: map[string]network.Acceptor{}}
}

// Listen says who accepts links to an address. Nil means nobody.
func (n *Network) Listen(address string, accept network.Acceptor) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.acceptors[address] = accept
}

// Dial implements [network.Network].
func (n *Network) Dial(address string, receiver network.Receiver) network.Link {
	near, far := &end{network: n, address: address, receiver: receiver}, &end{network: n, address: address}
	near.other, far.other = far, near
	near.post(false, 0, func() {
		n.mu.Lock()
		accept := n.acceptors[address]
		n.mu.Unlock()
		if accept != nil {
			far.receiver = accept(far)
		}
		if far.receiver == nil {
			receiver.Lost(errors.New("connection refused"))
		}
	})
	return near
}

type end struct {
	network  *Network
	address  string
	other    *end
	receiver network.Receiver
	isMute   atomic.Bool // its last frame was lost, so the other end won't learn that it has closed
	lanes    [2]lane     // towards the other end
}

// lane keeps its events in order, whatever order their timers fire in.
type lane struct {
	mu       sync.Mutex
	events   []func()
	lastDue  time.Time
	due      int
	emptying bool
}

func (e *end) Send(frame network.Frame) {
	defer frame.Release()
	var delay time.Duration
	if e.network.Delay != nil {
		delay = e.network.Delay(e.address, frame)
	}
	if e.isMute.Store(delay < 0); delay < 0 {
		return
	}
	arrived := network.Frame{Frame: proto.CloneOf(frame.Frame)}
	for _, value := range frame.Values {
		copied, err := tensor.FromProto(value.Proto())
		if err != nil {
			e.post(false, 0, func() { e.receiver.Lost(err) })
			return
		}
		arrived.Values = append(arrived.Values, copied.Keep())
	}
	e.post(frame.GetBulk(), delay, func() {
		if e.other.receiver != nil {
			e.other.receiver.Received(arrived)
		}
	})
}

func (e *end) Close() {
	if e.isMute.Load() {
		return
	}
	e.post(false, 0, func() {
		if e.other.receiver != nil {
			e.other.receiver.Lost(errors.New("connection closed"))
		}
	})
}

func (e *end) post(bulk bool, delay time.Duration, event func()) {
	lane, clock := &e.lanes[0], e.network.scheduler
	if bulk {
		lane = &e.lanes[1]
	}
	lane.mu.Lock()
	defer lane.mu.Unlock()
	delay = max(delay, lane.lastDue.Sub(clock.Now()), 0)
	lane.lastDue = clock.Now().Add(delay)
	lane.events = append(lane.events, event)
	clock.After(delay, lane.deliverNext)
}

func (l *lane) deliverNext() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.due++; l.emptying {
		return
	}
	for l.emptying = true; l.due > 0; l.due-- {
		event := l.events[0]
		l.events = l.events[1:]
		l.mu.Unlock()
		event()
		l.mu.Lock()
	}
	l.emptying = false
}
