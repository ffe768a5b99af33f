// Package wording holds the phrases that error messages share.
package wording

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxChoices = 20

// Choices lists valid names in order, quoted, and cut short if there are many.
func Choices(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	quoted := make([]string, min(len(names), maxChoices))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%q", names[i])
	}
	list := strings.Join(quoted, ", ")
	if more := len(names) - len(quoted); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}

// Keys lists a map's keys as [Choices] does.
func Keys[V any](m map[string]V) string { return Choices(slices.Collect(maps.Keys(m))) }

// Nearest lists the names that a mistyped one most resembles, as [Choices] does.
func Nearest(typed string, all iter.Seq[string]) string {
	names := slices.Sorted(all)
	if len(names) <= maxChoices {
		return Choices(names)
	}
	likeness := make(map[string]float64, len(names))
	for _, name := range names {
		likeness[name] = sharedPairs(strings.ToLower(typed), strings.ToLower(name))
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(likeness[b], likeness[a]) })
	const shown = maxChoices / 2
	return fmt.Sprintf("%s and %d more", Choices(names[:shown]), len(names)-shown)
}

// sharedPairs is the share of pairs of neighbouring letters that two words have in common.
func sharedPairs(a, b string) float64 {
	shared := 0
	for i := 2; i <= len(a); i++ {
		if strings.Contains(b, a[i-2:i]) {
			shared++
		}
	}
	return float64(shared) / float64(len(a)+len(b))
}

// Clip shortens a text to so many bytes, and marks the cut.
func Clip(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

// Printable quotes a text that could otherwise break a line, or steer a terminal.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Rounded keeps three digits of a duration.
func Rounded(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// Panic describes the panic that is being recovered: its value, and then the innermost calls that led to it, one to a line.
// Unlike a stack dump it has no address, so its text is the same in every run, as a replay needs.
func Panic(value any) string {
	const maxCalls = 12
	var callers [4 * maxCalls]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	lines, isPanicking := []string{fmt.Sprint(value)}, false
	for frame, more := frames.Next(); more && len(lines) <= maxCalls; frame, more = frames.Next() {
		if isPanicking {
			lines = append(lines, fmt.Sprintf("\tin %s (%s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line))
		}
		isPanicking = isPanicking || frame.Function == "runtime.gopanic"
	}
	return strings.Join(lines, "\n")
}
