package tcp

import (
	"context"
	"io"
	"net"
)

// http2Preface is how a gRPC client starts a connection.
const http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// GRPC serves the connections that speak HTTP/2.
type GRPC interface {
	// Accept takes over a connection, which is secured already.
	Accept(net.Conn)
	// Refuse answers every call on a connection with an error. The network soon closes the connection.
	Refuse(net.Conn, error)
}

// admitGRPC hands over a connection, which is closed when ctx ends unless keep is called.
func (n *Network) admitGRPC(ctx context.Context, conn net.Conn, keep func() bool) {
	if err := n.checkUser(conn); err != nil {
		n.logRefusal(conn, err)
		n.GRPC.Refuse(conn, errWrongUser)
		<-ctx.Done()
	} else if keep() {
		n.GRPC.Accept(conn)
	}
}

// prefixedConn is a connection with what has been read from it put back.
type prefixedConn struct {
	net.Conn
	rest io.Reader
}

func (r prefixedConn) Read(p []byte) (int, error) { return r.rest.Read(p) }
