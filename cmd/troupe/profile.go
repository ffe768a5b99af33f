package main

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors/profile"
	"github.com/tensortroupe/troupe/internal/wording"
)

// maxOpsShown is the length of the table of costs.
const maxOpsShown = 10

const profileFlag = "profile"

// profiled calls run, and takes a profile of it if there is a file for one.
func profiled(command *cobra.Command, file *output, model *troupe.Model, run func()) error {
	if file == nil {
		run()
		return nil
	}
	p, lacking := model.Profile(context.WithoutCancel(command.Context()), run) // An interrupted run has a profile too.
	if lacking != nil {
		command.PrintErrf("troupe: %v\n", lacking)
	}
	if err := file.write(p.WriteTrace); err != nil {
		return err
	}
	printCosts(command.OutOrStdout(), p, file.path)
	return nil
}

func printCosts(out io.Writer, p *profile.Profile, path string) {
	var total time.Duration
	for _, cost := range p.Ops {
		total += cost.Total
	}
	fmt.Fprintf(out, "\n%s has %d kernel calls and %d transfers", plain(path), len(p.Kernels), len(p.Transfers))
	if p.Dropped > 0 {
		fmt.Fprint(out, ", the latest of each task; the table counts them all")
	}
	fmt.Fprint(out, ".\n")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "op\tcalls\ttotal\teach\tshare")
	for _, cost := range p.Ops[:min(len(p.Ops), maxOpsShown)] {
		each := cost.Total / time.Duration(max(cost.Calls, 1))
		fmt.Fprintf(table, "%s\t%d\t%v\t%v\t%.1f%%\n", plain(cost.Op), cost.Calls, wording.Rounded(cost.Total), wording.Rounded(each), 100*float64(cost.Total)/float64(max(total, 1)))
	}
	table.Flush()
}
