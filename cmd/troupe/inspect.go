package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/draw"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// inspection is what the inspect command was asked for.
type inspection struct {
	runtimeFlags
	path           string
	step           troupe.Step
	shapes, passes bool
	dot, svg       bool
	boxes          int
}

func inspectCommand() *cobra.Command {
	var in inspection
	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "List a model's signatures, variables and ops, and show what the compiler makes of it",
		Long: "List a model's signatures, variables and ops, and the ops that Troupe lacks.\n" +
			"Given a cluster, tasks or devices, it also loads the model, and says where its nodes would run and what would cross.",
		Example: "  troupe inspect testdata/digits --tasks 3 --place auto --svg > digits.svg",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			options, err := in.options(&troupe.Plan{})
			if err != nil {
				return err
			}
			if in.path = args[0]; in.boxes < 1 {
				return errors.New("--boxes must be at least 1")
			}
			if err := in.run(command.Context(), command.OutOrStdout(), append(options, troupe.WithPassTrace())); err != nil {
				return failure{err}
			}
			return nil
		},
	}
	in.addTo(command)
	flags := command.Flags()
	flags.StringVar(&in.step.Signature, "signature", "", "compile only this `SIGNATURE` (default all, or for a picture serving_default)")
	flags.StringArrayVar(&in.step.Fetches, "fetch", nil, "compile only what this `TENSOR`, or output of the signature, needs")
	flags.StringArrayVar(&in.step.Targets, "target", nil, "compile only what this `NODE` needs")
	flags.BoolVar(&in.shapes, "shapes", false, "list the type and inferred shape of every tensor")
	flags.BoolVar(&in.passes, "passes", false, "list what each pass of the compiler changed, and how long it took")
	flags.BoolVar(&in.dot, "dot", false, "print only a picture of the partitions, in Graphviz's language")
	flags.BoolVar(&in.svg, "svg", false, "print only that picture as SVG, which needs Graphviz's dot program")
	flags.IntVar(&in.boxes, "boxes", draw.DefaultBoxes, "collapse a picture by name scope until it has at most `N` boxes")
	command.MarkFlagsMutuallyExclusive("dot", "svg", "shapes")
	command.MarkFlagsMutuallyExclusive("dot", "svg", "passes")
	return command
}

func (in *inspection) run(ctx context.Context, out io.Writer, options []troupe.Option) error {
	summary, err := troupe.Inspect(ctx, in.path, options...)
	if err != nil {
		return err
	}
	steps, err := in.steps(summary)
	if err != nil {
		return err
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	if !in.wantsPicture() {
		printSummary(w, summary)
		if in.shapes {
			printShapes(w, summary)
		}
		if !in.passes && in.cluster == "" && in.tasks == 0 && in.devices <= 1 {
			return nil
		}
	}
	model, err := troupe.Load(ctx, in.path, options...)
	if err != nil {
		return err
	}
	defer model.Close()
	for _, step := range steps {
		program, err := model.Compile(ctx, step)
		if err != nil {
			return err
		}
		layout, err := model.Survey(program)
		if err != nil {
			return err
		}
		if in.wantsPicture() {
			return in.printPicture(ctx, out, layout)
		}
		if printLayout(w, title(step.Signature), layout); in.passes {
			printPasses(w, title(step.Signature), program.Trace)
		}
	}
	return nil
}

func (in *inspection) wantsPicture() bool { return in.dot || in.svg }

// steps returns what to compile: one step for a picture, and otherwise any number.
func (in *inspection) steps(s *troupe.Summary) (steps []troupe.Step, err error) {
	names := sortedKeys(s.Signatures)
	_, hasDefault := s.Signatures["serving_default"]
	isNarrowed := len(in.step.Fetches)+len(in.step.Targets) > 0
	switch _, known := s.Signatures[in.step.Signature]; {
	case in.step.Signature != "" && !known:
		return nil, errs.New(codes.NotFound, "the model has no signature %q; it has %s", in.step.Signature, wording.Keys(s.Signatures))
	case in.step.Signature != "" || isNarrowed:
		names = []string{in.step.Signature}
	case in.wantsPicture() && hasDefault:
		names = []string{"serving_default"}
	case in.wantsPicture() && len(names) > 1:
		return nil, errs.Invalid("a picture shows one signature: give --signature one of %s", wording.Keys(s.Signatures))
	}
	for _, name := range names {
		step := troupe.Step{Signature: name, Feeds: troupe.Tensors{}, Fetches: in.step.Fetches, Targets: in.step.Targets}
		for key := range s.Signatures[name].Inputs {
			step.Feeds[key] = nil
		}
		if !isNarrowed {
			step.Fetches = sortedKeys(s.Signatures[name].Outputs)
		}
		if len(step.Fetches)+len(step.Targets) > 0 { // A graph may end only in effects.
			steps = append(steps, step)
		}
	}
	if in.wantsPicture() && len(steps) == 0 {
		return nil, errs.Invalid("the model has no outputs to draw: give --fetch or --target")
	}
	return steps, nil
}

func (in *inspection) printPicture(ctx context.Context, out io.Writer, layout *draw.Layout) (err error) {
	var picture []byte
	if in.dot {
		picture = layout.DOT(in.boxes)
	} else if picture, err = layout.SVG(ctx, in.boxes); err != nil {
		return err
	}
	_, err = out.Write(picture)
	return err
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

func printShapes(w io.Writer, s *troupe.Summary) {
	fmt.Fprintf(w, "tensors: %d\n", len(s.Tensors))
	for _, t := range s.Tensors {
		fmt.Fprintf(w, "  %v\t%s\n", t.Spec, plain(t.Name))
	}
}

func printLayout(w io.Writer, title string, layout *draw.Layout) {
	var weights draw.Size
	for _, d := range layout.Devices {
		weights = weights.Plus(d.Weights)
	}
	fmt.Fprintln(w, "placement of", title)
	for _, d := range layout.Devices {
		share := 100 * float64(d.Weights.Bytes) / float64(max(weights.Bytes, 1))
		fmt.Fprintf(w, "  %s\t%d nodes\t%v of weights\t%.1f%%\n", d.Name, d.Nodes, d.Weights, share)
	}
	tensors, crossing := draw.Tensors(layout.Cuts)
	fmt.Fprintf(w, "cut edges: %d with %v, and %d control edges\n", len(tensors), crossing, len(layout.Cuts)-len(tensors))
	for _, cut := range tensors {
		fmt.Fprintf(w, "  %s -> %s\t%v\t%v\t%s\n", brief(cut.From), brief(cut.To), cut.Spec, cut.Size, plain(cut.Name))
	}
}

// brief drops the parts of a device's name that seldom tell it from another.
var brief = strings.NewReplacer("/replica:0", "", "/device:CPU:0", "", "/device:", "/").Replace

func printPasses(w io.Writer, title string, trace []compile.PassTrace) {
	fmt.Fprintln(w, "passes of", title)
	for _, pass := range trace {
		var changes []string
		for _, name := range sortedKeys(pass.Added) {
			changes = append(changes, fmt.Sprintf("+%d %s", pass.Added[name], plain(name)))
		}
		for _, name := range sortedKeys(pass.Removed) {
			changes = append(changes, fmt.Sprintf("-%d %s", pass.Removed[name], plain(name)))
		}
		fmt.Fprintf(w, "  %s\t%.2f ms", plain(pass.Name), float64(pass.Duration)/float64(time.Millisecond))
		fmt.Fprintf(w, "\t%s\n", strings.Join(changes, ", "))
	}
}
