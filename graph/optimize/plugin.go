package optimize

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Plugin is an optimizer of a user's own. It runs after the built-in ones, on each
// program that has a node on a device of its type. Programs may be compiled concurrently.
type Plugin struct {
	Name       string // by default, the device type
	DeviceType string // required
	// Optimize is required. It returns the item's graph, changed, or another. What no
	// preserved node needs is then pruned. The state is what Create returned.
	Optimize func(ctx context.Context, state any, item *Item) (*graph.Graph, error)
	// Create and Destroy, if they are set, are called before and after each call of Optimize.
	Create  func() (state any, err error)
	Destroy func(state any)
	// Switches apply to the programs that the plug-in runs on.
	Switches Switches
	// Timeout bounds the three calls together. The default is a minute.
	Timeout time.Duration
}

// Item is a graph to optimize, and the names of the nodes that its step needs.
type Item struct {
	// Graph has its functions inlined, and a full device name on each node. Its
	// Library finds the signature of any op or function.
	Graph   *graph.Graph
	Fetches []string // the nodes whose outputs are returned, in the order of the step's fetches
	Feeds   []string // the _Arg nodes that stand for the fed tensors
	InitOps []string // the step's targets
	Kept    []string // the nodes that have effects, and those that the user asked to keep
}

// Preserved returns the nodes that an optimizer must leave in the graph, with
// their meaning: the fetches, feeds, init ops and kept ops, sorted.
func (item *Item) Preserved() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(item.Fetches, item.Feeds, item.InitOps, item.Kept))))
}

// Run returns the graph that the plug-in makes of an item, if it is valid. An
// error names the plug-in. The item may then still be in use, and must be left alone.
func (p Plugin) Run(ctx context.Context, item *Item) (*graph.Graph, error) {
	timeout := cmp.Or(p.Timeout, time.Minute)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errs.New(codes.DeadlineExceeded, "it took longer than its limit of %v", timeout))
	defer cancel()
	var optimized *graph.Graph
	done := make(chan error, 1)
	go func() {
		err := errs.New(codes.Internal, "it ended its goroutine")
		defer func() {
			if value := recover(); value != nil {
				err = errs.New(codes.Internal, "it panicked: %v", value)
			}
			done <- err
		}()
		optimized, err = p.run(ctx, item)
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, p.Blame(err)
		}
		return optimized, nil
	case <-ctx.Done():
		return nil, p.Blame(context.Cause(ctx))
	}
}

// Blame returns an error that names the plug-in, with the code of its cause.
func (p Plugin) Blame(cause error) error {
	return fmt.Errorf("optimizer plug-in %q: %w", cmp.Or(p.Name, p.DeviceType), errs.From(cause))
}

func (p Plugin) run(ctx context.Context, item *Item) (optimized *graph.Graph, err error) {
	var state any
	if p.Create != nil {
		if state, err = p.Create(); err != nil {
			return nil, err
		}
	}
	if p.Destroy != nil {
		defer p.Destroy(state)
	}
	preserved := item.Preserved()
	if optimized, err = p.Optimize(ctx, state, item); err != nil {
		return nil, err
	}
	if optimized == nil {
		return nil, errs.Invalid("it returned no graph")
	}
	for _, name := range preserved {
		if optimized.Node(name) == nil {
			return nil, errs.Invalid("it dropped node %q, which must be preserved", name)
		}
	}
	// A round trip checks each node against its signature, whatever was done to its fields.
	if err = optimized.Validate(); err == nil {
		optimized, err = graph.Import(optimized.Def(), optimized.Library.Ops())
	}
	if err != nil {
		return nil, fmt.Errorf("it returned an invalid graph: %w", err)
	}
	return optimized, nil
}
