package step

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/recording"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
	"github.com/tensortroupe/troupe/messages/wire"
)

// layout is a program as its leader sees it: which task has which parts.
type layout struct {
	Options
	local    *taskParts // never nil, but may have no parts
	remote   []*taskParts
	fetches  int
	function string
}

// taskParts is one task's part of a program. Its feeds, and its fetches, are those of its parts in order.
type taskParts struct {
	task           device.Name
	parts          []compile.Part
	feeds, fetches []int // their places in the request
	sendsTo        []device.Name
	runTimes       bySize[parallel.Estimate] // from the first thread here to the end of the step
}

func newLayout(own device.Name, program *compile.Program, options Options) *layout {
	l := &layout{Options: options, local: &taskParts{task: own}, fetches: len(program.Request.Fetches), function: program.Function}
	for _, part := range program.Parts {
		t := l.local
		if task := part.Device.Task(); task != own && !options.Exchanges {
			i := slices.IndexFunc(l.remote, func(t *taskParts) bool { return t.task == task })
			if i < 0 {
				i, l.remote = len(l.remote), append(l.remote, &taskParts{task: task})
			}
			t = l.remote[i]
		}
		t.add(part)
	}
	return l
}

func (t *taskParts) add(part compile.Part) {
	t.parts, t.feeds, t.fetches = append(t.parts, part), append(t.feeds, part.Feeds...), append(t.fetches, part.Fetches...)
	for _, n := range part.Graph.GetNode() {
		if n.GetOp() == "_Send" {
			if to := taskenv.TaskOf(op.Attrs(n.GetAttr()).Str("recv_device")); to != t.task && !slices.Contains(t.sendsTo, to) {
				t.sendsTo = append(t.sendsTo, to)
			}
		}
	}
}

// CheckRoutes refuses a program that would wait for ever. Only a graph's own _Recv nodes can make one.
func CheckRoutes(parts []compile.Part) error {
	sent := map[string]bool{}
	for _, kind := range []string{"_Send", "_Recv"} {
		for _, part := range parts {
			for _, n := range part.Graph.GetNode() {
				if n.GetOp() != kind {
					continue
				}
				key := op.Attrs(n.GetAttr()).Str("tensor_name")
				if kind == "_Recv" && !sent[key] {
					return errs.AtNode(errs.Invalid("no _Send node of this step sends %q, which this node waits for", key), n.GetName(), kind)
				}
				sent[key] = kind == "_Send"
			}
		}
	}
	return nil
}

// EncodeParts returns the body and the tensors of a Define frame.
func EncodeParts(parts []compile.Part, function string) (*wire.Define, []*tensor.Tensor, error) {
	define, graphs := &wire.Define{Function: function}, make([]*tensor.Tensor, len(parts))
	for i, part := range parts {
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(part.Graph)
		if err != nil {
			return nil, nil, err
		}
		define.Devices, graphs[i] = append(define.Devices, part.Device.String()), tensor.Of(data)
	}
	return define, graphs, nil
}

func decodeParts(define *wire.Define, graphs []*tensor.Tensor) ([]compile.Part, error) {
	if len(graphs) != len(define.GetDevices()) || len(graphs) == 0 {
		return nil, errs.Invalid("a program has %d graphs for %d devices", len(graphs), len(define.GetDevices()))
	}
	parts := make([]compile.Part, len(graphs))
	for i, name := range define.GetDevices() {
		var err error
		if parts[i].Device, err = device.Parse(name); err != nil {
			return nil, err
		}
		parts[i].Graph = new(tfpb.GraphDef)
		if err := proto.Unmarshal(graphs[i].Bytes(), parts[i].Graph); err != nil {
			return nil, errs.Invalid("the partition for %s is damaged: %w", name, err)
		}
	}
	return parts, nil
}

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
