// Package workloads has small workloads that between them use every part of the runtime.
package workloads

import (
	"fmt"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// round is a [chaos.Workload]'s Run.
type round = func(*chaos.Trial) error

type definition struct {
	name    string
	make    func(workers) (round, error)
	devices int
	options []troupe.Option
}

func definitions() []definition {
	async := []troupe.Option{troupe.WithAsync()}
	return []definition{
		{name: "chain", make: chain},
		{name: "nested-loops", make: nestedLoops},
		{name: "branches", make: branches, devices: 2},
		{name: "large-tensors", make: largeTensors},
		{name: "concurrent-steps", make: concurrentSteps},
		{name: "counters", make: counters},
		{name: "graph-all-reduce", make: graphAllReduce},
		{name: "training", make: training},
		{name: "eager", make: eagerOps},
		{name: "async-eager", make: eagerOps, options: async},
		{name: "packed-function", make: packedFunction, options: async},
		{name: "all-reduce", make: allReduce},
	}
}

// Names returns those of the workloads.
func Names() (names []string) {
	for _, r := range definitions() {
		names = append(names, r.name)
	}
	return names
}

// New returns a workload, spread over so many tasks of the job "worker".
func New(name string, tasks int) (chaos.Workload, error) {
	if tasks < 1 {
		return chaos.Workload{}, errs.Invalid("a workload can't have %d tasks", tasks)
	}
	for _, r := range definitions() {
		if r.name == name {
			run, err := r.make(workers(tasks))
			return chaos.Workload{Name: name, Cluster: map[string]int{"worker": tasks}, Devices: r.devices, Options: r.options, Run: run}, err
		}
	}
	return chaos.Workload{}, errs.Invalid("there is no workload %q; the choices are %s", name, wording.Choices(Names()))
}

// workers is how many workers there are.
type workers int

// worker counts round them, so that a workload fits any number.
func (c workers) worker(i int) string { return fmt.Sprintf("/job:worker/task:%d", i%int(c)) }
