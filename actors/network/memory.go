package network

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/internal/queue"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
)

// Memory is a network within one process, on a scheduler's clock.
type Memory struct {
	// Delay returns how long a frame takes, or a negative time to lose it. The
	// address is the one that was dialled. Nil means that frames take no time.
	Delay func(address string, frame Frame) time.Duration

	scheduler sched.Scheduler
	mu        sync.Mutex
	acceptors map[string]Acceptor
}

// NewMemory returns a network on which nobody listens.
func NewMemory(scheduler sched.Scheduler) *Memory {
	return &Memory{scheduler: scheduler, acceptors: map[string]Acceptor{}}
}

// Listen says who accepts links to an address. Nil means nobody.
func (m *Memory) Listen(address string, accept Acceptor) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.acceptors[address] = accept
}

// Dial implements [Network].
func (m *Memory) Dial(address string, receiver Receiver) Link {
	near, far := &memoryEnd{network: m, address: address, receiver: receiver}, &memoryEnd{network: m, address: address}
	near.other, far.other = far, near
	near.post(false, 0, func() {
		m.mu.Lock()
		accept := m.acceptors[address]
		m.mu.Unlock()
		if accept != nil {
			far.receiver = accept(far)
		}
		if far.receiver == nil {
			receiver.Lost(errors.New("connection refused"))
		}
	})
	return near
}

type memoryEnd struct {
	network  *Memory
	address  string
	other    *memoryEnd
	receiver Receiver
	isMute   atomic.Bool   // its last frame was lost, and so the news of its closing will be
	lanes    [2]memoryLane // towards the other end
}

// memoryLane keeps its events in order, whatever order their timers fire in.
type memoryLane struct {
	mu       sync.Mutex
	events   queue.Queue[func()]
	lastDue  time.Time
	due      int
	emptying bool
}

func (e *memoryEnd) Send(frame Frame) {
	defer frame.Release()
	var delay time.Duration
	if e.network.Delay != nil {
		delay = e.network.Delay(e.address, frame)
	}
	if e.isMute.Store(delay < 0); delay < 0 {
		return
	}
	arrived := Frame{Frame: proto.CloneOf(frame.Frame)}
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

func (e *memoryEnd) Close() {
	if e.isMute.Load() {
		return
	}
	e.post(false, 0, func() {
		if e.other.receiver != nil {
			e.other.receiver.Lost(errors.New("connection closed"))
		}
	})
}

func (e *memoryEnd) post(bulk bool, delay time.Duration, event func()) {
	lane, clock := &e.lanes[0], e.network.scheduler
	if bulk {
		lane = &e.lanes[1]
	}
	lane.mu.Lock()
	defer lane.mu.Unlock()
	delay = max(delay, lane.lastDue.Sub(clock.Now()), 0)
	lane.lastDue = clock.Now().Add(delay)
	lane.events.Push(event)
	clock.After(delay, lane.deliverNext)
}

func (l *memoryLane) deliverNext() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.due++; l.emptying {
		return
	}
	for l.emptying = true; l.due > 0; l.due-- {
		event := l.events.Pop()
		l.mu.Unlock()
		event()
		l.mu.Lock()
	}
	l.emptying = false
}
