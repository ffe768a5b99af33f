package wording

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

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
