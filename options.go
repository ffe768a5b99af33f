package troupe

import (
	"maps"
	"net"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/optimize"
)

// Option is a setting of a [Runtime].
type Option interface{ apply(*settings) }

// ModelOption is a setting of a [Model]. It is also an [Option].
type ModelOption func(*modelSettings)

type settings struct {
	node        cluster.Config
	localJobs   map[string]int
	discovery   cluster.Discovery
	ops         []op.Op
	deviceTypes []op.DeviceType
	plugins     []optimize.Plugin
	model       modelSettings
	eager       eager.Options
}

type modelSettings struct {
	compile.Options
	tags []string
}

type runtimeOption func(*settings)

func (o runtimeOption) apply(s *settings) { o(s) }

func (o ModelOption) apply(s *settings) { o(&s.model) }

func settingsOf(options []Option) (*settings, error) {
	s := &settings{node: cluster.Config{Ops: graph.NewRegistry(), Passes: new(compile.Passes)}}
	s.model.Passes = s.node.Passes
	for _, option := range options {
		if option != nil {
			option.apply(s)
		}
	}
	return s, s.register()
}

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

// WithCluster runs models on nodes that were started elsewhere.
func WithCluster(spec cluster.Spec) Option {
	return runtimeOption(func(s *settings) { s.node.Spec = spec })
}

// AsTask makes the runtime one of the tasks of its cluster, rather than just a
// client. It listens on that task's address, and unplaced nodes run on it.
func AsTask(job string, task int) Option {
	return runtimeOption(func(s *settings) { s.node.Job, s.node.Task = job, task })
}

// WithListener gives a runtime that is a task its listener, which it closes, instead of having it open one.
func WithListener(listener net.Listener) Option {
	return runtimeOption(func(s *settings) { s.node.Listener = listener })
}

// WithTLS secures every connection with mutual TLS: see [cluster.LoadTLS].
func WithTLS(credentials *cluster.TLS) Option {
	return runtimeOption(func(s *settings) { s.node.TLS = credentials })
}

// WithInsecure lets a runtime that is a task serve anyone without TLS: other users, and other machines.
func WithInsecure() Option {
	return runtimeOption(func(s *settings) { s.node.Insecure = true })
}

// WithNetwork carries the runtime's links over a network, which it closes, instead of over TCP.
func WithNetwork(network cluster.Network) Option {
	return runtimeOption(func(s *settings) { s.node.Network = network })
}

// WithFaults lets an experiment inject faults into the runtime's own task. Package chaos uses it.
func WithFaults(hooks cluster.Faults) Option {
	return runtimeOption(func(s *settings) { s.node.Faults = hooks })
}

// WithActorSystem runs the runtime's actors in an application's own system.
func WithActorSystem(system *actor.ActorSystem) Option {
	return runtimeOption(func(s *settings) { s.node.System = system })
}

// WithLocalCluster starts so many tasks of each job inside this process, on loopback, and runs models on them.
func WithLocalCluster(jobs map[string]int) Option {
	return runtimeOption(func(s *settings) { s.localJobs = jobs })
}

// WithDevices gives each task in this process so many CPU devices. They share the cores.
func WithDevices(count int) Option {
	return runtimeOption(func(s *settings) { s.node.Devices = count })
}

// WithThreads sets how many threads run kernels at once. Steps that find none free wait in order.
// The default, and 0, is GOMAXPROCS, also as that changes. The tasks of a local cluster share them.
func WithThreads(count int) Option {
	return runtimeOption(func(s *settings) { s.node.Threads = count })
}

// WithOps registers ops beside the built-in ones. A node that is to run them must register them too.
func WithOps(ops ...op.Op) Option {
	return runtimeOption(func(s *settings) { s.ops = append(s.ops, ops...) })
}

// WithDeviceType gives each task in this process a device of this type. A node
// that is to have one, and each client that is to use it, must register it too.
func WithDeviceType(kind op.DeviceType) Option {
	return runtimeOption(func(s *settings) { s.deviceTypes = append(s.deviceTypes, kind) })
}

// WithFiles lets graphs in this process read and write in these folders. Their own models' folders they can only read.
func WithFiles(dirs ...string) Option {
	return runtimeOption(func(s *settings) { s.node.Files = append(s.node.Files, dirs...) })
}

// Timeouts bound every wait for something that may never come. Zero means the default.
type Timeouts = actors.Timeouts

// WithTimeouts sets how long the runtime waits for other tasks, and for kernels that have been told to stop.
func WithTimeouts(timeouts Timeouts) Option {
	return runtimeOption(func(s *settings) { s.node.Timeouts = timeouts })
}

// WithMemory fails a step with RESOURCE_EXHAUSTED if it would take this process's whole heap past so many bytes.
// The default, and 0, follows from the machine's memory, the container's limit and the limit on address space.
func WithMemory(bytes int64) Option {
	return runtimeOption(func(s *settings) { s.node.Memory = bytes })
}

// WithoutPacking saves the memory of the packed copy that kernels keep of their weights, which
// is about as large as those. It suits a model that runs once, since later steps are slower without it.
func WithoutPacking() Option {
	return runtimeOption(func(s *settings) { s.node.SkipsPacking = true })
}

// WithLogger gives the runtime a log. Without one it is silent.
func WithLogger(log zerolog.Logger) Option {
	return runtimeOption(func(s *settings) { s.node.Log = log })
}

// WithPlacement says where the nodes that request no device go.
func WithPlacement(placement compile.Placement) ModelOption {
	return func(s *modelSettings) { s.Placement = placement }
}

// WithSoftPlacement runs a node elsewhere if the device that it requests doesn't
// exist. SavedModels are always placed so.
func WithSoftPlacement() ModelOption {
	return func(s *modelSettings) { s.Soft = true }
}

// WithTags chooses among a SavedModel's graphs. The default is "serve".
func WithTags(tags ...string) ModelOption {
	return func(s *modelSettings) { s.tags = tags }
}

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
