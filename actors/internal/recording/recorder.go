// Package recording notes the kernels and transfers of profiled programs, on the task that runs them.
package recording

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/wire"
)

// maxEvents is how many a task keeps for one profile. Each one more takes the place of the oldest.
const maxEvents = 1 << 16

// Recorder notes what one client's profiled programs do on this task. Other programs have none.
type Recorder struct {
	env *taskenv.Env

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

// Current is a context's recorder, from its first profiled program until its recording is taken. The zero value has none.
type Current struct{ recorder atomic.Pointer[Recorder] }

// Get returns the recorder for a program that is profiled.
func (c *Current) Get(env *taskenv.Env) *Recorder {
	for {
		if r := c.recorder.Load(); r != nil {
			return r
		}
		c.recorder.CompareAndSwap(nil, &Recorder{env: env, places: map[source]uint32{}})
	}
}

func (r *Recorder) add(at source, e event) {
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
	if e.site = place; len(r.events) < maxEvents {
		r.events = append(r.events, e)
	} else {
		r.events[r.recorded%maxEvents] = e
	}
	r.recorded++
}

// Timed returns what to run in place of a node's op.
func (r *Recorder) Timed(n *op.Node, device string) *op.Def {
	own, at := n.Def, source{kind: wire.Recording_Site_KERNEL, name: n.Name, op: label(n), device: device}
	if own.Kernel == nil || at.op == "Const" || at.op == "NoOp" {
		return own
	}
	def := *own
	def.Kernel = func(n *op.Node) (op.Kernel, error) {
		kernel, err := own.Kernel(n)
		return func(c *op.Context) error {
			start := r.env.Clock()
			err := kernel(c)
			r.add(at, event{start: start, duration: r.env.Clock() - start})
			return err
		}, err
	}
	return &def
}

// label tells fused nodes apart by their first few ops, since a product and a sum have the same one.
func label(n *op.Node) string {
	const most = 4
	var shown []string
	_, ops := n.Origins()
	for _, name := range ops {
		if !slices.Contains(shown, name) && len(shown) < most {
			shown = append(shown, name)
		}
	}
	if len(shown) == 0 {
		return n.Def.Proto.GetName()
	}
	return n.Def.Proto.GetName() + "(" + strings.Join(shown, ", ") + ")"
}

// Crossed notes a frame that a step sends to another task, or gets from one, if it has tensors.
func (r *Recorder) Crossed(step string, kind wire.Recording_Site_Kind, peer string, f network.Frame) {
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
	from, to := r.env.Hello.GetTask(), peer
	if kind == wire.Recording_Site_ARRIVAL {
		from, to = to, from
	}
	transfer := fnv.New64a()
	fmt.Fprintln(transfer, step, from, to, at.name, value.GetFrame(), value.GetIteration())
	r.add(at, event{start: r.env.Clock(), transfer: transfer.Sum64(), bytes: int64(link.Bytes(f.Values...)), step: step})
}

// encode returns a serialized [wire.Recording].
func (r *Recorder) encode() ([]byte, error) {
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

// Answer answers a Trace frame.
func (c *Current) Answer(env *taskenv.Env, m *link.Inbound) {
	m.Release()
	answer := &wire.Frame{Body: &wire.Frame_Trace{Trace: &wire.Trace{ClockNs: int64(env.Clock())}}}
	var r *Recorder
	if m.GetTrace().GetTake() {
		r = c.recorder.Swap(nil)
	}
	if r == nil {
		m.Answer(answer)
		return
	}
	env.Go(func() {
		if data, err := r.encode(); err != nil {
			m.Answer(link.Failed(err))
		} else {
			m.Answer(answer, tensor.Of(data))
		}
	})
}
