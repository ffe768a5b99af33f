package tfgrpc_test

import (
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/tfgrpc"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	cpu0 = "/job:worker/replica:0/task:0/device:CPU:0"
	cpu1 = "/job:worker/replica:0/task:1/device:CPU:0"
)

// client calls one node as TensorFlow would.
type client struct {
	t    *testing.T
	conn *grpc.ClientConn
	node *cluster.Node
}

func twoWorkers(t *testing.T, config cluster.Config) (first, second client) {
	t.Helper()
	config.Service = tfgrpc.Serve
	local, err := cluster.StartLocal(map[string]int{"worker": 2}, config)
	expect.OK(t, err)
	t.Cleanup(func() { local.Close() })
	return dial(t, local.Nodes[0]), dial(t, local.Nodes[1])
}

func dial(t *testing.T, node *cluster.Node, options ...grpc.DialOption) client {
	t.Helper()
	options = append(options, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	conn, err := grpc.NewClient("passthrough:///"+node.Address().String(), options...)
	expect.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	return client{t, conn, node}
}

func fromStatus(err error) error {
	if err == nil {
		return nil
	}
	return errs.New(status.Code(err), "%s", status.Convert(err).Message())
}

func try[Response any](c client, method string, request any) (*Response, error) {
	response := new(Response)
	return response, fromStatus(c.conn.Invoke(c.t.Context(), "/tensorflow."+method, request, response))
}

func must[Response any](c client, method string, request any) *Response {
	c.t.Helper()
	response, err := try[Response](c, method, request)
	expect.OK(c.t, err)
	return response
}

func scalarIn(t *testing.T, p *tfpb.TensorProto) float32 {
	t.Helper()
	value, err := tensor.FromProto(p)
	expect.OK(t, err)
	return tensor.MustData[float32](value)[0]
}

func scalar(x float32) *tensor.Tensor { return tensor.Scalar(x) }

// eventually waits for what a node does by itself.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ticker, limit := time.NewTicker(time.Millisecond), time.After(time.Minute)
	defer ticker.Stop()
	for !holds() {
		select {
		case <-ticker.C:
		case <-limit:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
