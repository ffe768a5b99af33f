package etcd

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/tensortroupe/troupe/messages/errs"
)

// connection is a client of etcd that knows why a call could not be made. etcd's own says only that time ran out.
type connection struct {
	*clientv3.Client
	dialError atomic.Pointer[error] // of the last call, if it failed
}

func (c *connection) note(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if _, why, found := strings.Cut(status.Convert(err).Message(), "latest balancer error: "); found {
		c.dialError.Store(new(errors.New(why)))
	} else if err == nil {
		c.dialError.Store(nil)
	}
	return err
}

// explain replaces a call's error with what kept it from etcd, such as a certificate that is not trusted.
func (c *connection) explain(err error) error {
	if dialError := c.dialError.Load(); err != nil && dialError != nil {
		return *dialError
	}
	return err
}

// connect doesn't wait for etcd to answer.
func (r Registry) connect() (c *connection, err error) {
	if len(r.Endpoints) == 0 || slices.Contains(r.Endpoints, "") {
		return nil, errs.Invalid("each of etcd's endpoints must be HOST:PORT or a URL, but they are %q", r.Endpoints)
	}
	if r.Lease <= 0 || r.Wait < 0 {
		return nil, errs.Invalid("etcd's lease and wait can't be negative")
	}
	if i := slices.IndexFunc(r.Endpoints, func(e string) bool { return strings.HasPrefix(e, "http:") }); i >= 0 && r.TLS != nil {
		return nil, errs.Invalid("etcd's endpoint %q would go without the TLS that was given: write HOST:PORT, or https://", r.Endpoints[i])
	}
	retries := backoff.DefaultConfig // Its pauses grow to two minutes, which no lease outlasts.
	retries.BaseDelay, retries.MaxDelay = 50*time.Millisecond, 500*time.Millisecond
	c = new(connection)
	options := []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: requestTimeout}),
		grpc.WithChainUnaryInterceptor(c.note),
	}
	if r.TLS != nil {
		options = append(options, grpc.WithTransportCredentials(alertReadingTLS{credentials.NewTLS(r.TLS)}))
	}
	c.Client, err = clientv3.New(clientv3.Config{
		Endpoints: r.Endpoints, TLS: r.TLS, Logger: zap.NewNop(), DialOptions: options,
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: requestTimeout,
	})
	return c, err
}

// awaitChange returns when a key changes after a revision, or after a while. Callers then read
// afresh, so that a compaction, or an etcd that comes back empty, needs no handling of its own.
// Revision 0 means that the last read failed, and makes it a short pause.
func awaitChange(ctx context.Context, client *connection, key string, revision int64, maxWait time.Duration, options ...clientv3.OpOption) {
	if revision == 0 {
		maxWait = 100 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if revision != 0 {
		if change := <-client.Watch(ctx, key, append(options, clientv3.WithRev(revision+1))...); len(change.Events) > 0 {
			return
		}
	}
	<-ctx.Done()
}

// alertReadingTLS is TLS that lets etcd say why it refuses a certificate. In TLS 1.3 the refusal comes after
// the client's handshake is over, so gRPC's first write may fail, and hide the reason.
type alertReadingTLS struct {
	credentials.TransportCredentials
}

func (h alertReadingTLS) Clone() credentials.TransportCredentials {
	return alertReadingTLS{h.TransportCredentials.Clone()}
}

func (h alertReadingTLS) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := h.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, err
	}
	return alertReadingConn{conn}, info, nil
}

// alertReadingConn leaves it to Read, which gets the other side's TLS alert first, to report a hang-up.
type alertReadingConn struct{ net.Conn }

func (c alertReadingConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return len(data), nil
	}
	return n, err
}
