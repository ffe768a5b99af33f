package chaos

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Allow makes a node that is about to start accept faults from [Lab.RunOn]. Whoever can connect
// to it can then make it fail. Give the configuration its Job and Task first.
func Allow(config *cluster.Config) error {
	a := &agent{newInjector(sched.System{}).newHost(taskName(config.Job, config.Task), sched.System{})}
	config.Faults = a
	if config.Passes == nil {
		config.Passes = new(compile.Passes)
	}
	return a.addPass(config.Passes)
}

// agent injects an experiment's faults in a real node.
type agent struct{ *host }

// Install implements [cluster.Faults].
func (a *agent) Install(task *actors.Config) {
	a.host.Install(task)
	task.Answerers[cluster.FaultsTopic] = a.answer
}

// agentRequest is a query to an agent. With no State, its answer waits for a firing.
type agentRequest struct {
	State           *runState
	Firings, Events int // how many the experiment has had
}

// agentReply is the answer to a request.
type agentReply struct {
	Firings     []firing
	Events      []Event
	ActorCounts map[string]int
}

func (a *agent) answer(ctx context.Context, query []byte) ([]byte, error) {
	var o agentRequest
	if err := json.Unmarshal(query, &o); err != nil || !o.isValid() {
		return nil, errs.Invalid("an experiment sent a malformed request")
	}
	if o.State != nil {
		a.follow(*o.State)
	} else if err := a.awaitFiring(ctx, o.Firings); err != nil {
		return nil, err
	}
	in := a.in
	in.mu.Lock()
	d := agentReply{Firings: in.firings[min(o.Firings, len(in.firings)):], Events: in.trace[min(o.Events, len(in.trace)):]}
	in.mu.Unlock()
	d.ActorCounts = a.count()
	return json.Marshal(d)
}

func (o *agentRequest) isValid() bool {
	b := o.State
	return min(o.Firings, o.Events) >= 0 && (b == nil || len(b.FireCounts) == len(b.Faults) &&
		!slices.ContainsFunc(b.Conditions, func(c firing) bool { return c.Fault < 0 || c.Fault >= len(b.Faults) }))
}

// follow takes on the experiment's state.
func (a *agent) follow(b runState) {
	in := a.in
	in.mu.Lock()
	if !in.Start.Equal(b.Start) || len(in.Faults) != len(b.Faults) {
		in.reset(runState{FireCounts: b.FireCounts})
	}
	for i, spent := range in.FireCounts {
		b.FireCounts[i] = max(b.FireCounts[i], spent)
	}
	isFirst, isNewStep := in.Steps == 0, in.Steps != b.Steps
	if in.runState = b; isNewStep {
		clear(in.iterations)
	}
	in.mu.Unlock()
	if isNewStep {
		in.setTimers(isFirst)
	}
	if b.IsStopped {
		a.cancelPendingCrashes()
	}
	in.wakeWaiters()
}

// awaitFiring also ends when the faults stop, so that no query outlives its run.
func (a *agent) awaitFiring(ctx context.Context, known int) error {
	for {
		in, changed := a.in, make(chan struct{})
		in.mu.Lock()
		isReady := len(in.firings) > known || in.IsStopped
		if !isReady {
			in.waiters = append(in.waiters, func() { close(changed) })
		}
		in.mu.Unlock()
		if isReady {
			return nil
		}
		if _, err := in.clock.Wait(ctx, changed, nil); err != nil {
			return err
		}
	}
}
