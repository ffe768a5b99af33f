package chaos

import (
	"fmt"
	"sync"
	"time"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster/internal/tcp"
)

// gate stands between one end of a link and its receiver. Faults on messages fire here, on any network.
type gate struct {
	host *host
	next network.Receiver

	mu     sync.Mutex
	from   string // empty until its greeting has come
	lanes  [2]lane
	isLost bool
}

// lane keeps the order of what is held.
type lane struct {
	held   []heldFrame
	isBusy bool
}

type heldFrame struct {
	due  time.Time
	pass func()
}

// Intercept implements [cluster.Faults].
func (h *host) Intercept(next network.Receiver) network.Receiver { return &gate{host: h, next: next} }

func (g *gate) Received(frame network.Frame) { g.arrive(frame, 0) }

// arrive takes a frame that was on its way for some time, if that is known.
func (g *gate) arrive(frame network.Frame, transit time.Duration) {
	g.mu.Lock()
	if hello := frame.GetHello(); hello != nil {
		g.from = shortName(hello.GetTask())
	}
	from, h := g.from, g.host
	g.mu.Unlock()
	if from == controller {
		g.next.Received(frame)
		return
	}
	o, sent := arrivalOf(frame.Frame, from, h.task), h.clock.Now().Add(-transit)
	deliver := func(frame network.Frame, wait time.Duration) {
		_, slowness, _ := h.in.conditionOn(h.task, Slow)
		if wait+slowness > 0 && !o.isHeartbeat() {
			h.in.holds.Add(1)
		}
		g.enqueue(frame.GetBulk(), wait+slowness, func() { g.deliver(frame, o, sent) })
	}
	switch f, _ := h.reach(o); {
	case f == nil:
		deliver(frame, 0)
	case f.Do == Delay:
		deliver(frame, f.By)
	case f.Do == Reorder:
		h.clock.After(f.By, func() { deliver(frame, 0) })
	case f.Do == Drop:
		frame.Release()
	default:
		copied, err := g.copyOf(frame, f.Do == Corrupt)
		if err != nil {
			frame.Release()
			g.Lost(err)
			return
		}
		if deliver(copied, 0); f.Do == Duplicate {
			deliver(frame, 0)
		}
	}
}

// copyOf takes a frame through the codec of real connections, so that it is their checksums that find any damage.
func (g *gate) copyOf(frame network.Frame, damaged bool) (network.Frame, error) {
	var codec tcp.Codec
	data, err := codec.Encode(frame)
	if err != nil {
		return network.Frame{}, err
	}
	if bit := g.host.clock.Random() % uint64(8*len(data)); damaged {
		data[bit/8] ^= 1 << (bit % 8)
	}
	copied, err := codec.Decode(data)
	copied.Refused = frame.Refused
	return copied, err
}

func (g *gate) deliver(frame network.Frame, o faultPoint, sent time.Time) {
	h := g.host
	if !o.isHeartbeat() {
		h.note(func() Event {
			return Event{Kind: MessageEvent, From: o.from, Transit: h.clock.Now().Sub(sent), Text: describeFrame(frame, o)}
		})
	}
	if len(frame.Values) > 0 {
		if lack := h.memoryError(); lack != nil {
			frame.Release()
			frame.Values, frame.Refused = nil, lack
		}
	}
	g.next.Received(frame)
}

func describeFrame(frame network.Frame, o faultPoint) string {
	text := o.message
	if o.key != "" {
		text += " " + o.key
	}
	if frame.GetValue().GetFrame() != 0 {
		text += fmt.Sprint(" in iteration ", o.iteration)
	}
	for _, value := range frame.Values {
		text += fmt.Sprint(" ", value.DType(), value.Shape())
	}
	return text
}

func (g *gate) Lost(err error) {
	g.enqueue(false, 0, func() {
		g.mu.Lock()
		g.isLost = true
		g.mu.Unlock()
		g.next.Lost(err)
	})
}

func (g *gate) enqueue(bulk bool, wait time.Duration, pass func()) {
	l := &g.lanes[0]
	if bulk {
		l = &g.lanes[1]
	}
	g.mu.Lock()
	wasBusy := l.isBusy
	l.held, l.isBusy = append(l.held, heldFrame{g.host.clock.Now().Add(wait), pass}), true
	g.mu.Unlock()
	if !wasBusy {
		g.pump(l)
	}
}

// pump passes on what a lane holds, until that is nothing or it has to wait.
func (g *gate) pump(l *lane) {
	h := g.host
	for {
		g.mu.Lock()
		if g.isLost || len(l.held) == 0 {
			l.held, l.isBusy = nil, false
			g.mu.Unlock()
			return
		}
		first, from := l.held[0], g.from
		g.mu.Unlock()
		if wait := first.due.Sub(h.clock.Now()); wait > 0 {
			h.clock.After(wait, func() { g.pump(l) })
			return
		}
		if from != controller && h.in.holdIfCut(from, h.task, func() { h.clock.After(0, func() { g.pump(l) }) }) {
			return
		}
		g.mu.Lock()
		l.held = l.held[1:]
		g.mu.Unlock()
		first.pass()
	}
}
