package actors

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
)

// The limits of a status.
const (
	maxVisited = 1 << 17
	maxInTree  = 2048
	maxOfAKind = 32  // among one actor's children in the tree, and of one step's waits
	maxListed  = 128 // of the steps, the peers and the handles
)

// Status says what the task is doing, but for its memory. It asks one actor at a
// time, so it holds up none of them for long. Those that stop meanwhile are left out.
func (t *Task) Status(ctx context.Context) (*status.Task, error) {
	env := &t.env
	s := &statusWalk{env: env, Task: status.Task{
		Name: env.Name.String(), Started: env.Started, Time: env.Scheduler.Now(), Draining: env.IsDraining.Load(),
		Devices: slices.Clone(env.Hello.GetDevices()), Peers: []status.Peer{}, Steps: []status.Step{}, Handles: []status.Handle{},
	}}
	root, err := s.visit(ctx, env.Task.PID, true, nil)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, errs.From(ctx.Err())
	case err != nil || root == nil:
		return nil, taskenv.Closing(env.Hello)
	}
	alive := t.Stats()
	s.Tree, s.Counts.StepsBegun = *root, env.StepsBegun.Load()
	s.Counts.Actors, s.Counts.Keys, s.Counts.Handles = alive.Actors, alive.Keys, alive.Handles

	s.Failures, s.Counts.Failures = env.Journal.Failures()
	return &s.Task, nil
}

type statusWalk struct {
	status.Task
	env             *taskenv.Env
	visited, inTree int
}

// visit returns nil for an actor that has stopped. The keys below it add their waits to step, if that is not nil.
func (s *statusWalk) visit(ctx context.Context, pid *actor.PID, inTree bool, step *status.Step) (*status.Actor, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	request := new(shell.StatusRequest)
	s.env.Send(pid, request)
	seen, err := request.Await(ctx, s.env.Scheduler, s.env.Task.Gone) // A task that has gone returns no dead letters.
	if seen == nil {
		return nil, err
	}
	clip(seen)
	if s.visited++; inTree {
		s.inTree++
	}
	switch {
	case seen.Peer != nil:
		s.Peers, s.Counts.Peers = appendUpTo(maxListed, s.Peers, *seen.Peer), s.Counts.Peers+1
	case seen.Handle != nil:
		s.Handles = appendUpTo(maxListed, s.Handles, *seen.Handle)
	case seen.Wait != nil && step != nil:
		step.WaitingFor = appendUpTo(maxOfAKind, step.WaitingFor, *seen.Wait)
	case seen.Step != nil:
		if s.Counts.Steps++; len(s.Steps) < maxListed {
			step = seen.Step
			defer func() { s.Steps = append(s.Steps, *step) }()
		}
	}
	return &seen.Actor, s.visitChildren(ctx, seen, inTree, step)
}

func (s *statusWalk) visitChildren(ctx context.Context, parent *shell.Status, inTree bool, step *status.Step) error {
	shown := map[string]int{}
	for _, pid := range parent.ChildPIDs {
		kind := kindOf(pid)
		hasRoom := inTree && shown[kind] < maxOfAKind && s.inTree < maxInTree
		if !hasRoom {
			parent.Omitted++
		}
		if s.visited >= maxVisited || !hasRoom && !s.needs(kind, step) {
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
func (s *statusWalk) needs(kind string, step *status.Step) bool {
	switch kind {
	case "peer", "context", "program", "step":
		return true
	case "partition", "key":
		return step != nil
	}
	return kind == "handle" && len(s.Handles) < maxListed
}

// kindOf reads the prefix that an actor was spawned with.
func kindOf(pid *actor.PID) string {
	kind, _, _ := strings.Cut(path.Base(pid.Id), "$")
	return kind
}

func appendUpTo[T any](limit int, list []T, item T) []T {
	if len(list) >= limit {
		return list
	}
	return append(list, item)
}

// clip shortens the names in an actor's status, which other tasks and graphs have chosen.
func clip(s *shell.Status) {
	switch taskenv.Clip(&s.Name); {
	case s.Peer != nil:
		taskenv.Clip(&s.Peer.Task, &s.Peer.Address)
	case s.Handle != nil:
		taskenv.Clip(&s.Handle.Type)
	case s.Wait != nil:
		taskenv.Clip(&s.Wait.Key, &s.Wait.From, &s.Wait.To)
	case s.Step != nil:
		taskenv.Clip(&s.Step.Coordinator)
		s.Step.Devices = s.Step.Devices[:min(len(s.Step.Devices), maxOfAKind)]
	}
}
