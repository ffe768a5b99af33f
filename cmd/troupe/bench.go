package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe"
)

const (
	maxBenchTime = 24 * time.Hour

	// These hold however slow a step is. The first call compiles it, and the next ones pack its weights and fill the pools.
	minWarmUps = 4
	minRuns    = 5
)

// timing is what --json prints.
type timing struct {
	Runs   int     `json:"runs"`
	Median float64 `json:"median_s"`
	P99    float64 `json:"p99_s"`
}

func benchCommand() *cobra.Command {
	var (
		runtime runtimeFlags
		work    workFlags
		seconds float64
		asJSON  bool
		recycle bool
	)
	command := &cobra.Command{
		Use:   "bench (MODEL | --plan FILE)",
		Short: "Time one step of a model, or the last step of a plan",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if inRange := seconds > 0 && seconds <= maxBenchTime.Seconds(); !inRange { // NaN is not.
				return fmt.Errorf("--seconds must be above 0 and at most %v", maxBenchTime.Seconds())
			}
			plan, err := work.read(args)
			if err != nil {
				return err
			}
			options, err := runtime.options(plan)
			if err != nil {
				return err
			}
			t, err := bench(command.Context(), &runtime, plan, options, toDuration(seconds), recycle)
			if err != nil {
				return failure{err}
			}
			if asJSON {
				return json.NewEncoder(command.OutOrStdout()).Encode(t)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "%d runs: median %v, 99th percentile %v\n", t.Runs, toDuration(t.Median), toDuration(t.P99))
			return err
		},
	}
	work.addTo(command)
	runtime.addTo(command)
	command.Flags().Float64Var(&seconds, "seconds", 2, "time the step for this long and at least five times, after warming up")
	command.Flags().BoolVar(&asJSON, "json", false, "print runs, median_s and p99_s as JSON")
	command.Flags().BoolVar(&recycle, "recycle", false, "give each result's memory back for the next run, as Tensor.Recycle does")
	return command
}

func toDuration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func bench(ctx context.Context, flags *runtimeFlags, plan *troupe.Plan, options []troupe.Option, length time.Duration, recycle bool) (timing, error) {
	model, err := troupe.Load(ctx, plan.ModelPath(), options...)
	if err != nil {
		return timing{}, err
	}
	defer model.Close()
	last := len(plan.Steps) - 1
	for i := range last {
		if _, err := flags.runPlanned(ctx, model, plan, i, func() {}); err != nil {
			return timing{}, fmt.Errorf("step %d: %w", i, err)
		}
	}
	step, err := plan.ReadStepFor(model, last)
	if err != nil {
		return timing{}, err
	}
	repeat := func(length time.Duration, minCount int) (times []time.Duration, err error) {
		for start, elapsed := time.Now(), time.Duration(0); err == nil && (elapsed < length || len(times) < minCount); {
			before := time.Since(start)
			var results troupe.Tensors
			if results, err = flags.runStep(ctx, model, step); recycle {
				for _, result := range results {
					result.Recycle()
				}
			}
			elapsed = time.Since(start)
			times = append(times, elapsed-before)
		}
		return times, err
	}
	if _, err := repeat(length/4, minWarmUps); err != nil {
		return timing{}, err
	}
	times, err := repeat(length, minRuns)
	if err != nil {
		return timing{}, err
	}
	slices.Sort(times)
	return timing{Runs: len(times), Median: times[len(times)/2].Seconds(), P99: times[len(times)*99/100].Seconds()}, nil
}
