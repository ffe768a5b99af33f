package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
)

// recoveryFlags say how a run survives the loss of a task, or of its own process.
type recoveryFlags struct {
	dir      string
	every    int
	patience time.Duration
}

func (f *recoveryFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.dir, "checkpoint", "", "keep checkpoints in this `DIR`, resume from them, and recover when a task is lost")
	flags.IntVar(&f.every, "checkpoint-every", 100, "write a checkpoint after every `N` steps, counting each repeat")
	flags.DurationVar(&f.patience, "patience", 2*time.Minute, "with --checkpoint, how long to wait for a lost task to come back")
}

func (f *recoveryFlags) check(command *cobra.Command) error {
	switch {
	case f.dir == "" && slices.ContainsFunc([]string{"checkpoint", "checkpoint-every", "patience"}, command.Flags().Changed):
		return errors.New("give a folder with --checkpoint, which --checkpoint-every and --patience need too")
	case f.every < 1 || f.patience <= 0:
		return errors.New("--checkpoint-every and --patience must be above 0")
	}
	return nil
}

// supervisedRun is a plan as a sequence, in which each repeat of a step has a number of its own.
type supervisedRun struct {
	*runner
	model *troupe.Model
	plan  *troupe.Plan
	ends  []int // how many runs are done at the end of each step

	index     int // of the step that has been read
	step      troupe.Step
	isWaiting bool
	hasBegun  bool
}

func (r *runner) runSupervised(model *troupe.Model, plan *troupe.Plan, ends []int) {
	s := &supervisedRun{runner: r, model: model, plan: plan, ends: ends, index: -1}
	id, err := s.digest()
	if err == nil {
		err = model.Supervise(r.Context(),
			troupe.Sequence{ID: id, Steps: ends[len(ends)-1], Step: s.next, Done: s.done, Timeout: r.runtime.timeout},
			troupe.Recovery{
				Store: troupe.CheckpointDir(r.recovery.dir), Every: r.recovery.every, Patience: r.recovery.patience,
				OnLoss: s.lost, OnRestore: s.restored,
			})
	}
	if err == nil { // Every step may have been done before.
		err = s.begin()
	}
	switch {
	case err == nil || errors.Is(err, errReported):
	case len(r.statuses) < len(plan.Steps):
		_ = r.report(plan, nil, err) // It returns what it is given.
	default:
		_ = r.conclude(err) // It sets hasFailed.
	}
}

// digest stands for what the plan does: its steps and their data, but not their labels or the names of files.
func (s *supervisedRun) digest() (string, error) {
	digest := sha256.New()
	for i, end := range s.ends {
		step, err := s.stepFor(end - 1)
		if err != nil {
			return "", fmt.Errorf("reading step %d: %w", i, err)
		}
		fmt.Fprintf(digest, "%d %q %q %q\n", end, step.Signature, step.Fetches, step.Targets)
		for _, name := range sortedKeys(step.Feeds) {
			data, err := proto.MarshalOptions{Deterministic: true}.Marshal(step.Feeds[name].Proto())
			if err != nil {
				return "", err
			}
			fmt.Fprintf(digest, "%q %x\n", name, sha256.Sum256(data))
		}
	}
	return fmt.Sprintf("plan %x", digest.Sum(nil)[:12]), nil
}

// begin clears the earlier results of the steps that are left. Until the store is accepted, those may be the only ones.
func (s *supervisedRun) begin() error {
	if s.hasBegun {
		return nil
	}
	s.hasBegun = true
	return s.results.begin(len(s.statuses))
}

func (s *supervisedRun) next(run int) (troupe.Step, error) {
	if err := s.begin(); err != nil {
		return troupe.Step{}, err
	}
	return s.stepFor(run)
}

func (s *supervisedRun) stepFor(run int) (_ troupe.Step, err error) {
	if index, _ := slices.BinarySearch(s.ends, run+1); index != s.index {
		s.step, err = s.plan.ReadStepFor(s.model, index)
		s.index = index
	}
	return s.step, err
}

func (s *supervisedRun) done(run int, results troupe.Tensors) error {
	s.isWaiting, s.progress.done = false, run
	s.progress.advance()
	if run+1 == s.ends[len(s.statuses)] && s.report(s.plan, results, nil) != nil {
		return errReported
	}
	return nil
}

func (s *supervisedRun) lost(cause error) {
	if !s.isWaiting {
		s.progress.hide()
		s.PrintErrf("troupe: waiting to recover from %s\n", describe(cause))
	}
	s.isWaiting = true
}

func (s *supervisedRun) restored(run int) {
	s.isWaiting = false
	s.progress.hide()
	s.PrintErrf("troupe: restored the checkpoint from after %d of %d steps\n", run, s.ends[len(s.ends)-1])
	for len(s.statuses) < len(s.ends) && s.ends[len(s.statuses)] <= run {
		fmt.Fprintln(s.OutOrStdout(), s.label(s.plan)+"done in an earlier run")
		s.statuses = append(s.statuses, status{Code: "OK"})
	}
}
