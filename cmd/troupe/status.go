package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe/cluster"
	report "github.com/tensortroupe/troupe/messages/status"
)

func statusCommand() *cobra.Command {
	var (
		file    string
		asJSON  bool
		timeout time.Duration
		links   linkFlags
	)
	command := &cobra.Command{
		Use:     "status",
		Short:   "Print what each task of a cluster is doing",
		Long:    "Print what each task of a cluster is doing. The exit status is 1 if any doesn't answer.",
		Example: "  troupe status --cluster cluster.json --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			given, err := readNodeConfig(file)
			if err != nil {
				return err
			}
			if timeout <= 0 {
				return errors.New("--timeout must be more than 0")
			}
			config := cluster.Config{Spec: given.Spec}
			if config.TLS, config.Timeouts, err = links.read(); err != nil {
				return err
			}
			config.Timeouts.Connect, config.Timeouts.Silence = timeout, timeout
			return showStatus(command, config, asJSON)
		},
	}
	flags := command.Flags()
	flags.StringVar(&file, "cluster", "", "the cluster, as a `FILE` in TF_CONFIG's format (default TF_CONFIG itself)")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	flags.DurationVar(&timeout, "timeout", 2*time.Second, "how long a task may take to start answering")
	links.addTo(command)
	for _, name := range []string{"connect-timeout", "silence", "lease"} {
		flags.Lookup(name).Hidden = true
	}
	return command
}

func showStatus(command *cobra.Command, config cluster.Config, asJSON bool) error {
	client, err := cluster.Start(config)
	if err != nil {
		return failure{err}
	}
	defer client.Close()
	// A link's own time-out comes first, and gives a better reason.
	ctx, cancel := context.WithTimeout(command.Context(), 3*config.Timeouts.Connect)
	defer cancel()
	all := client.ClusterStatus(ctx)
	if out := command.OutOrStdout(); !asJSON {
		statusPrinter{out}.cluster(all)
	} else if err := writeIndented(out, all); err != nil {
		return failure{err}
	}
	if slices.ContainsFunc(all.Tasks, func(m report.Member) bool { return m.Error != nil }) {
		return errReported
	}
	return nil
}

type statusPrinter struct{ out io.Writer }

// line keeps what came from a task to one line, and to characters that a terminal only shows.
func (p statusPrinter) line(depth int, format string, args ...any) {
	text := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, fmt.Sprintf(format, args...))
	fmt.Fprintln(p.out, strings.Repeat("  ", depth)+strings.TrimRight(text, " "))
}

func (p statusPrinter) cluster(all report.Cluster) {
	for i, m := range all.Tasks {
		if i > 0 {
			p.line(0, "")
		}
		if m.Error != nil {
			p.line(0, "%s at %s: no answer", m.Name, m.Address)
			p.line(1, "%v", m.Error)
			continue
		}
		state := "serving"
		if m.Status.Draining {
			state = "draining"
		}
		p.line(0, "%s at %s: %s, up for %v", m.Name, m.Address, state, m.Status.Time.Sub(m.Status.Started).Round(time.Second))
		p.task(m.Status)
	}
}

func (p statusPrinter) task(t *report.Task) {
	p.line(1, "memory: heap %s of %s, %s from the system", size(t.Memory.HeapBytes), size(t.Memory.LimitBytes), size(t.Memory.SystemBytes))
	p.line(1, "peers: %d", t.Counts.Peers)
	for _, peer := range t.Peers {
		direction := "from"
		if peer.Dialled {
			direction = "to"
		}
		p.line(2, "%s %s: %s", direction, cmp.Or(strings.TrimSpace(peer.Task+" "+peer.Address), "a stranger"), peer.State)
	}
	p.line(1, "steps: %d in progress, %d begun", t.Counts.Steps, t.Counts.StepsBegun)
	for _, step := range t.Steps {
		p.line(2, "%s: %s, led by %s", step.ID, step.State, step.Coordinator)
		for _, wait := range step.WaitingFor {
			p.line(3, "waits for %s from %s, in iteration %d", wait.Key, wait.From, wait.Iteration)
		}
	}
	p.line(1, "handles: %d", t.Counts.Handles)
	for _, handle := range t.Handles {
		p.line(2, "%s: %s %s", handle.ID, handle.State, handle.Type)
	}
	p.line(1, "recent failures: %d", len(t.Failures))
	for _, f := range t.Failures {
		p.line(2, "%v ago, %s: %v", t.Time.Sub(f.Time).Round(time.Second), strings.TrimSpace(f.What+" "+f.Step), f.Cause)
	}
	p.line(1, "actors: %d", t.Counts.Actors)
	p.actor(2, t.Tree)
}

func (p statusPrinter) actor(depth int, a report.Actor) {
	if a.State == "" {
		p.line(depth, "%s %s", a.Kind, a.Name)
	} else {
		p.line(depth, "%s %s (%s)", a.Kind, a.Name, a.State)
	}
	if a.State == "idle" {
		return
	}
	for _, child := range a.Children {
		p.actor(depth+1, child)
	}
	if a.Omitted > 0 {
		p.line(depth+1, "and %d more", a.Omitted)
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
