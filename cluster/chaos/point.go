package chaos

import (
	"strings"
	"time"

	"github.com/tensortroupe/troupe/messages/wire"
)

// faultPoint is something that happens on a task, which a fault may match.
type faultPoint struct {
	class            class
	task, from       string // a message's receiver and sender
	device, op, node string
	key, message     string
	iteration        int
	step             int           // -1 before the first
	since            time.Duration // the start of that step, or else of the run

	fusedNodes, fusedOps []string
}

// bareAnswer is the kind of a message that has no body.
const bareAnswer = "answer"

func arrivalOf(frame *wire.Frame, from, to string) faultPoint {
	o := faultPoint{class: onMessage, task: to, from: from, message: bareAnswer}
	reflected := frame.ProtoReflect()
	if body := reflected.WhichOneof(reflected.Descriptor().Oneofs().Get(0)); body != nil {
		o.message = string(body.Name())
	}
	o.key, o.iteration = frame.GetValue().GetKey()+frame.GetBorrow().GetKey(), int(frame.GetValue().GetIteration())
	return o
}

func (o faultPoint) isHeartbeat() bool { return o.message == "heartbeat" }

// matches leaves time and counts aside.
func (f *Fault) matches(o faultPoint) bool {
	switch {
	case f.waitsFor() != o.class, f.Step != nil && *f.Step != o.step, f.Iteration != nil && *f.Iteration != o.iteration:
		return false
	case f.Task == "" && o.task == client && f.Do.isOneOf(Crash, Restart, Freeze):
		return false
	case o.class != onMessage:
		return f.couldMatch(o)
	}
	return f.isOnLink(o.from, o.task) && matchesPattern(f.Key, o.key) && (f.Key == "" || o.key != "") &&
		matchesPattern(f.Message, o.message) && (!o.isHeartbeat() || f.Message == o.message)
}

// couldMatch leaves aside all that differs between one run of a node and the next.
func (f *Fault) couldMatch(o faultPoint) bool {
	return matchesName(f.Task, o.task) && (o.class != onKernel || f.isOnDevice(o.device)) && f.isAtNode(o)
}

// isAtNode takes a fused node for any of those in it, so that a scenario doesn't depend on what the optimizer can fuse.
func (f *Fault) isAtNode(o faultPoint) bool {
	for i, name := range o.fusedNodes {
		if matchesPattern(f.Op, o.fusedOps[i]) && matchesPattern(f.Node, name) {
			return true
		}
	}
	return matchesPattern(f.Op, o.op) && matchesPattern(f.Node, o.node)
}

func (f *Fault) isOnDevice(device string) bool {
	return matchesPattern(f.Device, device) || matchesPattern("*:"+f.Device, device)
}

func (f *Fault) isOnLink(from, to string) bool {
	return matchesName(f.From, from) && matchesName(f.To, to) && (matchesName(f.Task, from) && matchesName(f.Peer, to) || matchesName(f.Task, to) && matchesName(f.Peer, from))
}

func matchesName(wanted, task string) bool { return wanted == "" || wanted == task }

// matchesPattern reports whether a name fits a pattern, if there is one. Path patterns won't do: names have slashes and brackets.
func matchesPattern(pattern, name string) bool {
	head, tail, isWild := strings.Cut(pattern, "*")
	if !isWild {
		return matchesName(pattern, name)
	}
	rest, ok := strings.CutPrefix(name, head)
	for parts := strings.Split(tail, "*"); ok; parts = parts[1:] {
		if len(parts) == 1 {
			return strings.HasSuffix(rest, parts[0])
		}
		_, rest, ok = strings.Cut(rest, parts[0])
	}
	return false
}
