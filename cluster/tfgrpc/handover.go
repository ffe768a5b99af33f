package tfgrpc

import (
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
)

// Accept implements [cluster.Service].
func (s *server) Accept(conn net.Conn) { s.accepted.give(conn) }

// Refuse implements [cluster.Service]. TensorFlow's clients would retry for ever if they were only hung up on.
func (s *server) Refuse(conn net.Conn, cause error) { s.refused.give(refusedConn{conn, cause}) }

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

// handover is a listener for the connections that the node has accepted.
type handover struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// serve starts a gRPC server, which runs until it is stopped.
func (s *server) serve(g *grpc.Server) *handover {
	h := &handover{conns: make(chan net.Conn), closed: make(chan struct{})}
	s.serving.Go(func() { _ = g.Serve(h) }) // Only Stop ends the listener.
	return h
}

func (h *handover) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed:
		conn.Close()
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handover) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (*handover) Addr() net.Addr { return new(net.TCPAddr) }
