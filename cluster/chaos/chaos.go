// Package chaos runs fault experiments on a whole cluster: in a simulation, where
// a seed replays any run exactly, or on real nodes.
//
// A [Workload] drives a runtime as any user would. A [Lab] first runs it with no fault,
// and then under the faults of a [Scenario], which is written or drawn from a seed.
// It holds every run to the invariants that [Invariant] lists.
//
// The simulation has the real actors, executor, kernels and codec, on one thread with a
// virtual clock. Kernels take no time in it.
package chaos

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Workload is what an experiment runs.
type Workload struct {
	Name     string
	Cluster  map[string]int // how many tasks each job has
	Devices  int            // on each task; by default 1
	Ops      []op.Op        // beside the built-in ones. Real nodes must have them already
	Files    []string       // the folders that graphs may use
	Timeouts actors.Timeouts
	Options  []troupe.Option // more for the client's runtime, such as [troupe.WithAsync]

	// Run does one round of the work, from a fresh state, and returns its first error. Whether it
	// fails or not, it must close its models, release its handles and remove its functions.
	// It must wait for nothing but Troupe, and start no goroutine. Several runs may call it at once.
	Run func(*Trial) error

	readOnly   map[string]fs.FS // more folders for graphs
	keepsGoing bool             // past steps that fail with no fault
}

// Lab runs experiments on one workload. It is safe for concurrent use.
type Lab struct {
	workload Workload
	tasks    []string
	ops      *op.Registry
	systems  sync.Pool // Making one takes longer than a small run.
	baseline baseline
}

// maxTasks keeps a typing mistake from taking all the memory.
const maxTasks = 4096

// New simulates a workload with no fault, to learn its answers and what faults can be aimed at.
func New(ctx context.Context, workload Workload) (*Lab, error) {
	l := &Lab{workload: workload, ops: graph.NewRegistry()}
	l.systems.New = func() any { return actors.NewSystem(zerolog.Nop()) }
	for _, job := range slices.Sorted(maps.Keys(workload.Cluster)) {
		count := workload.Cluster[job]
		if count < 1 || count > maxTasks-len(l.tasks) {
			return nil, errs.Invalid("job %q can't have %d tasks: it needs at least 1, and a lab has at most %d", job, count, maxTasks)
		}
		for index := range count {
			l.tasks = append(l.tasks, taskName(job, index))
		}
	}
	if len(l.tasks) == 0 || workload.Run == nil {
		return nil, errs.Invalid("a workload needs a Cluster and a Run function")
	}
	if err := l.ops.Add(workload.Ops...); err != nil {
		return nil, err
	}
	if err := l.recordBaseline(ctx); err != nil {
		return nil, fmt.Errorf("with no fault: %w", err)
	}
	return l, nil
}

// Result is what became of one run.
type Result struct {
	Workload string
	Tasks    []string // the client first
	Scenario Scenario
	IsReal   bool // rather than simulated

	Fired     []int      // how often each fault fired
	Errors    []error    // of the calls that failed, each for an injected cause
	Violation *Violation // nil if every invariant held
	Trace     []Event
}

// Unfired returns the faults that never fired.
func (r *Result) Unfired() (faults []Fault) {
	for i, count := range r.Fired {
		if count == 0 {
			faults = append(faults, r.Scenario.Faults[i])
		}
	}
	return faults
}

// Run simulates a scenario. It is an error only if that has a mistake, or if ctx ends.
func (l *Lab) Run(ctx context.Context, scenario Scenario) (*Result, error) {
	return l.simulate(ctx, scenario, func(t *Trial) { t.in.IsTracing = true })
}

func (l *Lab) simulate(ctx context.Context, scenario Scenario, prepare func(*Trial)) (*Result, error) {
	scenario, err := scenario.checked(l.tasks)
	if err != nil {
		return nil, err
	}
	system := l.systems.Get().(*actor.ActorSystem)
	defer l.systems.Put(system)
	t := l.newTrial(scenario, l.newSimulation(scenario, system).in)
	prepare(t)
	return t.execute(ctx)
}
