package troupe

import (
	"context"

	"github.com/tensortroupe/troupe/actors/profile"
	"github.com/tensortroupe/troupe/messages/status"
)

// Status says what the runtime's own task is doing.
func (rt *Runtime) Status(ctx context.Context) (*status.Task, error) { return rt.home.Status(ctx) }

// ClusterStatus says what each task that runs models is doing, or why it didn't answer.
// It waits for each until ctx ends, or its link times out.
func (rt *Runtime) ClusterStatus(ctx context.Context) status.Cluster {
	rt.mu.Lock()
	members := rt.members
	rt.mu.Unlock()
	return rt.home.ClusterStatus(ctx, members...)
}

// Profile calls run, and returns the kernels and transfers of the steps that the model ran meanwhile,
// on every task. Steps are compiled afresh for it and after it, so that at other times they pay nothing.
//
// If some task gives no record before ctx ends, it returns both an error and what the others gave.
// A model takes one profile at a time: a second fails at once, without calling run.
func (m *Model) Profile(ctx context.Context, run func()) (*profile.Profile, error) {
	return m.impl.Profile(ctx, run)
}
