package etcd

import (
	"context"
	"errors"
	"net"
	"syscall"

	"google.golang.org/grpc/credentials"
)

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
