package actors

import (
	"slices"
	"sync"
	"time"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/wire"
)

// guests records the other tasks on which a context has had something made. Its steps share it.
type guests struct {
	mu       sync.Mutex
	tasks    []guest
	departed promise[struct{}]
}

type guest struct {
	task device.Name
	link *peer
}

// put returns the task's entry as it was, which has no link if the task is new.
func (g *guests) put(next guest) (old guest) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.IndexFunc(g.tasks, func(other guest) bool { return other.task == next.task }); i >= 0 {
		old, g.tasks[i] = g.tasks[i], next
	} else {
		g.tasks = append(g.tasks, next)
	}
	return old
}

func (g *guests) has(entry guest) bool { return slices.Contains(g.all(), entry) }

// patienceAtDeparture is how long a closing client waits for other tasks to confirm. Their leases do the rest.
const patienceAtDeparture = 100 * time.Millisecond

// depart tells each task to forget the context, and settles departed once they have
// heard. A link that closed sooner could lose the news.
func (g *guests) depart(t *Task, context uint64) {
	cancel := t.scheduler.After(patienceAtDeparture, func() { g.departed.settle(struct{}{}, nil) })
	heard := &latch{open: func() {
		cancel()
		g.departed.settle(struct{}{}, nil)
	}}
	defer heard.done()
	for _, task := range g.all() {
		heard.add()
		task.link.ask(dropFrame(context, 0), func(*arrival, error) { heard.done() })
	}
}

func (g *guests) all() []guest {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.tasks)
}

// drop tells each task to forget a program.
func (g *guests) drop(context, program uint64) {
	for _, task := range g.all() {
		task.link.send(dropFrame(context, program))
	}
}

func dropFrame(context, program uint64) network.Frame {
	return network.Frame{Frame: &wire.Frame{Context: context, Program: program, Body: &wire.Frame_Drop{Drop: &wire.Drop{}}}}
}
