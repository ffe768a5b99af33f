package actors

import (
	"fmt"
	"hash/fnv"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/wire"
)

// mostEvents is how many a task keeps for one profile. Each one more takes the place of the oldest.
const mostEvents = 1 << 16

// recorder notes what one client's profiled programs do on this task. Other programs have none.
type recorder struct {
	task *Task

	mu       sync.Mutex
	sites    []*wire.Recording_Site
	places   map[source]uint32 // in sites
	events   []event           // a ring
	recorded int
}

// source is a node on a device, or else a key between this task and another.
type source struct {
	kind                   wire.Recording_Site_Kind
	name, op, device, peer string
}

type event struct {
	site            uint32
	start, duration time.Duration
	transfer        uint64
	bytes           int64
	step            string
}

// clock returns how long the task has been running. Unlike the time of day, that never jumps.
func (t *Task) clock() time.Duration { return t.scheduler.Now().Sub(t.started) }

// recording returns the recorder for a program that is profiled.
func (c *contextActor) recording() *recorder {
	fresh := &recorder{task: c.task, places: map[source]uint32{}}
	for {
		if c.recorder.CompareAndSwap(nil, fresh) {
			return fresh
		}
		if r := c.recorder.Load(); r != nil {
			return r
		}
	}
}

func (r *recorder) add(at source, e event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	place, known := r.places[at]
	if !known {
		place = uint32(len(r.sites))
		r.places[at] = place
		r.sites = append(r.sites, &wire.Recording_Site{Kind: at.kind, Name: at.name, Op: at.op, Device: at.device, Peer: at.peer})
	}
	r.sites[place].Count++
	r.sites[place].TotalNs += int64(e.duration)
	if e.site = place; len(r.events) < mostEvents {
		r.events = append(r.events, e)
	} else {
		r.events[r.recorded%mostEvents] = e
	}
	r.recorded++
}

// timed returns what to run in place of a node's op.
func (r *recorder) timed(n *op.Node, device string) *op.Def {
	own, at := n.Def, source{kind: wire.Recording_Site_KERNEL, name: n.Name, op: n.Def.Proto.GetName(), device: device}
	if own.Kernel == nil || at.op == "Const" || at.op == "NoOp" {
		return own
	}
	def := *own
	def.Kernel = func(n *op.Node) (op.Kernel, error) {
		kernel, err := own.Kernel(n)
		return func(c *op.Context) error {
			start := r.task.clock()
			err := kernel(c)
			r.add(at, event{start: start, duration: r.task.clock() - start})
			return err
		}, err
	}
	return &def
}

// crossed notes a frame that a tree sends to another task, or gets from one, if it has tensors.
func (r *recorder) crossed(s *stepActor, kind wire.Recording_Site_Kind, peer string, f network.Frame) {
	if len(f.Values) == 0 {
		return
	}
	at, value := source{kind: kind, name: f.GetValue().GetKey(), peer: peer}, f.GetValue()
	switch {
	case f.GetRun() != nil:
		at.name = "feeds"
	case f.GetDone() != nil:
		at.name = "fetches"
	}
	from, to := r.task.hello.GetTask(), peer
	if kind == wire.Recording_Site_ARRIVAL {
		from, to = to, from
	}
	step, transfer := s.name(f.GetStep()), fnv.New64a()
	fmt.Fprintln(transfer, step, from, to, at.name, value.GetFrame(), value.GetIteration())
	r.add(at, event{start: r.task.clock(), transfer: transfer.Sum64(), bytes: bytesOf(f.Values...), step: step})
}

// encode returns a serialized [wire.Recording].
func (r *recorder) encode() ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	recording := &wire.Recording{Sites: r.sites, Dropped: uint64(r.recorded - len(r.events))}
	for _, e := range r.events {
		recording.Events = append(recording.Events, &wire.Recording_Event{
			Site: e.site, StartNs: int64(e.start), DurationNs: int64(e.duration), Transfer: e.transfer, Bytes: e.bytes, Step: e.step,
		})
	}
	return proto.Marshal(recording)
}

func (c *contextActor) answerTrace(m *arrival, asked *wire.Trace) {
	m.Release()
	answer := &wire.Frame{Body: &wire.Frame_Trace{Trace: &wire.Trace{ClockNs: int64(c.task.clock())}}}
	var r *recorder
	if asked.GetTake() {
		r = c.recorder.Swap(nil)
	}
	if r == nil {
		m.answer(answer)
		return
	}
	c.task.running.add()
	c.task.scheduler.Go(func() {
		defer c.task.running.done()
		if data, err := r.encode(); err != nil {
			m.answer(&wire.Frame{Body: &wire.Frame_Failed{Failed: wire.Failure(err)}})
		} else {
			m.answer(answer, tensor.Of(data))
		}
	})
}
