package tcp

import (
	"context"
	"io"
	"net"
)

// http2Preface is how a gRPC client starts a connection.
const http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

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
