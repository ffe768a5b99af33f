package actors

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
	"github.com/tensortroupe/troupe/messages/wire"
)

// share is one task's part of a program. Its feeds, and its fetches, are those of its parts in order.
type share struct {
	task           device.Name
	parts          []compile.Part
	feeds, fetches []int // their places in the request
	sendsTo        []device.Name
	runTimes       runTimes
}

func sharesOf(program *compile.Program) []*share {
	var shares []*share
	for _, part := range program.Parts {
		i := slices.IndexFunc(shares, func(s *share) bool { return s.task == part.Device.Task() })
		if i < 0 {
			i, shares = len(shares), append(shares, &share{task: part.Device.Task()})
		}
		s := shares[i]
		s.parts, s.feeds, s.fetches = append(s.parts, part), append(s.feeds, part.Feeds...), append(s.fetches, part.Fetches...)
		for _, n := range part.Graph.GetNode() {
			if n.GetOp() == "_Send" {
				if to := taskOf(string(n.GetAttr()["recv_device"].GetS())); to != s.task && !slices.Contains(s.sendsTo, to) {
					s.sendsTo = append(s.sendsTo, to)
				}
			}
		}
	}
	return shares
}

// checkRoutes refuses a program that would wait for ever. Only a graph's own _Recv nodes can make one.
func checkRoutes(parts []compile.Part) error {
	sent := map[string]bool{}
	for _, kind := range []string{"_Send", "_Recv"} {
		for _, part := range parts {
			for _, n := range part.Graph.GetNode() {
				if n.GetOp() != kind {
					continue
				}
				key := op.Attrs(n.GetAttr()).Str("tensor_name")
				if kind == "_Recv" && !sent[key] {
					return errs.AtNode(errs.Invalid("it waits for %q, which no _Send node of this step sends", key), n.GetName(), kind)
				}
				sent[key] = kind == "_Send"
			}
		}
	}
	return nil
}

// taskOf returns the zero Name, which is no task's, for a bad name.
func taskOf(deviceName string) device.Name {
	name, _ := device.Parse(deviceName)
	return name.Task()
}

// encodeParts returns the body and the tensors of a Define frame.
func encodeParts(parts []compile.Part, function string) (*wire.Define, []*tensor.Tensor, error) {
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
	if len(graphs) != len(define.GetDevices()) {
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
func (t *Task) prepare(ctx context.Context, parts []compile.Part, function string, r *recorder) ([]plan, error) {
	plans := make([]plan, len(parts))
	for i, part := range parts {
		plans[i].device = part.Device.String()
		g, err := graph.Import(part.Graph, t.ops)
		if err == nil && function != "" {
			g, err = t.passes.RunOnComponent(ctx, g, t.devices)
		}
		if err == nil {
			plans[i].Plan, err = t.plan(g, plans[i].device, r)
		}
		if err != nil {
			cause := t.at(err)
			cause.Device = plans[i].device
			return nil, cause
		}
	}
	return plans, nil
}

// plan makes sure that there is room for a partition's constants, which can be far larger than its GraphDef.
func (t *Task) plan(g *graph.Graph, device string, r *recorder) (*executor.Plan, error) {
	for _, n := range g.Nodes() {
		n.Constants = &t.constants
		if n.Def != nil && t.probe != nil {
			n.Def = t.probe.Op(&n.Node)
		}
		if n.Def != nil && r != nil {
			n.Def = r.timed(&n.Node, device)
		}
	}
	if t.pool.Limit == nil {
		return executor.Prepare(g)
	}
	bytes := 0
	for _, n := range g.Nodes() {
		bytes += tensor.DeclaredBytes(n.Attrs["value"].GetTensor())
	}
	if refused := t.pool.Limit(bytes, func() {}); refused != nil {
		return nil, refused
	}
	return executor.Prepare(g)
}
