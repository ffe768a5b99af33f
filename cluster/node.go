// Package cluster runs tasks as nodes on a network. Nodes may start and close in
// any order, in one process or many.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster/internal/tcp"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/budget"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/messages/errs"
)

// clientJob is the job of a node that uses a cluster without being in it.
const clientJob = "troupe_client"

// The most devices and threads that a node can have.
const (
	maxDevices = 1024
	maxThreads = 4096
)

// Config describes a node.
type Config struct {
	// Spec is the cluster. Without one the node stands alone, as /job:localhost/replica:0/task:0.
	Spec Spec
	// Job and Task say which of the cluster's tasks the node is. Without a Job it is
	// only a client: it listens on nothing, and nothing is placed on it. So is an
	// "evaluator" that the Spec lacks, unless Listen gives it an address.
	Job  string
	Task int

	Devices int             // how many CPU devices; by default 1
	Threads int             // how many threads run kernels at once; by default GOMAXPROCS, also as that changes
	Ops     *op.Registry    // by default the built-in ops
	Passes  *compile.Passes // its function passes run on the components that come to the node
	Files   []string        // the folders that graphs may read and write
	// Memory is how many bytes the process's whole heap may take. A step that needs more gets RESOURCE_EXHAUSTED.
	// The default follows from the machine's memory, the container's limit and the limit on address space.
	Memory int64
	// SkipsPacking saves the memory of the packed copy that kernels keep of their weights. Later steps are then slower.
	SkipsPacking bool
	Timeouts     actors.Timeouts
	Log          zerolog.Logger // the zero value is silent

	// TLS, if set, secures every connection that the node makes or accepts.
	TLS *TLS
	// Insecure lets a node without TLS serve anyone. Otherwise it listens only on loopback, and on Linux serves only its own user.
	Insecure bool
	// Listen, if set, is the "host:port" to listen on. Others still dial the task's address.
	Listen string
	// Listener, if set, is used instead of listening on the task's address. The node closes it.
	Listener net.Listener
	// Network, if set, carries the links instead of TCP. The node opens no port, and closes it.
	Network Network
	// Service, if set, serves gRPC on the node's port. Package tfgrpc has one.
	Service func(Host) Service
	// System, if set, hosts the node's actors. Nodes in one process can share one.
	System *actor.ActorSystem
	// Faults, if set, lets experiments on the network inject faults. It comes from chaos.Allow.
	Faults Faults

	sibling *actors.Task // of a local cluster, whose threads the node shares
}

// Node is a running task. It is safe for concurrent use.
type Node struct {
	name    device.Name
	address net.Addr
	dialled string // the address that others know it by
	members []actors.Member
	task    *actors.Task
	network *tcp.Network
	custom  Network // nil if it uses TCP
	service Service // nil if it has none
	memory  *budget.Budget
	sandbox files.Sandbox
	roots   []*os.Root
	closed  sync.Once
}

// Start starts a node. It doesn't wait for the others: each is dialled when a step first needs it.
func Start(config Config) (_ *Node, err error) {
	n := &Node{name: device.Task("localhost", 0), network: tcp.New(), custom: config.Network}
	defer func() {
		if err != nil {
			n.closeRoots()
			if config.Listener != nil {
				config.Listener.Close()
			}
		}
	}()
	switch {
	case config.Devices < 0 || config.Devices > maxDevices:
		return nil, errs.Invalid("a node can have from 1 to %d devices, not %d", maxDevices, config.Devices)
	case config.Threads < 0 || config.Threads > maxThreads:
		return nil, errs.Invalid("a node can have from 1 to %d threads, not %d", maxThreads, config.Threads)
	case config.Memory < 0:
		return nil, errs.Invalid("a node's memory budget can't be negative, but is %d", config.Memory)
	case n.custom != nil && config.TLS != nil:
		return nil, errs.Invalid("a node's TLS is for its own connections: secure the network that it was given instead")
	}
	if n.network.TLS, err = config.TLS.Config(); err != nil {
		return nil, err
	}
	if err := n.allow(config.Files); err != nil {
		return nil, err
	}
	if config.Spec != nil || config.Job != "" {
		if err := n.join(&config); err != nil {
			return nil, err
		}
	}
	if config.Listener != nil {
		n.address = config.Listener.Addr()
		if err := config.checkExposure(n.address); err != nil {
			return nil, err
		}
	}
	if config.Ops == nil {
		config.Ops = graph.NewRegistry()
	}
	n.memory = budget.New(n.name.String(), config.Memory)
	memory := n.memory.Allocate
	n.network.Pool.Limit = memory
	hooks, task := config.Faults, actors.Config{
		Name: n.name, Address: n.dialled, Ops: config.Ops, Passes: config.Passes, Devices: config.Devices, Files: &n.sandbox,
		Network: cmp.Or[network.Network](n.custom, n.network), Timeouts: config.Timeouts, Log: config.Log, System: config.System,
		Threads: config.Threads, Sibling: config.sibling, SkipsPacking: config.SkipsPacking, Memory: memory, Answerers: map[string]actors.Answerer{statusTopic: n.answerStatus},
	}
	config.Log = config.Log.With().Stringer("task", n.name).Logger() // The task adds that field itself.
	n.network.Log = config.Log
	install(hooks, &task)
	n.task = actors.Start(task)
	accept := intercepting(hooks, n.task.Accept)
	n.network.Silence = n.task.Timeouts().Silence
	if custom, ok := n.custom.(LimitedNetwork); ok {
		custom.Limit(memory, n.network.Silence)
	}
	if config.Listener != nil {
		n.network.OwnUserOnly = config.isForOwnUser()
		n.startService(&config)
		n.network.Serve(config.Listener, accept)
	}
	if n.custom != nil && config.Job != "" {
		n.custom.Serve(accept)
	}
	return n, nil
}

// join gives the node its name and, if it is a member, a listener.
func (n *Node) join(config *Config) (err error) {
	n.name = device.Task(cmp.Or(config.Job, clientJob), config.Task)
	if config.Job == evaluatorJob && len(config.Spec[evaluatorJob]) == 0 {
		if err := config.admitEvaluator(); err != nil {
			return err
		}
	}
	if n.members, err = config.Spec.Members(n.name); err != nil || config.Job == "" {
		return err
	}
	if n.dialled, err = config.Spec.address(config.Job, config.Task); err != nil {
		return err
	}
	if config.Listener == nil && n.custom == nil {
		err = n.listen(config, cmp.Or(config.Listen, n.dialled))
	}
	return err
}

// listen resolves the address once, so that what is bound is what was checked.
func (n *Node) listen(config *Config, address string) error {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return errs.Invalid("%v can't listen on %q: %w", n.name, address, err)
	}
	if err := config.checkExposure(resolved); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return errs.New(codes.Unavailable, "%v can't listen on %s: %w; free that address, or give the task another", n.name, address, errors.Unwrap(err))
	}
	config.Listener = listener
	return nil
}

func (n *Node) allow(dirs []string) error {
	for _, dir := range dirs {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		root, err := os.OpenRoot(absolute)
		if err != nil {
			return errs.New(errs.Code(err), "can't open a folder given with --files: %w", err)
		}
		n.roots = append(n.roots, root)
		n.sandbox.Mount(absolute, files.Folder(root))
	}
	return nil
}

// Name returns the name of the node's task.
func (n *Node) Name() device.Name { return n.name }

// Address returns where the node listens, or nil if it is only a client.
func (n *Node) Address() net.Addr { return n.address }

// NewSession returns a client of the node's cluster. Package troupe makes one for each model.
func (n *Node) NewSession() (*actors.Session, error) {
	return n.task.NewSession(n.members...)
}

// Stats counts what is alive on the node.
func (n *Node) Stats() actors.Stats { return n.task.Stats() }

// Mount lets graphs on this node read fsys, at the paths under an absolute folder name.
func (n *Node) Mount(dir string, fsys fs.FS) (unmount func()) { return n.sandbox.Mount(dir, fsys) }

// Drain makes the node refuse new steps, and returns when its running ones have ended, or with ctx's error.
func (n *Node) Drain(ctx context.Context) error { return n.task.Drain(ctx) }

// Close fails the node's running steps, frees its variables and its port, and
// returns when its goroutines have ended. It may be called again.
func (n *Node) Close() error {
	n.closed.Do(func() {
		n.network.StopServing()
		if n.service != nil {
			n.service.Close()
		}
		n.task.Close()
		n.network.Close()
		if n.custom != nil {
			n.custom.Close()
		}
		n.closeRoots()
	})
	return nil
}

func (n *Node) closeRoots() {
	for _, root := range n.roots {
		root.Close()
	}
}
