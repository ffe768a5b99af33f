package chaos

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Action is what a [Fault] does.
type Action string

// These act on a message, as it arrives.
const (
	Drop      Action = "drop"
	Delay     Action = "delay" // it and those behind it, By some time
	Duplicate Action = "duplicate"
	Reorder   Action = "reorder" // holds it By some time, while those behind it pass
	Corrupt   Action = "corrupt" // flips one of its bits
)

// These last For some time, or else until they are healed.
const (
	Cut           Action = "cut"    // holds all that some links carry
	Crash         Action = "crash"  // kills a task, as SIGKILL would. It starts afresh at the end
	Freeze        Action = "freeze" // stops a task, as SIGSTOP would
	Slow          Action = "slow"   // holds each of a task's kernels and arriving messages By some time
	ExhaustMemory Action = "exhaust-memory"
)

// These act once.
const (
	Heal           Action = "heal"    // ends the lasting faults that have its task, or its link, but not a crash
	Restart        Action = "restart" // kills a task, unless it has crashed, and starts it afresh
	Cancel         Action = "cancel"  // the context of the running step
	FailKernel     Action = "fail-kernel"
	PanicKernel    Action = "panic-kernel"
	StallKernel    Action = "stall-kernel" // For some time, heeding no abort
	CrashDevice    Action = "crash-device"
	CrashKey       Action = "crash-key"
	CrashHandle    Action = "crash-handle"
	FailPass       Action = "fail-pass"
	FailCheckpoint Action = "fail-checkpoint" // tears a write to [Trial.Checkpoints]
)

// Fault is an action, with where and when it fires. A field that is left out matches anything.
//
// An action on a message, a kernel, a pass or a checkpoint fires as one comes that matches.
// So does any other, if it names an Op, a Node, a Key or a Message. Otherwise it fires at its time.
type Fault struct {
	Do Action `yaml:"do"`

	// Tasks are "JOB:INDEX", or "client". For a message or a cut, Task and Peer are
	// the ends of a link either way, and From and To those of one way.
	Task string `yaml:"task,omitempty"`
	Peer string `yaml:"peer,omitempty"`
	From string `yaml:"from,omitempty"`
	To   string `yaml:"to,omitempty"`

	// In these, * stands for any text. Names are as they are after optimization, which a trace shows.
	Device  string `yaml:"device,omitempty"` // such as "CPU:1"
	Op      string `yaml:"op,omitempty"`
	Node    string `yaml:"node,omitempty"`
	Key     string `yaml:"key,omitempty"`     // of a rendezvous
	Message string `yaml:"message,omitempty"` // a kind, such as "value" or "abort". Only "heartbeat" matches those

	Step *int `yaml:"step,omitempty"` // of the workload, from 0
	// Iteration is that of a message's loop. For a kernel, it is how often its node has run in this step.
	Iteration *int `yaml:"iteration,omitempty"`
	// At is the time before which it doesn't fire: from the start of its Step, or else of the run.
	At time.Duration `yaml:"at,omitempty"`

	Skip        int     `yaml:"skip,omitempty"`        // lets so many matches pass first
	Count       int     `yaml:"count,omitempty"`       // how often it fires: by default once, or with a Probability without end
	Probability float64 `yaml:"probability,omitempty"` // that a match fires it

	By  time.Duration `yaml:"by,omitempty"`
	For time.Duration `yaml:"for,omitempty"`

	line int // in its file
}

// class says what a kind of action works on.
type class int

const (
	onMessage class = iota + 1
	onKernel
	onPass
	onCheckpoint
	onActor
	onCluster // so only the experiment's own process can do it
	onTime    // no action's class, but what some wait for
)

var classes = map[Action]class{
	Drop: onMessage, Delay: onMessage, Duplicate: onMessage, Reorder: onMessage, Corrupt: onMessage,
	Cut: onCluster, Crash: onCluster, Freeze: onCluster, Slow: onCluster, ExhaustMemory: onCluster,
	Heal: onCluster, Restart: onCluster, Cancel: onCluster,
	FailKernel: onKernel, PanicKernel: onKernel, StallKernel: onKernel,
	CrashDevice: onActor, CrashKey: onActor, CrashHandle: onActor,
	FailPass: onPass, FailCheckpoint: onCheckpoint,
}

func (a Action) isOneOf(actions ...Action) bool { return slices.Contains(actions, a) }

func (a Action) lasts() bool { return a.isOneOf(Cut, Crash, Freeze, Slow, ExhaustMemory) }

// waitsFor returns the class of the fault points that set the fault off.
func (f *Fault) waitsFor() class {
	switch own := classes[f.Do]; {
	case own != onActor && own != onCluster:
		return own
	case f.Op != "" || f.Node != "":
		return onKernel
	case f.Key != "" || f.Message != "":
		return onMessage
	}
	return onTime
}

// maxFirings returns how often the fault may fire.
func (f *Fault) maxFirings() int {
	if f.Count == 0 && f.Probability > 0 {
		return math.MaxInt
	}
	return max(f.Count, 1)
}

const client = "client"

// shortName returns a task's name as faults spell it, from that or any spelling of TensorFlow's.
func shortName(task string) string {
	name, err := device.Parse(task)
	_, index, hasIndex := strings.Cut(name.Task().String(), "/task:")
	switch {
	case err != nil || !hasIndex:
		return task
	case name.Job() == "troupe_client" && index == strconv.Itoa(controllerIndex):
		return controller
	case name.Job() == "troupe_client":
		return client
	}
	return name.Job() + ":" + index
}

func taskName(job string, index int) string { return job + ":" + strconv.Itoa(index) }

// check spells the fault's tasks in short, and returns its first mistake.
func (f *Fault) check(tasks []string) error {
	if classes[f.Do] == 0 {
		var actions []string
		for action := range classes {
			actions = append(actions, string(action))
		}
		return errs.Invalid(`"do" can't be %q; the choices are %s`, f.Do, strings.Join(slices.Sorted(slices.Values(actions)), ", "))
	}
	for _, task := range []*string{&f.Task, &f.Peer, &f.From, &f.To} {
		if *task = shortName(*task); *task != "" && *task != client && !slices.Contains(tasks, *task) {
			return errs.Invalid("there is no task %q; the choices are %s", *task, wording.Choices(append([]string{client}, tasks...)))
		}
	}
	if kinds := messageKinds(); f.Message != "" && !slices.ContainsFunc(kinds, func(kind string) bool { return matchesPattern(f.Message, kind) }) {
		return errs.Invalid("there is no message %q; the choices are %s", f.Message, strings.Join(kinds, ", "))
	}
	return cmp.Or(f.checkTarget(), f.checkAmounts())
}

func (f *Fault) checkTarget() error {
	trigger, hasLink := f.waitsFor(), f.Peer+f.From+f.To != ""
	switch {
	case f.Op+f.Node != "" && trigger != onKernel, f.Key+f.Message != "" && trigger != onMessage:
		return errs.Invalid(`%s can't wait for that: "op" and "node" match kernels, and "key" and "message" match messages`, f.Do)
	case f.Iteration != nil && trigger != onKernel && trigger != onMessage:
		return errs.Invalid(`"iteration" needs a kernel or a message to match`)
	case f.Device != "" && trigger != onKernel && f.Do != CrashDevice:
		return errs.Invalid(`"device" needs a kernel to match, or crash-device`)
	case hasLink && trigger != onMessage && !f.Do.isOneOf(Cut, Heal):
		return errs.Invalid(`%s acts on no link, so give it a "task" instead of "peer", "from" or "to"`, f.Do)
	case f.Task == "" && !hasLink && (f.Do == Cut || trigger == onTime && !f.Do.isOneOf(Heal, Cancel)):
		return errs.Invalid(`%s needs a "task"`, f.Do)
	case f.Task == client && f.Do.isOneOf(Crash, Restart):
		return errs.Invalid("the client runs the experiment, and so can't %s", f.Do)
	}
	return nil
}

func (f *Fault) checkAmounts() error {
	needsBy, needsFor := f.Do.isOneOf(Delay, Reorder, Slow), f.Do == StallKernel || f.Do == Freeze && f.Task == client
	isNegative := func(n *int) bool { return n != nil && *n < 0 }
	switch {
	case min(f.At, f.By, f.For) < 0 || min(f.Skip, f.Count) < 0 || isNegative(f.Step) || isNegative(f.Iteration):
		return errs.Invalid("times, counts, steps and iterations can't be negative")
	case max(f.At, f.By, f.For) > maxFaultTime:
		return errs.Invalid("a time can be at most %v", maxFaultTime)
	case !(f.Probability >= 0 && f.Probability <= 1):
		return errs.Invalid(`"probability" must be from 0 to 1, but is %v`, f.Probability)
	case needsBy && f.By == 0:
		return errs.Invalid(`%s needs a time to hold things "by", such as 50ms`, f.Do)
	case needsFor && f.For == 0:
		return errs.Invalid(`%s needs a time to last "for", such as 3s`, f.Do)
	case !needsBy && f.By != 0:
		return errs.Invalid(`%s takes no "by"`, f.Do)
	case !needsFor && !f.Do.lasts() && f.For != 0:
		return errs.Invalid(`%s takes no "for"`, f.Do)
	}
	return nil
}

const maxFaultTime = 5 * time.Minute

func messageKinds() (kinds []string) {
	bodies := new(wire.Frame).ProtoReflect().Descriptor().Oneofs().ByName("body").Fields()
	for i := range bodies.Len() {
		kinds = append(kinds, string(bodies.Get(i).Name()))
	}
	return slices.Sorted(slices.Values(append(kinds, bareAnswer)))
}
