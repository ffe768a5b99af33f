// Package profile holds what a model's steps did on every task, and writes it as a trace.
package profile

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// Profile is a record of steps. Its times are since it began, by the client's clock.
type Profile struct {
	// Kernels and Transfers are in order of their starts. Each task keeps only its latest.
	Kernels   []Kernel
	Transfers []Transfer
	// Dropped is how many earlier events the tasks had no room for.
	Dropped int
	// Ops has the total of each op, dropped calls included, with the costliest first.
	Ops []Cost
}

// Kernel is one call of a node's kernel.
type Kernel struct {
	Task, Device    string
	Node, Op        string
	Start, Duration time.Duration
}

// Transfer is the way of some tensors from one task to another, with their time in queues.
type Transfer struct {
	From, To        string // tasks
	Key             string // or "feeds" or "fetches"
	Step            string // its ID
	Bytes           int64  // without the contents of strings and variants
	Start, Duration time.Duration
}

// Cost is the time in all the calls of one op. Calls that overlap each count in full.
type Cost struct {
	Op    string
	Calls int64
	Total time.Duration
}

// WriteTrace writes the profile as JSON in Chrome's trace event format, which Perfetto opens. A task
// is a process. Each of its devices, and each task that it receives from, has as many threads as keep its events apart.
func (p *Profile) WriteTrace(w io.Writer) error {
	t := &tracer{out: bufio.NewWriter(w), processes: map[string]int{}, tracks: map[track][]*thread{}}
	fmt.Fprint(t.out, `{"displayTimeUnit":"ns","traceEvents":[`)
	for _, k := range p.Kernels {
		t.processes[k.Task] = 0
	}
	for _, s := range p.Transfers {
		t.processes[s.To] = 0
	}
	for _, task := range slices.Sorted(maps.Keys(t.processes)) {
		t.lastID++
		t.processes[task] = t.lastID
		t.write(event{Name: "process_name", Phase: "M", Process: t.lastID, Args: args{"name": task}})
	}
	for _, k := range p.Kernels {
		on := track{k.Task, strings.TrimPrefix(k.Device, k.Task+"/device:")}
		t.span(on, k.Start, k.Duration, event{Name: k.Op, Category: "kernel", Args: args{"node": k.Node}})
	}
	for _, s := range p.Transfers {
		t.span(track{s.To, "from " + s.From}, s.Start, s.Duration, event{Name: s.Key, Category: "transfer", Args: args{"step": s.Step, "bytes": s.Bytes}})
	}
	fmt.Fprint(t.out, "\n]}\n")
	return t.out.Flush() // It has the error of any write.
}

type event struct {
	Name     string      `json:"name"`
	Category string      `json:"cat,omitempty"`
	Phase    string      `json:"ph"`
	Process  int         `json:"pid"`
	Thread   int         `json:"tid,omitempty"`
	Start    json.Number `json:"ts,omitempty"`
	Duration json.Number `json:"dur,omitempty"`
	Args     args        `json:"args"`
}

type args map[string]any

type track struct{ task, name string }

type thread struct {
	id   int
	free time.Duration // when its last event ends
}

type tracer struct {
	out       *bufio.Writer
	separator string
	lastID    int // of processes and threads, which share one series as they do in Linux
	processes map[string]int
	tracks    map[track][]*thread
}

// span puts an event on the first of a track's threads that is free, since the format lets them only nest.
func (t *tracer) span(on track, start, duration time.Duration, e event) {
	e.Phase, e.Process, e.Start, e.Duration = "X", t.processes[on.task], microseconds(start), microseconds(duration)
	i := slices.IndexFunc(t.tracks[on], func(th *thread) bool { return th.free < start })
	if i < 0 {
		t.lastID++
		i, t.tracks[on] = len(t.tracks[on]), append(t.tracks[on], &thread{id: t.lastID})
		t.write(event{Name: "thread_name", Phase: "M", Process: e.Process, Thread: t.lastID, Args: args{"name": on.name}})
	}
	e.Thread, t.tracks[on][i].free = t.tracks[on][i].id, start+duration
	t.write(e)
}

func (t *tracer) write(e event) {
	text, _ := json.Marshal(e) // It has only strings and numbers.
	fmt.Fprintf(t.out, "%s\n%s", t.separator, text)
	t.separator = ","
}

func microseconds(d time.Duration) json.Number {
	return json.Number(fmt.Sprintf("%.3f", float64(d)/float64(time.Microsecond)))
}
