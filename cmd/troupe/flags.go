package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/optimize"
)

// runtimeFlags say where and how a model runs.
type runtimeFlags struct {
	cluster    string
	tasks      int
	devices    int
	threads    int
	memory     string
	place      string
	soft       bool
	noOptimize bool
	check      bool
	tags       []string
	files      []string
	timeout    time.Duration
	links      linkFlags
	etcd       etcdFlags
}

const (
	threadsUsage = "run kernels on at most `N` threads at once (default GOMAXPROCS)"
	memoryUsage  = "fail a step that would take this process past `SIZE`, such as 4GiB (default: what the system allows)"
)

func (f *runtimeFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.cluster, "cluster", "", "join the running nodes that this TF_CONFIG `FILE` lists")
	flags.IntVar(&f.tasks, "tasks", 0, "start `N` worker tasks in this process (with --etcd, wait for them), unless the plan has a cluster")
	flags.IntVar(&f.devices, "devices", 0, "give each task in this process `N` CPU devices (default 1, or the plan's)")
	flags.IntVar(&f.threads, "threads", 0, threadsUsage)
	flags.StringVar(&f.memory, "memory", "", memoryUsage)
	flags.StringVar(&f.place, "place", "requested", "`HOW` to place nodes that ask for no device: requested, auto or scatter:SEED")
	flags.BoolVar(&f.soft, "soft", false, "run a node elsewhere if its device doesn't exist")
	flags.BoolVar(&f.noOptimize, "no-optimize", false, "turn off all the graph optimizers")
	flags.BoolVar(&f.check, "check", false, "validate the graph after each pass of the compiler, and inferred shapes as it runs")
	flags.StringSliceVar(&f.tags, "tags", nil, "choose the SavedModel's graph with these `TAGS` (default serve)")
	flags.StringArrayVar(&f.files, "files", nil, "let graphs in this process read and write in this `DIR`")
	flags.DurationVar(&f.timeout, "timeout", 0, "a deadline for each step, such as 500ms")
	f.links.addTo(command)
	f.etcd.addTo(command)
	command.MarkFlagsMutuallyExclusive("cluster", "tasks")
}

// modelOptions are those that don't depend on where the tasks are.
func (f *runtimeFlags) modelOptions() ([]troupe.Option, error) {
	placement, err := compile.ParsePlacement(f.place)
	if err != nil {
		return nil, err
	}
	if f.tasks < 0 || f.devices < 0 || f.timeout < 0 {
		return nil, errors.New("--tasks, --devices and --timeout can't be negative")
	}
	options := []troupe.Option{troupe.WithPlacement(placement), troupe.WithTags(f.tags...)}
	if f.noOptimize {
		options = append(options, troupe.WithOptimizers(optimize.None()))
	}
	if f.check {
		options = append(options, troupe.WithChecks())
	}
	if f.soft {
		options = append(options, troupe.WithSoftPlacement())
	}
	return options, nil
}

func (f *runtimeFlags) options(plan *troupe.Plan) ([]troupe.Option, error) {
	options, err := f.modelOptions()
	if err != nil {
		return nil, err
	}
	credentials, timeouts, err := f.links.read()
	if err != nil {
		return nil, err
	}
	memory, err := parseMemory(f.memory)
	if err != nil {
		return nil, err
	}
	options = append(options, troupe.WithMemory(memory), troupe.WithTLS(credentials), troupe.WithTimeouts(timeouts),
		troupe.WithFiles(f.files...), troupe.WithThreads(f.threads), troupe.WithDevices(max(f.devices, plan.Devices)))
	switch {
	case f.etcd.isSet():
		options = append(options, f.etcd.discovery(plan, f.tasks, timeouts.Connect))
	case f.cluster != "":
		config, err := readCluster(f.cluster)
		return append(options, troupe.WithCluster(config.Spec)), err
	case len(plan.Cluster) > 0:
		options = append(options, troupe.WithLocalCluster(plan.Cluster))
	case f.tasks > 0:
		options = append(options, troupe.WithLocalCluster(map[string]int{"worker": f.tasks}))
	}
	return options, nil
}

// runStep runs a step once, within the time-out.
func (f *runtimeFlags) runStep(ctx context.Context, model *troupe.Model, step troupe.Step) (troupe.Tensors, error) {
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	return model.Run(ctx, step)
}

// runPlanned runs a plan's step as often as it says, and returns the last results. It calls ran after each run.
func (f *runtimeFlags) runPlanned(ctx context.Context, model *troupe.Model, plan *troupe.Plan, index int, ran func()) (results troupe.Tensors, err error) {
	step, err := plan.ReadStepFor(model, index)
	for run := 0; err == nil && run < runsOf(plan.Steps[index]); run++ {
		results, err = f.runStep(ctx, model, step)
		ran()
	}
	return results, err
}

func runsOf(step troupe.PlanStep) int { return max(step.Repeat, 1) }

// runEnds returns how many runs are done at the end of each of a plan's steps.
func runEnds(plan *troupe.Plan) []int {
	ends, runs := make([]int, len(plan.Steps)), 0
	for i, step := range plan.Steps {
		runs += runsOf(step)
		ends[i] = runs
	}
	return ends
}

func readCluster(path string) (cluster.Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return cluster.Config{}, fmt.Errorf("cluster file: %w", err)
	}
	config, err := cluster.ParseConfig(data)
	if err != nil {
		return config, fmt.Errorf("cluster file %q: %w", path, err)
	}
	return config, nil
}

// workFlags say what to run: a plan, or one step of a model.
type workFlags struct {
	plan  string
	step  troupe.PlanStep
	feeds []string
}

func (f *workFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.plan, "plan", "", "run the steps of this JSON `FILE`")
	flags.StringVar(&f.step.Signature, "signature", "", "call this `SIGNATURE` (default serving_default, without --fetch and --target)")
	flags.StringArrayVar(&f.feeds, "feed", nil, "feed `NAME=SOURCE`: a .npy, .npz, .json, .csv or .txt file, FILE[KEY], or a value such as 0.5 or [1,2].\nAfter a table, add :header, :no-header, :sep=, :decimal=, :skip= or :blank= to say how to read it")
	flags.StringArrayVar(&f.step.Fetches, "fetch", nil, "return this `TENSOR`")
	flags.StringArrayVar(&f.step.Targets, "target", nil, "run this `NODE` for its effect")
	for _, name := range []string{"signature", "feed", "fetch", "target"} {
		command.MarkFlagsMutuallyExclusive("plan", name)
	}
}

func (f *workFlags) read(args []string) (*troupe.Plan, error) {
	if (f.plan == "") == (len(args) == 0) {
		return nil, errors.New("give either a MODEL or --plan")
	}
	if f.plan != "" {
		return troupe.ReadPlan(f.plan)
	}
	step := f.step
	step.Feeds = map[string]string{}
	for _, feed := range f.feeds {
		name, source, ok := strings.Cut(feed, "=")
		if name = strings.TrimSpace(name); !ok || step.Feeds[name] != "" {
			return nil, fmt.Errorf("--feed %q must be NAME=FILE or NAME=VALUE, and no NAME may come twice", feed)
		}
		step.Feeds[name] = source
	}
	if isSavedModel(args[0]) && step.Signature == "" && len(step.Fetches)+len(step.Targets) == 0 {
		step.Signature = "serving_default"
	}
	return &troupe.Plan{Model: args[0], Steps: []troupe.PlanStep{step}}, nil
}

func isSavedModel(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.IsDir() || info.Name() == "saved_model.pb" || info.Name() == "saved_model.pbtxt")
}

// plain returns a name from a model as it is, unless it needs quoting to be safe on a terminal.
func plain(name string) string {
	if quoted := strconv.Quote(name); name == "" || quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}
