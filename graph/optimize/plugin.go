package optimize

import (
	"context"
	"slices"
	"time"

	"github.com/tensortroupe/troupe/graph"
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
