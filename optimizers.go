package troupe

import (
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph/optimize"
)

// WithOptimizers sets the switches of the built-in optimizers, which all run by default. See [optimize.None].
func WithOptimizers(switches optimize.Switches) ModelOption {
	switches = maps.Clone(switches)
	return func(s *modelSettings) { s.Optimizers = switches }
}

// WithKeptNodes makes optimizers preserve these nodes, in the steps that need them.
func WithKeptNodes(names ...string) ModelOption {
	return func(s *modelSettings) { s.Keep = slices.Concat(s.Keep, names) }
}

// WithPlugins registers optimizer plug-ins, as [Runtime.Plugins] can later.
func WithPlugins(plugins ...optimize.Plugin) Option {
	return runtimeOption(func(s *settings) { s.plugins = append(s.plugins, plugins...) })
}

// Plugins returns the runtime's registry of optimizer plug-ins.
func (rt *Runtime) Plugins() *optimize.Plugins { return rt.defaults.Plugins }

// WithChecks validates the graph after each pass of the compiler, so that a fault is blamed on the pass that made it.
func WithChecks() ModelOption {
	return func(s *modelSettings) { s.Check = true }
}

// WithPassTrace records what each pass did, in the program that [Model.Compile] returns.
func WithPassTrace() ModelOption {
	return func(s *modelSettings) { s.Trace = true }
}
