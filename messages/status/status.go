// Package status describes what tasks are doing. Its JSON is what "troupe status --json"
// prints: later versions may add fields, kinds and states, but change none.
//
// Every list has a limit, and [Counts] has the full numbers. Names and messages come from
// graphs and from other tasks, so treat them as text. Long ones are cut, and end in "…".
package status

import (
	"time"

	"github.com/tensortroupe/troupe/messages/errs"
)

// Cluster is the status of each task of a cluster.
type Cluster struct {
	Tasks []Member `json:"tasks"`
}

// Member is a task of a cluster. It has either a Status or an Error.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Status  *Task  `json:"status,omitempty"`
	Error   *Error `json:"error,omitempty"` // why it gave no status
}

// Task is what one task is doing. Its actors are asked in turn while
// they work, so the parts may be of slightly different moments.
type Task struct {
	Name     string    `json:"name"`
	Started  time.Time `json:"started"`
	Time     time.Time `json:"time"` // by the task's own clock, as all its times are
	Draining bool      `json:"draining"`
	Devices  []string  `json:"devices"`
	Counts   Counts    `json:"counts"`
	Memory   Memory    `json:"memory"`
	Peers    []Peer    `json:"peers"`
	Steps    []Step    `json:"steps"` // those in progress
	Handles  []Handle  `json:"handles"`
	Failures []Failure `json:"failures"` // the latest first
	Tree     Actor     `json:"tree"`
}

// Counts are a task's totals.
type Counts struct {
	Actors  int `json:"actors"` // of every kind
	Keys    int `json:"keys"`
	Handles int `json:"handles"`
	Peers   int `json:"peers"`
	Steps   int `json:"steps"` // in progress

	// Since the task started.
	StepsBegun uint64            `json:"steps_begun"`
	Failures   map[string]uint64 `json:"failures"` // by code
}

// Memory is that of the task's whole process.
type Memory struct {
	HeapBytes   int64 `json:"heap_bytes"`   // in objects, with those that have yet to be collected
	SystemBytes int64 `json:"system_bytes"` // that Go has taken from the system, and not given back
	LimitBytes  int64 `json:"limit_bytes"`  // on the heap
}

// Peer is a link to another task, or to a client.
type Peer struct {
	Task    string `json:"task"`    // empty if it dialled, and has not said who it is
	Address string `json:"address"` // empty for a client
	Dialled bool   `json:"dialled"` // by this task
	State   string `json:"state"`   // "connecting" or "up"
}

// Step is a task's part in a step.
type Step struct {
	ID          string   `json:"id"`          // the same on every task, and in logs and profiles
	State       string   `json:"state"`       // "opening", "running" or "stopping"
	Coordinator string   `json:"coordinator"` // the task that leads it
	Devices     []string `json:"devices"`     // that run it on this task
	WaitingFor  []Wait   `json:"waiting_for"`
}

// Wait is a tensor that a step needs, and that has not come.
type Wait struct {
	Key       string `json:"key"`
	From      string `json:"from"`      // the device that is to send it
	To        string `json:"to"`        // the device that waits
	Iteration uint64 `json:"iteration"` // the earliest that waits; 0 outside loops
}

// Handle is an eager tensor that other tasks can name.
type Handle struct {
	ID    string `json:"id"`
	State string `json:"state"`          // "pending", "ready", "failed" or "released"
	Type  string `json:"type,omitempty"` // such as "float32[2,3]", if it is ready
	Bytes int64  `json:"bytes"`          // without the contents of strings and variants
}

// Failure is the failure of a step, an eager op, a program, a link or a device.
type Failure struct {
	Time  time.Time `json:"time"`
	What  string    `json:"what"`           // "step", "op", "program", "link" or "device"
	Step  string    `json:"step,omitempty"` // its ID
	Cause Error     `json:"cause"`          // the first, which may have been on another task
}

// Error is an error, with as much of its place as is known.
type Error struct {
	Code    string `json:"code"` // such as "INVALID_ARGUMENT"
	Message string `json:"message"`
	Task    string `json:"task,omitempty"`
	Device  string `json:"device,omitempty"`
	Node    string `json:"node,omitempty"`
	Op      string `json:"op,omitempty"`
}

// Actor is an actor, and those that it supervises.
type Actor struct {
	Kind     string  `json:"kind"`
	Name     string  `json:"name,omitempty"`
	State    string  `json:"state,omitempty"`
	Children []Actor `json:"children,omitempty"`
	Omitted  int     `json:"omitted,omitempty"` // how many more children it has
}

// ErrorOf describes an error, which must not be nil.
func ErrorOf(err error) Error {
	e := errs.From(err)
	return Error{Code: errs.CodeName(e.Code), Message: e.Message, Task: e.Task, Device: e.Device, Node: e.Node, Op: e.Op}
}

// String returns the code, the place and the message.
func (e Error) String() string {
	return e.Code + ": " + (&errs.Error{Message: e.Message, Device: e.Device, Node: e.Node, Op: e.Op}).Error()
}
