package tfgrpc

import (
	"compress/zlib"
	"context"
	"io"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // It registers itself.
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/stats"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster/internal/tcp"
)

// Accept implements [cluster.Service].
func (s *server) Accept(conn net.Conn) { s.accepted.Give(conn) }

// Refuse implements [cluster.Service]. TensorFlow's clients would retry for ever if they were only hung up on.
func (s *server) Refuse(conn net.Conn, cause error) { s.refused.Give(refusedConn{conn, cause}) }

// refusedConn brings its cause to [refuse], as its address.
type refusedConn struct {
	net.Conn
	cause error
}

type refusedAddr struct {
	net.Addr
	cause error
}

func (c refusedConn) RemoteAddr() net.Addr { return refusedAddr{c.Conn.RemoteAddr(), c.cause} }

// refuse is the only handler of the server for refused connections.
func refuse(_ any, stream grpc.ServerStream) (err error) {
	defer toStatus(&err)
	from, _ := peer.FromContext(stream.Context())
	return from.Addr.(refusedAddr).cause
}

// serve starts a gRPC server, which runs until it is stopped.
func (s *server) serve(g *grpc.Server) *tcp.Listener {
	listener := tcp.NewListener(0)
	s.serving.Go(func() { _ = g.Serve(listener) }) // Only Stop ends the listener.
	return listener
}

// connections lets a call find the connection that it came on.
type connections struct{}

type connectionKey struct{}

// connection is a context that ends when a connection does.
type connection struct {
	context.Context
	end context.CancelFunc
}

func (connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	c := new(connection)
	c.Context, c.end = context.WithCancel(context.Background())
	return context.WithValue(ctx, connectionKey{}, c)
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		ctx.Value(connectionKey{}).(*connection).end()
	}
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (connections) HandleRPC(context.Context, stats.RPCStats) {}

// renewLease notes a call. Those from other nodes don't count, or they would keep each other's contexts alive.
func renewLease(ctx context.Context, session *actors.Session) {
	if agent := metadata.ValueFromIncomingContext(ctx, "user-agent"); len(agent) == 0 || !strings.HasPrefix(agent[0], description) {
		session.RenewLease(ctx.Value(connectionKey{}).(*connection))
	}
}

// gRPC has no other way to be given a compressor. It stops inflating a message at the server's limit on size.
func init() { encoding.RegisterCompressor(deflate{}) }

// deflate is what gRPC calls zlib's format.
type deflate struct{}

func (deflate) Name() string { return "deflate" }

func (deflate) Compress(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil }

func (deflate) Decompress(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }

// replyUncompressed overrides gRPC, which would compress a reply as its request was. Tensors seldom repay the time.
func replyUncompressed(ctx context.Context) {
	_ = grpc.SetSendCompressor(ctx, encoding.Identity) // It fails only once the reply has begun.
}

// maxRequestBytes returns the most bytes that a request can have, once inflated. Any
// more could not fit in a memory budget beside the tensor that is read from them.
func maxRequestBytes(memory int64) int { return int(min(memory/2, maxMessageBytes)) }
