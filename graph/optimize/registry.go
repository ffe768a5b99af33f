package optimize

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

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
