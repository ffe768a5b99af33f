package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/messages/errs"
)

type runner struct {
	*cobra.Command
	runtime   runtimeFlags
	work      workFlags
	out       string
	save      string
	force     bool
	keepGoing bool
	recovery  recoveryFlags
	progress  *meter
	statuses  []status
	hasFailed bool
}

// status is a step's entry in results.json.
type status struct {
	Code    string `json:"code"`
	Message string `json:"message"`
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
	r.Flags().StringVar(&r.save, "save", "", "if every step succeeds, write the model and its variables to this `DIR` as a SavedModel")
	r.Flags().BoolVar(&r.force, "force", false, "let --save replace another model")
	r.Flags().BoolVar(&r.keepGoing, "keep-going", false, "go on after a step fails")
	r.recovery.addTo(r.Command)
	addProfileFlag(r.Command)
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
	if err := r.recovery.check(r.Command); err != nil {
		return err
	}
	if r.save != "" {
		for _, flag := range []string{"out", "checkpoint"} {
			if path := r.Flag(flag).Value.String(); path != "" && isWithin(path, r.save) {
				return fmt.Errorf("--%s can't be in the folder of --save, which holds the model alone", flag)
			}
		}
	}
	if r.out != "" {
		if err := os.MkdirAll(r.out, 0o777); err != nil {
			return err
		}
	}
	return r.runPlan(plan, options)
}

func isWithin(path, folder string) bool {
	path, _ = filepath.Abs(path) // With no working folder, writing fails anyway.
	folder, _ = filepath.Abs(folder)
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

func (r *runner) runPlan(plan *troupe.Plan, options []troupe.Option) error {
	var profileErr error
	ends := runEnds(plan)
	r.progress = newMeter(r.ErrOrStderr(), ends[len(ends)-1])
	model, err := troupe.Load(r.Context(), plan.ModelPath(), append(options, showPrints(r.ErrOrStderr(), r.progress))...)
	if err != nil {
		for range plan.Steps {
			err = r.record(nil, err)
		}
		r.PrintErrf("troupe: %s\n", describe(err))
	} else {
		defer model.Close()
		if r.save != "" { // Say so now, rather than after hours of training.
			if err := model.CheckSave(r.Context(), r.save, troupe.WithOverwrite(r.force)); err != nil {
				return failure{err}
			}
		}
		profileErr = profiled(r.Command, model, func() { r.runSteps(model, plan, ends) })
	}
	if len(r.statuses) == 0 { // Nothing ran, so nothing must be saved.
		return profileErr
	}
	if err := r.conclude(len(plan.Steps)); err != nil {
		return failure{err}
	}
	if r.hasFailed {
		return errReported
	}
	if r.save != "" {
		if err := model.Save(r.Context(), r.save, troupe.WithOverwrite(r.force)); err != nil {
			return failure{err}
		}
	}
	if profileErr != nil {
		return failure{profileErr}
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
	for _, name := range slices.Sorted(maps.Keys(results)) {
		fmt.Fprintf(out, "%s%s = %v\n", indent, plain(name), results[name])
	}
	return nil
}

// record notes the next step's outcome and saves its results. It returns the step's error, or else that of saving.
func (r *runner) record(results troupe.Tensors, err error) error {
	if r.out != "" && err == nil {
		err = writeArchive(r.archivePath(len(r.statuses)), results)
	}
	s := status{Code: errs.CodeName(errs.Code(err))}
	if err != nil {
		s.Message, r.hasFailed = err.Error(), true
	}
	r.statuses = append(r.statuses, s)
	return err
}

func (r *runner) archivePath(step int) string {
	return filepath.Join(r.out, fmt.Sprintf("%d.npz", step))
}

func writeArchive(path string, results troupe.Tensors) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(npy.WriteArchive(file, results), file.Close())
}

// conclude writes the statuses. It removes the archive of each step that failed or
// never ran, so that an earlier run's results can't pass for this one's. With
// checkpoints it removes none, since they may be of steps that are not run again.
func (r *runner) conclude(steps int) error {
	if r.out == "" {
		return nil
	}
	for i := range steps {
		if r.recovery.dir != "" || i < len(r.statuses) && r.statuses[i].Code == "OK" {
			continue
		}
		if err := os.Remove(r.archivePath(i)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	text, err := json.MarshalIndent(r.statuses, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, "results.json"), append(text, '\n'), 0o666)
}
