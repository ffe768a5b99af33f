package tcp

import (
	"context"
	"io"
	"net"
)

// http2Preface is how a gRPC client starts a connection.
const http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// Others serves the connections that speak HTTP/2.
type Others interface {
	// Accept takes over a connection, which is secured already.
	Accept(net.Conn)
	// Refuse answers every call on a connection with an error. The network soon closes the connection.
	Refuse(net.Conn, error)
}

// admitOther hands over a connection, which is closed when ctx ends unless keep is called.
func (n *Network) admitOther(ctx context.Context, conn net.Conn, keep func() bool) {
	if err := n.checkUser(conn); err != nil {
		n.logRefusal(conn, err)
		n.Others.Refuse(conn, errWrongUser)
		<-ctx.Done()
	} else if keep() {
		n.Others.Accept(conn)
	}
}

// resumed is a connection with what has been read from it put back.
type resumed struct {
	net.Conn
	rest io.Reader
}

func (r resumed) Read(p []byte) (int, error) { return r.rest.Read(p) }

// DialOther makes a connection for another protocol, secured as a link's would be.
func (n *Network) DialOther(ctx context.Context, address string) (net.Conn, error) {
	conn, err := n.Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	return n.secureDialled(conn, address), nil
}
