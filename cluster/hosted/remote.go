package hosted

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/tensortroupe/troupe/internal/peeruser"
)

const (
	// maxBatch keeps a batch of pieces to half of gRPC's limit, however many links two systems share.
	maxBatch = (2 << 20) / pieceSize
	// initialQueueSize is only a capacity to start with. Remote's own takes 16 MB for each peer.
	initialQueueSize = 1024
	// dialTimeout is how long remote may keep messages for a system that doesn't answer.
	dialTimeout = 10 * time.Second
)

// ConfigureRemote is [remote.Configure] with the settings that make remote safe to
// depend on. Use the function that it returns in place of [remote.Remote.Shutdown],
// which can take 20 s beside a frozen peer, and can panic if two systems close together.
//
// Without [WithTLS] or [WithInsecure], the system serves only this machine, and on Linux only its own user.
func ConfigureRemote(host string, port int, options ...remote.ConfigOption) (config *remote.Config, shutdown func(*remote.Remote)) {
	open, cancel := context.WithCancel(context.Background())
	config = remote.Configure(host, port, options...)
	config.MaxRetryCount = 1 // Each retry sleeps 2 s and leaks a connection. gRPC retries instead.
	config.EndpointWriterBatchSize = min(config.EndpointWriterBatchSize, maxBatch)
	config.EndpointWriterQueueSize = min(config.EndpointWriterQueueSize, initialQueueSize)
	retries := backoff.DefaultConfig
	retries.BaseDelay, retries.MaxDelay = 10*time.Millisecond, 250*time.Millisecond
	config.DialOptions = append(config.DialOptions,
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: dialTimeout}),
		grpc.WithChainStreamInterceptor(awaitPeer(open)))
	if !slices.Contains(config.ServerOptions, grpc.ServerOption(serveAnyone{})) {
		config.ServerOptions = append(config.ServerOptions, grpc.ChainStreamInterceptor(refuseOtherUsers(peeruser.Available())))
	}
	config.ServerOptions = append(config.ServerOptions, grpc.ChainUnaryInterceptor(refuseCall), grpc.ChainStreamInterceptor(recoverPanic))
	return config, func(r *remote.Remote) {
		cancel()
		r.Shutdown(false)
		defer r.Shutdown(false)
		defer func() { _ = recover() }() // It may tell a connection to close that has just done so.
		r.Shutdown(true)
	}
}

// WithTLS is an option for [ConfigureRemote] that secures both the connections that remote
// makes and those that it accepts. [cluster.TLS.Config] gives settings for mutual TLS.
func WithTLS(config *tls.Config) remote.ConfigOption {
	secure := credentials.NewTLS(config)
	return func(c *remote.Config) {
		c.DialOptions = append(c.DialOptions, grpc.WithTransportCredentials(secure))
		c.ServerOptions = append(c.ServerOptions, grpc.Creds(secure))
	}
}

// WithInsecure is an option for [ConfigureRemote] that lets anyone who can reach the system use it without TLS.
func WithInsecure() remote.ConfigOption {
	return func(c *remote.Config) { c.ServerOptions = append(c.ServerOptions, serveAnyone{}) }
}

type serveAnyone struct{ grpc.EmptyServerOption }

// refuseOtherUsers applies a node's rule to the streams that have no TLS.
func refuseOtherUsers(knowsUsers bool) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		from, _ := peer.FromContext(stream.Context())
		address, isTCP := from.Addr.(*net.TCPAddr)
		switch {
		case from.AuthInfo != nil && from.AuthInfo.AuthType() != "insecure":
		case knowsUsers && peeruser.Check(from.LocalAddr, from.Addr) == nil:
		case !knowsUsers && isTCP && address.IP.IsLoopback():
		default:
			return status.Error(codes.Unauthenticated, "an actor system without TLS serves only its own user and machine: give it hosted.WithTLS or hosted.WithInsecure")
		}
		return handle(server, stream)
	}
}

// awaitPeer makes remote's streams wait for a system that starts late, and end with the context.
func awaitPeer(open context.Context) grpc.StreamClientInterceptor {
	return func(_ context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, start grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		ctx, cancel := context.WithCancel(open)
		defer time.AfterFunc(dialTimeout, cancel).Stop()
		return start(ctx, desc, conn, method, append(options, grpc.WaitForReady(true), grpc.OnFinish(func(error) { cancel() }))...)
	}
}

// refuseCall stands in for remote's two unary methods, which only panic.
func refuseCall(_ context.Context, _ any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
	return nil, status.Errorf(codes.Unimplemented, "this system doesn't serve %s", info.FullMethod)
}

// recoverPanic ends a connection, and not the process, at a message whose type this program lacks.
func recoverPanic(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = status.Errorf(codes.InvalidArgument, "remote could not read a message: %v", reason)
		}
	}()
	return handle(server, stream)
}
