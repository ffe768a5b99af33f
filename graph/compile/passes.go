package compile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Phase is when a [Pass] runs.
type Phase int

// A pass of the first four phases runs once for each program, on the client, and
// sees the whole of it with its functions inlined.
const (
	BeforePlacement Phase = iota
	AfterPlacement
	AfterOptimization
	AfterPartitioning
	// EachFunction is for function passes, which run only for eager calls: first on
	// the whole function, before the other phases, and then on each of its
	// components, on the task that will run it and from that task's registry.
	EachFunction
)

// Pass is a rewrite or a check of a user's own.
type Pass struct {
	Name     string
	Phase    Phase
	Priority int // within a phase, the lowest runs first
	Run      func(context.Context, *State) error
}

// State is what a pass works on. It may change the graph, its Library and ControlOutputs.
type State struct {
	Config Config
	// Devices are the cluster's for a whole function, and the task's for a component.
	// They are set only for function passes.
	Devices []device.Name
	// Graph has an _Arg node for each feed and a _Retval node for each fetch. After
	// placement, every node must have the name of a device that another node has.
	Graph *graph.Graph
	// ControlOutputs are the nodes that run whether or not a result needs them. The rest are pruned.
	ControlOutputs []*graph.Node
	// Parts takes the place of Graph and ControlOutputs after partitioning.
	Parts []Part
}

// Passes is a registry of passes. It is safe for concurrent use, and the zero value is empty.
type Passes struct {
	mu     sync.Mutex
	passes []Pass
}

// Add registers a pass, for the programs that are compiled from now on.
func (p *Passes) Add(pass Pass) error {
	if pass.Name == "" || pass.Run == nil || pass.Phase < BeforePlacement || pass.Phase > EachFunction {
		return errs.Invalid("pass %q needs a Name, a Run function and one of the phases", pass.Name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.ContainsFunc(p.passes, func(other Pass) bool { return other.Name == pass.Name }) {
		return errs.New(codes.AlreadyExists, "pass %q is already registered", pass.Name)
	}
	p.passes = append(p.passes, pass)
	slices.SortStableFunc(p.passes, func(a, b Pass) int { return cmp.Compare(a.Priority, b.Priority) })
	return nil
}

// Remove removes the pass of this name, and reports whether there was one.
func (p *Passes) Remove(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := len(p.passes)
	p.passes = slices.DeleteFunc(p.passes, func(pass Pass) bool { return pass.Name == name })
	return len(p.passes) < before
}

func (p *Passes) of(phase Phase) []Pass {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.passes), func(pass Pass) bool { return pass.Phase != phase })
}

// RunOnComponent runs the function passes on one partition of a function, and returns what is to run.
func (p *Passes) RunOnComponent(ctx context.Context, g *graph.Graph, devices []device.Name) (*graph.Graph, error) {
	passes := p.of(EachFunction)
	if len(passes) == 0 {
		return g, nil
	}
	// A control loop has no sink, and an argument may be unused, so all is kept but what a pass gives up.
	state := &State{Devices: devices, Graph: g, ControlOutputs: withoutResults(g.Nodes())}
	_, err := state.run(ctx, passes)
	return state.Graph, err
}

func withoutResults(nodes []*graph.Node) []*graph.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *graph.Node) bool { return n.Op == "_Retval" })
}

// run returns the roots of the graph that the passes leave.
func (s *State) run(ctx context.Context, passes []Pass) (roots []*graph.Node, err error) {
	for _, pass := range passes {
		if roots, err = s.runOne(ctx, pass); err != nil {
			return nil, fmt.Errorf("pass %q: %w", pass.Name, errs.From(err))
		}
	}
	return roots, nil
}

func (s *State) runOne(ctx context.Context, pass Pass) (roots []*graph.Node, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = errs.New(codes.Internal, "the pass panicked: %v", value)
		}
	}()
	if pass.Phase == AfterPartitioning {
		return nil, pass.Run(ctx, s)
	}
	wanted := len(s.Graph.NodesOf("_Retval"))
	if err := pass.Run(ctx, s); err != nil {
		return nil, err
	}
	if err := s.Graph.Validate(); err != nil {
		return nil, err
	}
	if roots = s.Graph.NodesOf("_Retval"); len(roots) != wanted {
		return nil, errs.Invalid("the pass left %d _Retval nodes, but there must be %d", len(roots), wanted)
	}
	for _, n := range s.ControlOutputs {
		if s.Graph.Node(n.Name) != n {
			return nil, errs.Invalid("control output %q is not in the graph", n.Name)
		}
	}
	roots = append(roots, s.ControlOutputs...)
	s.Graph.Prune(roots)
	return roots, nil
}

func (phase Phase) row() pass {
	names := [...]string{"before placement", "after placement", "after optimization", "after partitioning"}
	return pass{"passes " + names[phase], func(u *unit) error { return u.runPhase(phase, nil) }}
}

func (u *unit) runFunctionPasses() error {
	if u.program.Function == "" || len(u.options.Passes.of(EachFunction)) == 0 {
		return nil
	}
	names, err := u.deviceNames()
	if err != nil {
		return err
	}
	return u.runPhase(EachFunction, names)
}

func (u *unit) runPhase(phase Phase, devices []device.Name) (err error) {
	passes := u.options.Passes.of(phase)
	if len(passes) == 0 {
		return nil
	}
	state := &State{Config: u.options.Config, Devices: devices}
	if phase == AfterPartitioning {
		state.Parts = u.program.Parts
		_, err = state.run(u.ctx, passes)
		u.program.Parts = state.Parts
		return err
	}
	state.Graph, state.ControlOutputs = u.graph, graph.Distinct(withoutResults(u.roots))
	if u.roots, err = state.run(u.ctx, passes); err != nil {
		return err
	}
	u.graph, u.properties = state.Graph, nil
	for _, n := range u.graph.Nodes() {
		if _, known := u.devices[n.Device]; u.devices != nil && !known {
			return n.Errorf("a pass put the node on %q, which is not one of the program's devices", n.Device)
		}
	}
	return nil
}
