package optimize

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Plugins is a registry of plug-ins. It is safe for concurrent use.
type Plugins struct {
	log     zerolog.Logger
	mu      sync.Mutex
	plugins []Plugin
}

// NewPlugins returns an empty registry, which logs a warning when switches disagree.
func NewPlugins(log zerolog.Logger) *Plugins { return &Plugins{log: log} }

// Add registers a plug-in, for the programs that are compiled from now on.
func (r *Plugins) Add(p Plugin) error {
	p.Name, p.Switches = cmp.Or(p.Name, p.DeviceType), maps.Clone(p.Switches)
	if err := r.add(p); err != nil {
		return fmt.Errorf("optimizer plug-in %q: %w", p.Name, err)
	}
	return nil
}

func (r *Plugins) add(p Plugin) error {
	switch {
	case p.DeviceType == "":
		return errs.New(codes.FailedPrecondition, "Plugin.DeviceType must be set")
	case p.Optimize == nil:
		return errs.New(codes.FailedPrecondition, "Plugin.Optimize must be set")
	case p.Timeout < 0:
		return errs.Invalid("Plugin.Timeout can't be negative")
	}
	if err := p.Switches.Check(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.plugins, func(other Plugin) bool { return other.Name == p.Name }) {
		return errs.New(codes.AlreadyExists, "a plug-in of that name is already registered")
	}
	r.plugins = append(r.plugins, p)
	return nil
}

// For returns the plug-ins for some device types, in the order that they were added,
// and their switches merged with the user's. Where two disagree, off wins. A nil registry is empty.
func (r *Plugins) For(user Switches, deviceTypes ...string) ([]Plugin, Switches) {
	if r == nil {
		return nil, user
	}
	r.mu.Lock()
	chosen := slices.DeleteFunc(slices.Clone(r.plugins), func(p Plugin) bool { return !slices.Contains(deviceTypes, p.DeviceType) })
	r.mu.Unlock()
	merged := Switches{}
	for _, name := range BuiltIn() {
		var requests [Off + 1][]string // who wants each position
		for _, p := range append([]Plugin{{Name: "the model's options", Switches: user}}, chosen...) {
			if request := min(p.Switches[name], Off); request != Default {
				requests[request], merged[name] = append(requests[request], p.Name), max(merged[name], request)
			}
		}
		if len(requests[On]) > 0 && len(requests[Off]) > 0 {
			r.log.Warn().Str("optimizer", string(name)).Strs("on", requests[On]).Strs("off", requests[Off]).Msg("switches disagree, so the optimizer is off")
		}
	}
	return chosen, merged
}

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
