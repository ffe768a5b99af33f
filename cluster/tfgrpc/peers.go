package tfgrpc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// peers are a context's connections to the other tasks of its cluster, the client among them.
type peers struct {
	mu        sync.Mutex
	byAddress map[string]*grpc.ClientConn
	closed    bool
}

// redial soon finds a task that has come back.
var redial = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, MaxDelay: 250 * time.Millisecond},
	MinConnectTimeout: 10 * time.Second,
}

func (p *peers) connect(s *server, address string) (conn *grpc.ClientConn, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errs.New(codes.Aborted, "the context has been closed")
	}
	if conn = p.byAddress[address]; conn != nil {
		return conn, nil
	}
	conn, err = grpc.NewClient("passthrough:///"+address,
		grpc.WithContextDialer(s.Dial), grpc.WithTransportCredentials(insecure.NewCredentials()), // Dial has secured it.
		grpc.WithUserAgent(description), grpc.WithConnectParams(redial), grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)),
	)
	if err != nil {
		return nil, errs.Invalid("%q is not an address: %w", address, err)
	}
	p.byAddress[address] = conn
	return conn, nil
}

func (p *peers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, conn := range p.byAddress {
		conn.Close()
	}
}

var errSilent = errors.New("silent")

// invoke calls a method on the task of a device. The call may take any time, but only while that task shows signs of life.
func (c *eagerContext) invoke(ctx context.Context, on, method string, request, response any) error {
	name, _ := device.Parse(on)
	task := name.Task()
	address := c.view.Load().addresses[task]
	if address == "" {
		return errs.Invalid("%q is on no task of the context's cluster", on)
	}
	conn, err := c.peers.connect(c.server, address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := c.server.Task.Timeouts().Silence
	defer time.AfterFunc(silence/4, func() { cancel(watch(ctx, conn, silence)) }).Stop()
	failure := status.Convert(conn.Invoke(ctx, "/"+method, request, response))
	code, message := failure.Code(), failure.Message()
	switch {
	case code == codes.OK:
		return nil
	case errors.Is(context.Cause(ctx), errSilent):
		code, message = codes.Unavailable, fmt.Sprintf("task %v at %s has been silent for %v", task, address, silence)
	case strings.Contains(message, fromTarget): // The failure began on a third task.
		return errs.New(code, "%s", message)
	case code == codes.Unavailable:
		message = fmt.Sprintf("task %v at %s: %s", task, address, message)
	case code == codes.Aborted && hasRestarted(ctx, conn, c.view.Load().devices[task]):
		code, message = codes.Unavailable, fmt.Sprintf("task %v at %s has restarted, and has lost its variables", task, address)
	}
	return errs.New(code, "%s\n%s%v", message, fromTarget, task)
}

// fromTarget comes before the task where a call failed, in TensorFlow's words. By them alone, Python's ClusterCoordinator tells
// the loss of a parameter server, which it raises, from that of a worker, after which it runs the step again.
const fromTarget = "Additional GRPC error information from remote target "

// hasRestarted reports whether a task answers with other devices than it had.
func hasRestarted(ctx context.Context, conn *grpc.ClientConn, had []compile.Device) bool {
	now := new(tfpb.GetStatusResponse)
	return len(had) > 0 && conn.Invoke(ctx, "/"+workerService+"/GetStatus", new(tfpb.Nothing), now) == nil &&
		!slices.ContainsFunc(now.GetDeviceAttributes(), func(d *tfpb.DeviceAttributes) bool { return d.GetIncarnation() == had[0].Incarnation })
}

// watch returns when ctx ends, or a task takes too long to give its status.
// HTTP/2's pings would do, but TensorFlow hangs up on those who send many.
func watch(ctx context.Context, conn *grpc.ClientConn, silence time.Duration) error {
	for {
		probe, cancel := context.WithTimeout(ctx, silence)
		err := conn.Invoke(probe, "/"+workerService+"/GetStatus", new(tfpb.Nothing), new(tfpb.Nothing))
		cancel()
		if status.Code(err) == codes.DeadlineExceeded && ctx.Err() == nil {
			return errSilent
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(silence / 4):
		}
	}
}
