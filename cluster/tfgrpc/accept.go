package tfgrpc

import (
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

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
