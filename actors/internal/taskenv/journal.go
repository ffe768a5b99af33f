package taskenv

import (
	"maps"
	"slices"
	"sync"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
)

const (
	maxFailures  = 32
	maxLostTasks = 1024
	maxMessage   = 2048 // bytes
	maxName      = 256
)

// Clip shortens a name, which another task may have sent, to what a status shows.
func Clip(names ...*string) {
	for _, name := range names {
		*name = wording.Clip(*name, maxName)
	}
}

// Journal is a task's record of failures. It is no actor's, since it must outlast any of them.
//
// A failure goes into the journal of each task that learns its cause, but only into the
// log of the task where it began. A lost task can't log, so each task that misses it does, once.
type Journal struct {
	mu     sync.Mutex
	recent []status.Failure  // the latest first
	totals map[string]uint64 // by code
	lost   map[string]bool   // the tasks whose loss has been logged
}

// Failures returns the recent failures, and how many there have been with each code.
func (j *Journal) Failures() ([]status.Failure, map[string]uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	totals := map[string]uint64{}
	maps.Copy(totals, j.totals)
	return append([]status.Failure{}, j.recent...), totals
}

// SetLost says whether a task is lost, and reports whether that is news.
func (j *Journal) SetLost(task string, isLost bool) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if Clip(&task); j.lost[task] == isLost {
		return false
	}
	if j.lost == nil || len(j.lost) >= maxLostTasks {
		j.lost = map[string]bool{}
	}
	j.lost[task] = isLost
	return true
}

// Record adds a failure to the journal. Step may be empty.
func (e *Env) Record(what, step string, cause *errs.Error) {
	shown := status.ErrorOf(cause)
	shown.Message = wording.Clip(shown.Message, maxMessage)
	if Clip(&shown.Task, &shown.Device, &shown.Node, &shown.Op); cause.Code > codes.Unauthenticated { // Another task may send any number.
		shown.Code = errs.CodeName(codes.Unknown)
	}
	j := &e.Journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.totals == nil {
		j.totals = map[string]uint64{}
	}
	j.totals[shown.Code]++
	j.recent = slices.Insert(j.recent[:min(len(j.recent), maxFailures-1)], 0, status.Failure{Time: e.Scheduler.Now(), What: what, Step: step, Cause: shown})
}

// LogFailure starts a line of the log with a failure's fields.
func (e *Env) LogFailure(level zerolog.Level, step string, cause *errs.Error) *zerolog.Event {
	line := e.Log.WithLevel(level)
	for _, field := range [][2]string{{"step", step}, {"device", cause.Device}, {"node", cause.Node}, {"op", cause.Op}} {
		if field[1] != "" {
			line = line.Str(field[0], field[1])
		}
	}
	return line.Str("code", errs.CodeName(cause.Code)).Str(zerolog.ErrorFieldName, cause.Message)
}

// Report records and logs a failure that began on this task, outside any step.
func (e *Env) Report(level zerolog.Level, what string, cause *errs.Error, message string) {
	e.Record(what, "", cause)
	e.LogFailure(level, "", cause).Msg(message)
}

// LogLost logs the loss of another task if that is news, and reports whether it was.
func (e *Env) LogLost(step string, cause *errs.Error) bool {
	isNews := e.Journal.SetLost(cause.Task, true)
	if isNews {
		e.LogFailure(zerolog.WarnLevel, step, cause).Str("peer", cause.Task).Msg("another task is unavailable")
	}
	return isNews
}
