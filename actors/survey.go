package actors

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
)

// The limits of a survey.
const (
	mostVisited = 1 << 17
	mostInTree  = 2048
	mostOfAKind = 32  // among one actor's children in the tree, and of one step's waits
	mostListed  = 128 // of the steps, the peers and the handles
)

// look asks an actor what it is doing. The shell answers it.
type look struct {
	task *Task
	seen promise[*sight] // nil if the actor has stopped
}

// Undelivered implements [mailbox.Returnable].
func (l *look) Undelivered() { l.seen.settle(nil, nil) }

// sight is what an actor shows of itself. Some kinds fill in one of the pointers.
type sight struct {
	status.Actor
	children []*actor.PID

	peer   *status.Peer
	step   *status.Step
	wait   *status.Wait
	handle *status.Handle
}

// visible is a behaviour that has more to show than its label.
type visible interface{ show(*sight) }

func (s *shell) show(ctx actor.Context, l *look) {
	defer l.Undelivered() // in case of a panic
	seen := &sight{Actor: status.Actor{Kind: s.kind}, children: slices.Clone(ctx.Children())}
	if b, ok := s.behaviour.(named); ok {
		seen.Name = b.label()
	}
	if b, ok := s.behaviour.(visible); ok {
		b.show(seen)
	}
	seen.Name = clip(seen.Name)
	l.seen.settle(seen, nil)
}

// Status says what the task is doing, but for its memory. It asks one actor at a
// time, so it holds up none of them for long. Those that stop meanwhile are left out.
func (t *Task) Status(ctx context.Context) (*status.Task, error) {
	s := &survey{task: t, Task: status.Task{
		Name: t.name.String(), Started: t.started, Time: t.scheduler.Now(), Draining: t.drainage.begun.Load(),
		Devices: slices.Clone(t.hello.GetDevices()), Peers: []status.Peer{}, Steps: []status.Step{}, Handles: []status.Handle{},
	}}
	root, err := s.visit(ctx, t.pid, true, nil)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, errs.From(ctx.Err())
	case err != nil || root == nil:
		return nil, t.closing()
	}
	alive := t.Stats()
	s.Tree, s.Counts.StepsBegun = *root, t.stepsBegun.Load()
	s.Counts.Actors, s.Counts.Keys, s.Counts.Handles = alive.Actors, alive.Keys, alive.Handles

	t.journal.mu.Lock()
	defer t.journal.mu.Unlock()
	s.Failures, s.Counts.Failures = append([]status.Failure{}, t.journal.recent...), map[string]uint64{}
	maps.Copy(s.Counts.Failures, t.journal.totals)
	return &s.Task, nil
}

type survey struct {
	status.Task
	task            *Task
	visited, inTree int
}

// visit returns nil for an actor that has stopped. The keys below it add their waits to step, if that is not nil.
func (s *survey) visit(ctx context.Context, pid *actor.PID, inTree bool, step *status.Step) (*status.Actor, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := &look{task: s.task}
	s.task.root.Send(pid, l)
	seen, err := await(ctx, s.task, &l.seen, s.task.gone) // A task that has gone returns no dead letters.
	if seen == nil {
		return nil, err
	}
	if s.visited++; inTree {
		s.inTree++
	}
	switch {
	case seen.peer != nil:
		s.Peers, s.Counts.Peers = appendUpTo(mostListed, s.Peers, *seen.peer), s.Counts.Peers+1
	case seen.handle != nil:
		s.Handles = appendUpTo(mostListed, s.Handles, *seen.handle)
	case seen.wait != nil && step != nil:
		step.WaitingFor = appendUpTo(mostOfAKind, step.WaitingFor, *seen.wait)
	case seen.step != nil:
		if s.Counts.Steps++; len(s.Steps) < mostListed {
			step = seen.step
			defer func() { s.Steps = append(s.Steps, *step) }()
		}
	}
	return &seen.Actor, s.visitChildren(ctx, seen, inTree, step)
}

func (s *survey) visitChildren(ctx context.Context, parent *sight, inTree bool, step *status.Step) error {
	shown := map[string]int{}
	for _, pid := range parent.children {
		kind := kindOf(pid)
		hasRoom := inTree && shown[kind] < mostOfAKind && s.inTree < mostInTree
		if !hasRoom {
			parent.Omitted++
		}
		if s.visited >= mostVisited || !hasRoom && !s.needs(kind, step) {
			continue
		}
		child, err := s.visit(ctx, pid, hasRoom, step)
		if err != nil {
			return err
		}
		if child != nil && hasRoom {
			parent.Children, shown[kind] = append(parent.Children, *child), shown[kind]+1
		}
	}
	return nil
}

// needs reports whether the lists need an actor for which the tree has no room.
func (s *survey) needs(kind string, step *status.Step) bool {
	switch kind {
	case "peer", "context", "program", "step":
		return true
	case "partition", "key":
		return step != nil
	}
	return kind == "handle" && len(s.Handles) < mostListed
}

// kindOf reads the prefix that an actor was spawned with.
func kindOf(pid *actor.PID) string {
	kind, _, _ := strings.Cut(path.Base(pid.Id), "$")
	return kind
}

func appendUpTo[T any](most int, list []T, item T) []T {
	if len(list) >= most {
		return list
	}
	return append(list, item)
}

// The most bytes that a status has of a name, and of a message.
const (
	longestName    = 256
	longestMessage = 2048
)

func clip(name string) string { return clipTo(longestName, name) }

func clipTo(most int, text string) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
