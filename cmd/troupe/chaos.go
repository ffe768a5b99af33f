package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe/cluster/chaos"
)

// experiment is one call of the command chaos.
type experiment struct {
	*cobra.Command
	target        workloadFlags
	scenario      string
	seeds         string
	seed          uint64
	trace, report *output
	processes     bool
	asJSON        bool
}

func chaosCommand() *cobra.Command {
	e := &experiment{Command: &cobra.Command{
		Use:   "chaos [MODEL | --plan FILE | --workload NAME] [--seeds A..B | --seed N | --scenario FILE]",
		Short: "Run a workload under faults, in a simulation or on real nodes, and check what must hold",
		Example: "  troupe chaos --workload training --seeds 1..1000\n" +
			"  troupe chaos --plan plan.json --tasks 3 --place scatter:1 --seed 7 --trace trace.txt\n" +
			"  troupe chaos --scenario examples/scenarios/lost-task.yaml --processes --report report.html",
		Args: cobra.MaximumNArgs(1),
	}}
	e.RunE = func(_ *cobra.Command, args []string) error { return e.run(args) }
	e.target.addTo(e.Command)
	flags := e.Flags()
	flags.StringVar(&e.seeds, "seeds", "1..100", "explore the random faults of each seed from `A..B`")
	flags.Uint64Var(&e.seed, "seed", 0, "replay seed `N`: its random faults, or else the scenario's in another order of events")
	flags.StringVar(&e.scenario, "scenario", "", "run the faults of this YAML `FILE`")
	flags.String("trace", "", "write every event to this `FILE`; with --seeds, those of the first violation")
	flags.String("report", "", "write the same as one HTML page, to this `FILE`")
	flags.BoolVar(&e.processes, "processes", false, "start a real node for each task, on loopback, instead of simulating them")
	flags.BoolVar(&e.asJSON, "json", false, "print the counts as JSON, and all else to standard error")
	for _, flag := range []string{"seed", "scenario", "processes", "cluster"} {
		e.MarkFlagsMutuallyExclusive("seeds", flag)
	}
	e.MarkFlagsMutuallyExclusive("processes", "cluster")
	return e.Command
}

func (e *experiment) run(args []string) (err error) {
	isOne := e.scenario != "" || e.Flags().Changed("seed")
	if !isOne && (e.processes || e.target.runtime.cluster != "") {
		return errors.New("real nodes run one scenario: give --scenario or --seed")
	}
	seeds, err := parseSeeds(e.seeds)
	if err != nil {
		return err
	}
	var scenario chaos.Scenario
	if e.scenario != "" {
		if scenario, err = chaos.ReadScenario(e.scenario); err != nil {
			return err
		}
	}
	workload, nodes, err := e.target.read(args, scenario)
	if err != nil {
		return e.placeInScenario(err, err)
	}
	if err := e.openOutputs(); err != nil {
		return err
	}
	lab, err := chaos.New(e.Context(), workload)
	if err != nil {
		return failure{err}
	}
	if varying := lab.Varying(); len(varying) > 0 {
		e.PrintErrf("troupe: the results of steps %v vary even with no fault, so their bits are not checked\n", varying)
	}
	var summary chaos.Summary
	if seeds.Timeout = e.target.runtime.timeout; isOne {
		summary, err = e.runOne(lab, nodes, scenario)
	} else {
		summary, err = e.explore(lab, seeds)
	}
	if err != nil {
		return err
	}
	return e.conclude(summary)
}

func parseSeeds(text string) (seeds chaos.Seeds, err error) {
	first, last, _ := strings.Cut(text, "..")
	if seeds.First, err = strconv.ParseUint(strings.TrimSpace(first), 10, 64); err == nil {
		seeds.Last, err = strconv.ParseUint(strings.TrimSpace(last), 10, 64)
	}
	if err != nil || seeds.First > seeds.Last || seeds.Last-seeds.First >= 1<<31 {
		return seeds, fmt.Errorf("--seeds must be a rising range of at most two billion, such as 1..1000, not %q", text)
	}
	return seeds, nil
}

func (e *experiment) runOne(lab *chaos.Lab, nodes chaos.Nodes, scenario chaos.Scenario) (summary chaos.Summary, err error) {
	if e.scenario == "" {
		scenario = lab.Random(e.seed)
		if e.processes || nodes.Cluster != nil {
			scenario.Faults = slices.DeleteFunc(scenario.Faults, func(f chaos.Fault) bool { return !nodes.Supports(f) })
		}
	} else if e.Flags().Changed("seed") {
		scenario.Seed = e.seed
	}
	scenario.Timeout = cmp.Or(e.target.runtime.timeout, scenario.Timeout)
	if e.processes {
		self, err := os.Executable()
		if err != nil {
			return summary, failure{err}
		}
		nodes.Command = []string{self, "node"}
	}
	var result *chaos.Result
	if nodes.Command != nil || nodes.Cluster != nil {
		result, err = lab.RunOn(e.Context(), nodes, scenario)
	} else {
		result, err = lab.Run(e.Context(), scenario)
	}
	if err != nil {
		return summary, e.placeInScenario(err, failure{err})
	}
	summary.Add(result)
	printTimeline(e.textOut(), result)
	if result.Violation != nil && !result.IsReal {
		_, err = e.shrink(lab, result)
	}
	return summary, cmp.Or(err, e.write(result))
}

// placeInScenario adds the file's name to a mistake in the scenario. For any other error it returns otherwise.
func (e *experiment) placeInScenario(err, otherwise error) error {
	if strings.HasPrefix(err.Error(), "line ") {
		return fmt.Errorf("scenario %q: %w", e.scenario, err)
	}
	return otherwise
}

func (e *experiment) explore(lab *chaos.Lab, seeds chaos.Seeds) (chaos.Summary, error) {
	const maxShown = 5
	var broken []*chaos.Result
	progress := newProgressBar(e.ErrOrStderr(), int(seeds.Last-seeds.First+1))
	summary, err := lab.Explore(e.Context(), seeds, func(r *chaos.Result) {
		if progress.advance(); r.Violation != nil && len(broken) < maxShown {
			broken = append(broken, r)
		}
	})
	if progress.hide(); err != nil {
		return summary, failure{err}
	}
	for i, r := range broken {
		fmt.Fprintf(e.textOut(), "seed %d: %v\n", r.Scenario.Seed, r.Violation)
		smallest, err := e.shrink(lab, r)
		if err == nil && i == 0 {
			err = e.write(smallest)
		}
		if err != nil {
			return summary, err
		}
	}
	if len(broken) == 0 && cmp.Or(e.trace, e.report) != nil { // Show the first seed, so that there is something to see.
		scenario := lab.Random(seeds.First)
		scenario.Timeout = seeds.Timeout
		first, err := lab.Run(e.Context(), scenario)
		if err != nil {
			return summary, failure{err}
		}
		return summary, e.write(first)
	}
	return summary, nil
}

func (e *experiment) shrink(lab *chaos.Lab, broken *chaos.Result) (*chaos.Result, error) {
	smallest, err := lab.Shrink(e.Context(), broken)
	if err != nil {
		return nil, failure{err}
	}
	scenario := smallest.Scenario
	scenario.Workload, scenario.Plan = e.target.workload, e.target.absolutePlan()
	fmt.Fprintf(e.textOut(), "# These faults are enough. Save them, and run them with --scenario and the same flags.\n%v\n", scenario)
	return smallest, nil
}

// textOut is where text for people goes.
func (e *experiment) textOut() io.Writer {
	if e.asJSON {
		return e.ErrOrStderr()
	}
	return e.OutOrStdout()
}

func (e *experiment) openOutputs() (err error) {
	in := inputsOf(e.Command, e.target.plan)
	if e.trace, err = outputOf(e.Command, "trace", in); err != nil {
		return err
	}
	if e.report, err = outputOf(e.Command, "report", in); err != nil {
		return err
	}
	if e.trace != nil && e.report != nil && !e.trace.inPlace && isWithin(e.trace.path, e.report.path) {
		return errors.New("--trace and --report can't be the same file")
	}
	return cmp.Or(e.trace.clear(), e.report.clear())
}

func (e *experiment) write(r *chaos.Result) error {
	return cmp.Or(e.trace.write(r.WriteTrace), e.report.write(r.WriteReport))
}

func (e *experiment) conclude(s chaos.Summary) error {
	if !e.asJSON {
		fmt.Fprintf(e.OutOrStdout(), "runs: %d, faults: %d, succeeded: %d, failed cleanly: %d, violations: %d\n", s.Runs, s.Faults, s.Succeeded, s.FailedCleanly, s.Violations)
	} else if err := json.NewEncoder(e.OutOrStdout()).Encode(s); err != nil {
		return failure{err}
	}
	if s.Violations > 0 {
		return errReported
	}
	return nil
}
