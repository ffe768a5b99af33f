package troupe

import (
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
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

// WithDeviceType gives each task in this process a device of this type. A node
// that is to have one, and each client that is to use it, must register it too.
func WithDeviceType(kind op.DeviceType) Option {
	return runtimeOption(func(s *settings) { s.deviceTypes = append(s.deviceTypes, kind) })
}

// Plugins returns the runtime's registry of optimizer plug-ins.
func (rt *Runtime) Plugins() *optimize.Plugins { return rt.defaults.Plugins }

// register fills the registries. Ops come first, since a device type may have kernels for them.
func (s *settings) register() error {
	if err := s.node.Ops.Add(s.ops...); err != nil {
		return err
	}
	for _, kind := range s.deviceTypes {
		if err := s.node.Ops.AddDeviceType(kind); err != nil {
			return err
		}
	}
	s.model.Plugins = optimize.NewPlugins(s.node.Log)
	for _, plugin := range s.plugins {
		if err := s.model.Plugins.Add(plugin); err != nil {
			return err
		}
	}
	return nil
}

// WithChecks validates the graph after each pass of the compiler, so that a fault is blamed on the pass that made it.
func WithChecks() ModelOption {
	return func(s *modelSettings) { s.Check = true }
}

// WithPassTrace records what each pass did, in the program that [Model.Compile] returns.
func WithPassTrace() ModelOption {
	return func(s *modelSettings) { s.Trace = true }
}
