// Package compile turns a graph, and what is asked of it, into a program: one
// partition for each device, with functions inlined and transfers made explicit.
package compile

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Request is what a step asks of a graph.
type Request struct {
	Feeds   []string // tensors whose values are given
	Fetches []string // tensors to return
	Targets []string // nodes to run for their effects
}

// Program serves one request.
type Program struct {
	Request Request
	Feeds   []tensor.Spec // what each feed must be
	// Function is the function's name, if the program is a call of one.
	Function string
	Parts    []Part      // in order of device name
	Trace    []PassTrace // in order, if [Config.Trace] is set
}

// Part is what one device does for a program.
type Part struct {
	Device  device.Name
	Graph   *tfpb.GraphDef
	Feeds   []int // for the index of each _Arg node, its place among the request's feeds
	Fetches []int // likewise for _Retval nodes
}

// Options say where and how a graph is to run.
type Options struct {
	Config
	Cluster Cluster
	Passes  *Passes           // may be nil
	Plugins *optimize.Plugins // may be nil
}

// Config is the settings that passes can see.
type Config struct {
	Placement Placement
	// Soft lets a node run elsewhere when the device that it requests doesn't exist.
	Soft bool
	// FilesInPlace places the ops that read and write checkpoints like any other, and not on the client.
	FilesInPlace bool
	// Optimizers turns built-in optimizers off. They all run by default.
	Optimizers optimize.Switches
	// Keep names nodes that optimizers must preserve, in the programs that have them.
	Keep []string
	// Check validates the graph after each pass, so that a fault is blamed on the pass that made it.
	Check bool
	// Trace fills [Program.Trace].
	Trace bool
}

// Compiler compiles requests of one graph. It places a node on the same device
// for all of them, so that they share its state. It is safe for concurrent use.
type Compiler struct {
	source     *graph.Graph
	options    Options
	ties       func() map[string]tie
	assignment assignment
}

// New returns a compiler. The graph must not change afterwards.
func New(g *graph.Graph, options Options) *Compiler {
	return &Compiler{source: g, options: options, ties: sync.OnceValue(func() map[string]tie { return tiesOf(g) })}
}

// unit is a request on its way through the passes.
type unit struct {
	*Compiler
	ctx        context.Context
	request    Request
	graph      *graph.Graph
	roots      []*graph.Node // the nodes that must run
	targets    []string      // the nodes that stand for the request's
	packed     []packedArg
	devices    map[string]Device
	program    Program
	properties *infer.Properties // nil once a user's pass may have made them untrue
	checked    bool              // set once the graph is known to be one that could run
}

type pass struct {
	name string
	run  func(*unit) error
}

// The passes, in order. Those that don't depend on a cluster come first.
var (
	frontPasses = []pass{
		{"feed and fetch", (*unit).feedAndFetch},
		{"prune", (*unit).prune},
		{"inline and lower", (*unit).expand},
		{"prune", (*unit).prune}, // A function may compute results that its caller doesn't use.
	}
	placingPasses = []pass{
		{"unpack", (*unit).unpack},
		{"function passes", (*unit).runFunctionPasses},
		BeforePlacement.row(),
		{"check", (*unit).check},
		{"check shapes", (*unit).checkShapes},
		{"note switches", (*unit).noteSwitches}, // Optimizers merge them, in ways that depend on the placement.
		{"place", (*unit).placeByKernels},
		AfterPlacement.row(),
	}
	// The optimizers come here. Which of them run depends on the devices.
	finalPasses = []pass{
		AfterOptimization.row(),
		{"verify facts", (*unit).verifyFacts},
		{"partition", (*unit).partition},
		AfterPartitioning.row(),
	}
)

func (u *unit) run(passes []pass) error {
	for _, p := range passes {
		if err := u.ctx.Err(); err != nil {
			return err
		}
		if err := u.watch(p); err != nil {
			return err
		}
	}
	return nil
}

// Compile returns the program for a request.
func (c *Compiler) Compile(ctx context.Context, request Request) (*Program, error) {
	return (&unit{Compiler: c, ctx: ctx, request: request, graph: c.source.Clone()}).compile()
}

func (u *unit) compile() (*Program, error) {
	u.program.Request = u.request
	if err := u.run(slices.Concat(frontPasses, placingPasses)); err != nil {
		return nil, err
	}
	optimizers, err := u.optimizers()
	if err != nil {
		return nil, err
	}
	if err := u.run(append(optimizers, finalPasses...)); err != nil {
		return nil, err
	}
	return &u.program, nil
}

// Flatten returns the nodes that a request would run, with functions inlined.
// Unlike a program, it may have ops that are missing.
func Flatten(ctx context.Context, g *graph.Graph, request Request) (*graph.Graph, error) {
	u := &unit{Compiler: &Compiler{}, ctx: ctx, request: request, graph: g.Clone()}
	if err := u.run(frontPasses); err != nil {
		return nil, err
	}
	return u.graph, nil
}

// PassTrace is what one pass did.
type PassTrace struct {
	Name           string
	Duration       time.Duration
	Added, Removed map[string]int // how many more or fewer nodes of each op it left
}

// watch runs a pass, traced and checked if the settings say so.
func (u *unit) watch(p pass) error {
	var before map[string]int
	if u.options.Trace {
		before = countOps(u.graph)
	}
	start := time.Now()
	if err := p.run(u); err != nil {
		return err
	}
	if u.options.Trace {
		took, after := time.Since(start), countOps(u.graph)
		u.program.Trace = append(u.program.Trace, PassTrace{p.name, took, surplus(after, before), surplus(before, after)})
	}
	if u.options.Check {
		if err := u.validate(); err != nil {
			return fmt.Errorf("pass %q left an invalid graph: %w", p.name, err)
		}
	}
	return nil
}

func (u *unit) validate() error {
	err := u.graph.Validate()
	if err == nil && u.checked { // Until then, a fault in the frames is the model's own.
		_, err = u.graph.Scopes()
	}
	return err
}

func countOps(g *graph.Graph) map[string]int {
	counts := map[string]int{}
	for _, n := range g.Nodes() {
		counts[n.Op]++
	}
	return counts
}

func surplus(counts, over map[string]int) map[string]int {
	more := map[string]int{}
	for name, count := range counts {
		if count > over[name] {
			more[name] = count - over[name]
		}
	}
	return more
}
