package systemtest

import (
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// tasks is a cluster of real nodes on loopback, of which the runtime is task 0.
type tasks struct {
	*troupe.Runtime
	t        *testing.T
	spec     cluster.Spec
	nodes    []*cluster.Node // nil for task 0
	passes   []*compile.Passes
	accepted []*atomic.Int64 // the bytes that have crossed the links that others made to each task
	ops      []op.Op
}

func taskDevice(task int) string {
	return fmt.Sprintf("/job:localhost/replica:0/task:%d/device:CPU:0", task)
}

func newTasks(t *testing.T, count int, ops []op.Op, options ...troupe.Option) *tasks {
	t.Helper()
	c := &tasks{t: t, spec: cluster.Spec{}, ops: ops}
	var listeners []net.Listener
	for task := range count {
		listeners = append(listeners, c.listen(task, "127.0.0.1:0"))
	}
	c.Runtime = newRuntime(t, append(options,
		troupe.WithCluster(c.spec), troupe.AsTask("localhost", 0), troupe.WithListener(listeners[0]), troupe.WithOps(ops...))...)
	c.passes[0] = c.Passes()
	for task := 1; task < count; task++ {
		c.startNode(task, listeners[task])
	}
	return c
}

// listen gives a task, which may be a new one, an address.
func (c *tasks) listen(task int, address string) net.Listener {
	c.t.Helper()
	listener, err := net.Listen("tcp", address)
	expect.OK(c.t, err)
	addresses := slices.Clone(c.spec["localhost"])
	if task == len(addresses) {
		addresses, c.nodes = append(addresses, ""), append(c.nodes, nil)
		c.passes, c.accepted = append(c.passes, new(compile.Passes)), append(c.accepted, new(atomic.Int64))
	}
	addresses[task] = listener.Addr().String()
	c.spec = cluster.Spec{"localhost": addresses}
	return countingListener{listener, c.accepted[task]}
}

func (c *tasks) startNode(task int, listener net.Listener) {
	c.t.Helper()
	ops := graph.NewRegistry()
	expect.OK(c.t, ops.Add(c.ops...))
	node, err := cluster.Start(cluster.Config{Spec: c.spec, Job: "localhost", Task: task, Listener: listener, Ops: ops, Passes: c.passes[task]})
	expect.OK(c.t, err)
	c.t.Cleanup(func() { node.Close() })
	c.nodes[task] = node
}

// restart closes a task and starts it again on the same port.
func (c *tasks) restart(task int) {
	c.nodes[task].Close()
	c.startNode(task, c.listen(task, c.spec["localhost"][task]))
}

type countingListener struct {
	net.Listener
	bytes *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return countingConn{conn, l.bytes}, err
}

type countingConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func (c countingConn) Write(p []byte) (int, error) {
	c.bytes.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func (c *tasks) put(t *tensor.Tensor, task int) *troupe.Handle {
	c.t.Helper()
	h, err := c.Put(c.t.Context(), t, taskDevice(task))
	expect.OK(c.t, err)
	return h
}

func (c *tasks) variable(value float32, task int) *troupe.Variable {
	c.t.Helper()
	v, err := c.NewVariable(c.t.Context(), tensor.Scalar(value), taskDevice(task))
	expect.OK(c.t, err)
	return v
}

func runOp(t *testing.T, o troupe.Op, inputs ...*troupe.Handle) *troupe.Handle {
	t.Helper()
	h, err := o.Run(t.Context(), inputs...)
	expect.OK(t, err)
	return h
}

func expectFloats(t *testing.T, h *troupe.Handle, want ...float32) {
	t.Helper()
	got, err := h.Tensor(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "the handle's tensor", tensor.MustData[float32](got), want)
}

// until yields until something that another goroutine is about to do has happened. The test's time-out bounds it.
func until(happened func() bool) {
	for !happened() {
		runtime.Gosched()
	}
}

func inBothModes(t *testing.T, test func(t *testing.T, mode troupe.Option)) {
	t.Run("sync", func(t *testing.T) { test(t, nil) })
	t.Run("async", func(t *testing.T) { test(t, troupe.WithAsync()) })
}
