package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/internal/wording"
)

// printTimeline prints the steps and the faults of one run, in order of time.
func printTimeline(w io.Writer, r *chaos.Result) {
	type line struct {
		at   time.Duration
		text string
	}
	var lines []line
	for _, a := range r.Attempts() {
		outcome := "OK"
		if a.Error != "" {
			outcome = wording.Printable(a.Error)
		}
		lines = append(lines, line{a.At, fmt.Sprintf("step %s took %v and %d messages: %s", a.Text, wording.Rounded(a.Took), a.Messages, outcome)})
	}
	for _, i := range r.Incidents() {
		text := fmt.Sprintf("fault on %s: %s", i.Task, wording.Printable(i.Text))
		for n, after := range []time.Duration{i.Detected, i.Reported, i.Recovered} {
			if after >= 0 {
				text += fmt.Sprintf("; %s after %v", [...]string{"detected", "reported", "recovered"}[n], wording.Rounded(after))
			}
		}
		lines = append(lines, line{i.At, text})
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.at, b.at) })
	for _, l := range lines {
		fmt.Fprintf(w, "%12v  %s\n", wording.Rounded(l.at), l.text)
	}
	for _, f := range r.Unfired() {
		fmt.Fprintln(w, "never fired:", wording.Printable(f.String()))
	}
	if r.Violation != nil {
		fmt.Fprintln(w, "violation:", r.Violation)
	}
}
