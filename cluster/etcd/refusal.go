package etcd

import (
	"context"
	"errors"
	"net"
	"syscall"

	"google.golang.org/grpc/credentials"
)

// heedful is TLS that lets etcd say why it refuses a certificate. In TLS 1.3 the refusal comes after
// the client's handshake is over, so gRPC's first write may fail, and hide the reason.
type heedful struct {
	credentials.TransportCredentials
}

func (h heedful) Clone() credentials.TransportCredentials {
	return heedful{h.TransportCredentials.Clone()}
}

func (h heedful) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := h.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, err
	}
	return heedfulConn{conn}, info, nil
}

// heedfulConn leaves it to Read, which gets the other side's last words first, to report a hang-up.
type heedfulConn struct{ net.Conn }

func (c heedfulConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return len(data), nil
	}
	return n, err
}
