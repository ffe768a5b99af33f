package cluster_test

import (
	"net"
	"testing"

	"go.uber.org/goleak"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// twoWorkers returns the settings of two tasks. Each holds its port already, so that nothing else can take it.
func twoWorkers(t *testing.T, ops *op.Registry) []cluster.Config {
	t.Helper()
	spec, configs := cluster.Spec{}, make([]cluster.Config, 2)
	for task := range configs {
		listener := listen(t)
		spec["worker"] = append(spec["worker"], listener.Addr().String())
		configs[task] = cluster.Config{Spec: spec, Job: "worker", Task: task, Listener: listener, Ops: ops}
	}
	return configs
}

func start(t *testing.T, config cluster.Config) *cluster.Node {
	t.Helper()
	node, err := cluster.Start(config)
	expect.OK(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}

func registryWith(t *testing.T, signature string, kernel op.Kernel) *op.Registry {
	t.Helper()
	ops := graph.NewRegistry()
	expect.OK(t, ops.Add(op.Op{Signature: signature, Kernel: func(*op.Node) (op.Kernel, error) { return kernel, nil }}))
	return ops
}

// client runs a graph from "x" to "y", in a session of its own.
type client struct {
	session *actors.Session
	graph   *graph.Graph
}

func newClient(t *testing.T, node *cluster.Node, ops *op.Registry, dtype tensor.DType, body func(*graph.Builder, graph.Value) graph.Value) client {
	t.Helper()
	b := graph.NewBuilder(ops)
	body(b, b.Placeholder("x", dtype)).Named("y")
	def, err := b.Graph()
	expect.OK(t, err)
	g, err := graph.Import(def, ops)
	expect.OK(t, err)
	session, err := node.NewSession()
	expect.OK(t, err)
	return client{session, g}
}

func (c client) run(t *testing.T, x *tensor.Tensor) (*tensor.Tensor, error) {
	request := compile.Request{Feeds: []string{"x"}, Fetches: []string{"y"}}
	compiled, err := compile.New(c.graph, compile.Options{Cluster: c.session}).Compile(t.Context(), request)
	if err != nil {
		return nil, err
	}
	program, err := c.session.Register(t.Context(), compiled)
	if err != nil {
		return nil, err
	}
	results, err := program.Run(t.Context(), []*tensor.Tensor{x}, nil)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// through returns a body that applies an op on each device in turn.
func through(opName string, devices ...string) func(*graph.Builder, graph.Value) graph.Value {
	return func(b *graph.Builder, x graph.Value) graph.Value {
		for _, device := range devices {
			x = b.Op(opName, x).On(device)
		}
		return x
	}
}
