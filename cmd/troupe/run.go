package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/messages/errs"
)

type runner struct {
	*cobra.Command
	runtime   runtimeFlags
	work      workFlags
	out       string
	saving    saveFlags
	keepGoing bool
	recovery  recoveryFlags

	inputs    inputs
	results   *resultsFolder
	profile   *output
	progress  *progressBar
	statuses  []status
	hasFailed bool
}

func runCommand() *cobra.Command {
	r := &runner{Command: &cobra.Command{
		Use:   "run (MODEL | --plan FILE)",
		Short: "Run one step of a model, or a plan of several, and print the results",
		Example: "  troupe run testdata/digits --feed image=testdata/digits_sample.npz --tasks 3 --place scatter:1\n" +
			"  troupe run graph.pb --feed x=x.npy --fetch y:0 --out results",
		Args: cobra.MaximumNArgs(1),
	}}
	r.RunE = func(_ *cobra.Command, args []string) error { return r.run(args) }
	r.work.addTo(r.Command)
	r.runtime.addTo(r.Command)
	r.Flags().StringVar(&r.out, "out", "", "write results.json, and K.npz for each step K, to this `DIR`")
	r.Flags().StringVar(&r.saving.dir, "save", "", "if every step succeeds, write the model and its variables to this `DIR` as a SavedModel")
	r.Flags().BoolVar(&r.saving.force, "force", false, "let --save replace another model")
	r.Flags().BoolVar(&r.keepGoing, "keep-going", false, "go on after a step fails")
	r.recovery.addTo(r.Command)
	r.Flags().String(profileFlag, "", "write every task's kernels and transfers to this `FILE`, for Perfetto, and print the costliest ops")
	r.MarkFlagsMutuallyExclusive("checkpoint", "keep-going")
	return r.Command
}

func (r *runner) run(args []string) error {
	plan, err := r.work.read(args)
	if err != nil {
		return err
	}
	options, err := r.runtime.options(plan)
	if err != nil {
		return err
	}
	if len(plan.Steps) == 1 && runsOf(plan.Steps[0]) == 1 {
		options = append(options, troupe.WithoutPacking())
	}
	if err := cmp.Or(r.recovery.check(r.Command), r.saving.check(r.Command)); err != nil {
		return err
	}
	r.inputs = inputsOf(r.Command, plan)
	if r.results, err = openResults(r.out, len(plan.Steps), r.inputs); err != nil {
		return err
	}
	if r.profile, err = outputOf(r.Command, profileFlag, r.inputs); err != nil {
		return err
	}
	return r.runPlan(plan, options)
}

func (r *runner) runPlan(plan *troupe.Plan, options []troupe.Option) error {
	ends := runEnds(plan)
	r.progress = newProgressBar(r.ErrOrStderr(), ends[len(ends)-1])
	model, err := troupe.Load(r.Context(), plan.ModelPath(), append(options, showPrints(r.ErrOrStderr(), r.progress))...)
	if err != nil {
		for range plan.Steps {
			err = r.record(nil, err)
		}
		r.PrintErrf("troupe: %s\n", describe(err))
		return r.conclude(r.clearEarlierOutputs(), r.results.writeStatuses(r.statuses))
	}
	defer model.Close()
	if err := r.saving.checkDestination(r.Context(), model, r.inputs); err != nil {
		return failure{err}
	}
	if err := r.clearEarlierOutputs(); err != nil {
		return err
	}
	profileErr := profiled(r.Command, r.profile, model, func() { r.runSteps(model, plan, ends) })
	if len(r.statuses) == 0 { // Nothing ran, so nothing must be saved.
		return profileErr
	}
	statusesErr := r.results.writeStatuses(r.statuses)
	if !r.hasFailed && r.saving.dir != "" {
		err = model.Save(r.Context(), r.saving.dir, troupe.WithOverwrite(r.saving.force))
	}
	return r.conclude(profileErr, statusesErr, err)
}

// clearEarlierOutputs leaves the results to a run with checkpoints, which has yet to learn which steps it skips.
func (r *runner) clearEarlierOutputs() error {
	if r.recovery.dir != "" {
		return r.profile.clear()
	}
	return cmp.Or(r.profile.clear(), r.results.begin(0))
}

// conclude prints the errors of writing the outputs.
func (r *runner) conclude(failures ...error) error {
	for _, err := range failures {
		if err != nil {
			r.hasFailed = true
			r.PrintErrf("troupe: %s\n", describe(err))
		}
	}
	if r.hasFailed {
		return errReported
	}
	return nil
}

func (r *runner) runSteps(model *troupe.Model, plan *troupe.Plan, ends []int) {
	defer r.progress.hide()
	if r.recovery.dir != "" {
		r.runSupervised(model, plan, ends)
		return
	}
	for i := range plan.Steps {
		results, err := r.runtime.runPlanned(r.Context(), model, plan, i, r.progress.advance)
		if r.report(plan, results, err) != nil && (!r.keepGoing || r.Context().Err() != nil) {
			return
		}
		if r.OutOrStdout().(*stream).err() != nil && r.out+r.saving.dir == "" && r.profile == nil {
			return // Nobody would see the rest.
		}
		r.progress.done = ends[i]
	}
}

// label is what starts a line about the next step.
func (r *runner) label(plan *troupe.Plan) string {
	switch i := len(r.statuses); {
	case r.work.plan == "":
		return ""
	case plan.Steps[i].Name == "":
		return fmt.Sprintf("step %d: ", i)
	default:
		return fmt.Sprintf("step %d (%s): ", i, plain(plan.Steps[i].Name))
	}
}

// report records the next step's outcome, and prints it.
func (r *runner) report(plan *troupe.Plan, results troupe.Tensors, err error) error {
	r.progress.hide()
	out, label, indent := r.OutOrStdout(), r.label(plan), ""
	if err = r.record(results, err); err != nil {
		r.PrintErrf("troupe: %s%s\n", label, describe(err))
		return err
	}
	if label != "" {
		fmt.Fprintln(out, label+"OK")
		indent = "  "
	}
	for _, name := range sortedKeys(results) {
		fmt.Fprintf(out, "%s%s = %v\n", indent, plain(name), results[name])
	}
	return nil
}

// record notes the next step's outcome and saves its results. It returns the step's error, or else that of saving.
func (r *runner) record(results troupe.Tensors, err error) error {
	if err == nil {
		err = r.results.writeArchive(len(r.statuses), results)
	}
	s := status{Code: errs.CodeName(errs.Code(err))}
	if err != nil {
		s.Message, r.hasFailed = err.Error(), true
	}
	r.statuses = append(r.statuses, s)
	return err
}
