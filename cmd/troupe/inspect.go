package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/savedmodel"
)

func inspectCommand() *cobra.Command {
	var runtime runtimeFlags
	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "List a model's signatures, variables and ops, and the ops that Troupe lacks",
		Long: "List a model's signatures, variables and ops, and the ops that Troupe lacks.\n" +
			"Given a cluster, tasks or devices, it also loads the model and says where its nodes would run.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			options, err := runtime.options(&troupe.Plan{})
			if err != nil {
				return err
			}
			summary, err := troupe.Inspect(command.Context(), args[0], options...)
			if err != nil {
				return failure{err}
			}
			w := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			defer w.Flush()
			printSummary(w, summary)
			if runtime.cluster != "" || runtime.tasks > 0 || runtime.devices > 1 {
				if err := printPlacement(command.Context(), w, args[0], options, summary); err != nil {
					return failure{err}
				}
			}
			return nil
		},
	}
	runtime.addTo(command)
	return command
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func title(signature string) string {
	if signature == "" {
		return "graph"
	}
	return "signature " + plain(signature)
}

func printSummary(w io.Writer, s *troupe.Summary) {
	printEndpoints := func(kind string, endpoints map[string]savedmodel.Endpoint) {
		for _, key := range sortedKeys(endpoints) {
			fmt.Fprintf(w, "  %s\t%s\t%v\n", kind, plain(key), endpoints[key].Spec)
		}
	}
	for _, name := range sortedKeys(s.Signatures) {
		fmt.Fprintln(w, title(name))
		printEndpoints("input", s.Signatures[name].Inputs)
		printEndpoints("output", s.Signatures[name].Outputs)
	}
	fmt.Fprintf(w, "variables: %d\n", len(s.Variables))
	for _, name := range sortedKeys(s.Variables) {
		fmt.Fprintf(w, "  %s\t%v\n", plain(name), s.Variables[name])
	}
	fmt.Fprintf(w, "ops: %d\n", len(s.Ops))
	for _, name := range sortedKeys(s.Ops) {
		fmt.Fprintf(w, "  %s\t%d\n", plain(name), s.Ops[name])
	}
	fmt.Fprintf(w, "missing ops: %d\n", len(s.Missing))
	for _, name := range s.Missing {
		fmt.Fprintf(w, "  %s\n", plain(name))
	}
}

func printPlacement(ctx context.Context, w io.Writer, path string, options []troupe.Option, s *troupe.Summary) error {
	model, err := troupe.Load(ctx, path, options...)
	if err != nil {
		return err
	}
	defer model.Close()
	for _, name := range sortedKeys(s.Signatures) {
		step := troupe.Step{Signature: name, Feeds: troupe.Tensors{}, Fetches: sortedKeys(s.Signatures[name].Outputs)}
		if len(step.Fetches) == 0 { // A graph may end only in effects.
			continue
		}
		for key := range s.Signatures[name].Inputs {
			step.Feeds[key] = nil
		}
		program, err := model.Compile(ctx, step)
		if err != nil {
			return err
		}
		fmt.Fprintln(w, "placement of", title(name))
		for _, part := range program.Parts {
			fmt.Fprintf(w, "  %v\t%d nodes\n", part.Device, len(part.Graph.GetNode()))
		}
	}
	return nil
}
