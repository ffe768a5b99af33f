package chaos

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/sched"
)

// host connects an injector to one incarnation of one task. It is its [cluster.Faults].
type host struct {
	in     *injector
	task   string
	clock  sched.Scheduler
	isDead atomic.Bool // so what is left of it, while it closes, is no part of the run

	// Its actors, to count what is left and to find the targets of faults.
	mu        sync.Mutex
	counts    map[string]int // by kind
	crashable []*liveActor   // those of the kinds that can be crashed
	pending   []pendingCrash // that have found no target yet
}

func (in *injector) newHost(task string, clock sched.Scheduler) *host {
	h := &host{in: in, task: task, clock: clock, counts: map[string]int{}}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.hosts[task] = h
	return h
}

// Install implements [cluster.Faults].
func (h *host) Install(task *actors.Config) {
	task.Probe = h
	sched.Set(task, h.clock)
}

func (h *host) reach(o faultPoint) (*Fault, firing) {
	if o.task = h.task; h.isDead.Load() {
		return nil, firing{}
	}
	return h.in.reach(o)
}

func (h *host) note(event func() Event) {
	if !h.isDead.Load() {
		h.in.note(func() Event {
			e := event()
			e.Task = h.task
			return e
		})
	}
}

// Op implements [actors.Probe].
func (h *host) Op(n *op.Node) *op.Def {
	original, name := n.Def, n.Def.Proto.GetName()
	if original.Kernel == nil || strings.HasSuffix(name, "Switch") || strings.HasSuffix(name, "Merge") { // They are the executor's own.
		return original
	}
	wrapped, o := *original, faultPoint{class: onKernel, task: h.task, device: n.Device, op: name, node: n.Name}
	if o.fusedNodes, o.fusedOps = n.Origins(); h.in.mayHold(o) {
		wrapped.Cost = nil // A kernel that waits needs a worker of its own.
	}
	wrapped.Kernel = func(n *op.Node) (op.Kernel, error) {
		kernel, err := original.Kernel(n)
		return func(c *op.Context) error {
			if err := h.beforeKernel(o); err != nil {
				return err
			}
			return kernel(c)
		}, err
	}
	return &wrapped
}

// mayHold reports whether any fault could make a node's kernel wait.
func (in *injector) mayHold(o faultPoint) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.ContainsFunc(in.Faults, func(f Fault) bool {
		return f.Do == Slow && matchesName(f.Task, o.task) || f.Do == StallKernel && f.couldMatch(o)
	})
}

func (h *host) beforeKernel(o faultPoint) error {
	h.note(func() Event { return Event{Kind: KernelEvent, Text: o.node + " (" + o.op + ")"} })
	switch f, s := h.reach(o); {
	case f == nil:
	case f.Do == FailKernel:
		return s.cause(codes.Internal, "the kernel failed")
	case f.Do == PanicKernel:
		panic(s.cause(codes.Internal, "a panic"))
	default:
		h.hold(f.For)
	}
	if _, by, isSlow := h.in.conditionOn(h.task, Slow); isSlow {
		h.hold(by)
	}
	return h.memoryError()
}

func (h *host) hold(d time.Duration) {
	h.in.holds.Add(1)
	sched.Sleep(context.Background(), h.clock, d)
}

func (h *host) memoryError() error {
	if c, _, isFull := h.in.conditionOn(h.task, ExhaustMemory); isFull {
		return c.cause(codes.ResourceExhausted, "the task is out of memory")
	}
	return nil
}

// addPass adds the pass that [FailPass] fails: on the client for each program, and elsewhere for each part of a function.
func (h *host) addPass(passes *compile.Passes) error {
	phase := compile.EachFunction
	if h.task == client {
		phase = compile.BeforePlacement
	}
	return passes.Add(compile.Pass{Name: "chaos", Phase: phase, Run: func(context.Context, *compile.State) error {
		if f, s := h.reach(faultPoint{class: onPass}); f != nil {
			return s.cause(codes.Internal, "the pass failed")
		}
		return nil
	}})
}
