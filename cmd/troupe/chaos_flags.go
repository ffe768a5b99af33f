package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/internal/workloads"
)

// workloadFlags say what a fault experiment runs, and on which cluster.
type workloadFlags struct {
	runtime  runtimeFlags
	work     workFlags
	workload string
	plan     *troupe.Plan // once it has been read, if there is one
}

func (f *workloadFlags) addTo(command *cobra.Command) {
	f.work.addTo(command)
	f.runtime.addTo(command)
	flags := command.Flags()
	flags.StringVar(&f.workload, "workload", "", "run the built-in workload of this `NAME`: "+strings.Join(workloads.Names(), ", "))
	flags.Lookup("tasks").Usage = "have `N` worker tasks, unless the plan has a cluster (default 3)"
	flags.Lookup("cluster").Usage = "use the running nodes in this TF_CONFIG `FILE`, which were started with --allow-faults"
	command.MarkFlagsMutuallyExclusive("workload", "plan")
}

// read returns the workload and, if the flags name any, its running nodes. A scenario's own workload is the default.
func (f *workloadFlags) read(args []string, scenario chaos.Scenario) (w chaos.Workload, nodes chaos.Nodes, err error) {
	const defaultTasks = 3
	options, err := f.runtime.modelOptions()
	if err != nil {
		return w, nodes, err
	}
	if f.runtime.etcd.isSet() {
		return w, nodes, errors.New("an experiment can't use --etcd: give its nodes with --cluster")
	}
	jobs := map[string]int{"worker": cmp.Or(f.runtime.tasks, scenario.Tasks, defaultTasks)}
	if f.runtime.cluster != "" {
		config, err := readCluster(f.runtime.cluster)
		if err != nil {
			return w, nodes, err
		}
		nodes.Cluster, jobs = config.Spec, map[string]int{}
		for job, addresses := range config.Spec {
			jobs[job] = len(addresses)
		}
	}
	if w, err = f.readWork(args, scenario, jobs["worker"]); err != nil {
		return w, nodes, err
	}
	if len(w.Cluster) == 0 || nodes.Cluster != nil {
		w.Cluster = jobs
	}
	w.Options, w.Devices, w.Files = append(options, w.Options...), max(w.Devices, f.runtime.devices), f.runtime.files
	if nodes.TLS, w.Timeouts, err = f.runtime.links.read(); err == nil && nodes.TLS != nil && nodes.Cluster == nil {
		err = errors.New("an experiment uses TLS only with --cluster")
	}
	return w, nodes, err
}

func (f *workloadFlags) readWork(args []string, scenario chaos.Scenario, workers int) (w chaos.Workload, err error) {
	isWritten := f.workload+f.work.plan == "" && len(args) == 0
	if isWritten {
		f.workload, f.work.plan = scenario.Workload, scenario.Plan
	}
	hasModel := f.work.plan != "" || len(args) > 0
	switch {
	case hasModel == (f.workload != ""):
		return w, errors.New(`give one of a MODEL, --plan and --workload, or a scenario with a "plan" or a "workload"`)
	case !hasModel:
		w, err = workloads.New(f.workload, workers)
		if isWritten && !slices.Contains(workloads.Names(), f.workload) {
			err = fmt.Errorf("line %d: %w", scenario.Line("workload"), err)
		}
		return w, err
	}
	if f.plan, err = f.work.read(args); err != nil {
		return w, err
	}
	return chaos.FromPlan(f.plan), nil
}

// absolutePlan is for a scenario that may be saved anywhere.
func (f *workloadFlags) absolutePlan() string {
	if path, err := filepath.Abs(f.work.plan); err == nil && f.work.plan != "" {
		return path
	}
	return f.work.plan
}
