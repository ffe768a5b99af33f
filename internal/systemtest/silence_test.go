package systemtest

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// mutingListener's connections swallow what the node writes, on the lanes whose bits are set.
type mutingListener struct {
	net.Listener
	lanes *atomic.Int32
}

func (l mutingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &mutingConn{Conn: conn, lanes: l.lanes}, err
}

type mutingConn struct {
	net.Conn
	lanes    *atomic.Int32
	preamble []byte // four bytes of magic, and then the lane
}

func (c *mutingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if len(c.preamble) < 5 {
		c.preamble = append(c.preamble, p[:n]...)
	}
	return n, err
}

func (c *mutingConn) Write(p []byte) (int, error) {
	if c.lanes.Load()>>c.preamble[4]&1 != 0 {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestALinkThatGoesSilentOneWayFailsTheStepAndTheNextOneWorks(t *testing.T) {
	for phrase, lanes := range map[string]int32{"silent for": 0b11, "silent on its bulk connection": 0b10} {
		t.Run(phrase, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			expect.OK(t, err)
			spec, timeouts, muted := cluster.Spec{"worker": {listener.Addr().String()}}, actors.Timeouts{Silence: 500 * time.Millisecond}, new(atomic.Int32)
			node, err := cluster.Start(cluster.Config{Spec: spec, Job: "worker", Listener: mutingListener{listener, muted}, Timeouts: timeouts})
			expect.OK(t, err)
			defer node.Close()
			b := newBuilder(t)
			b.Op("Neg", b.Placeholder("x", tensor.Float32)).Named("y")
			model := load(t, newRuntime(t, troupe.WithCluster(spec), troupe.WithTimeouts(timeouts)), b)
			step := troupe.Step{Feeds: troupe.Tensors{"x": ones(100_000)}, Fetches: []string{"y"}}
			run(t, model, step)
			muted.Store(lanes)
			_, err = model.Run(t.Context(), step)
			expect.Error(t, err, codes.Unavailable, "task:0", listener.Addr().String(), phrase)
			muted.Store(0)
			run(t, model, step)
		})
	}
}
