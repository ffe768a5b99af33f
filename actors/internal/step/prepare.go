package step

import (
	"context"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/recording"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// plan is a partition that is ready to run on this task.
type plan struct {
	*executor.Plan
	device string
}

// prepare makes kernels, which can take long, so no actor calls it.
func prepare(ctx context.Context, env *taskenv.Env, parts []compile.Part, function string, r *recording.Recorder) ([]plan, error) {
	plans := make([]plan, len(parts))
	for i, part := range parts {
		plans[i].device = part.Device.String()
		g, err := graph.Import(part.Graph, env.Ops)
		if err == nil && function != "" {
			g, err = env.Passes.RunOnComponent(ctx, g, env.Devices)
		}
		if err == nil {
			plans[i].Plan, err = prepareGraph(env, g, plans[i].device, r)
		}
		if err != nil {
			return nil, resources.OnDevice(plans[i].device, env.At(err))
		}
	}
	return plans, nil
}

// prepareGraph first makes sure that there is room for the constants, which can be far larger than their GraphDef.
func prepareGraph(env *taskenv.Env, g *graph.Graph, device string, r *recording.Recorder) (*executor.Plan, error) {
	bytes := 0
	for _, n := range g.Nodes() {
		bytes, n.Constants = bytes+tensor.DeclaredBytes(n.Attrs["value"].GetTensor()), &env.Constants
		if n.Def != nil && env.WrapOp != nil {
			n.Def = env.WrapOp(&n.Node)
		}
		if n.Def != nil && r != nil {
			n.Def = r.Timed(&n.Node, device)
		}
	}
	if env.Pool.Limit != nil {
		if err := env.Pool.Limit(bytes, func() {}); err != nil {
			return nil, err
		}
	}
	return executor.Prepare(g)
}
