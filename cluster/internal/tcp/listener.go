package tcp

import (
	"context"
	"net"
)

// Listener is a [net.Listener] for connections that were made elsewhere.
type Listener struct {
	conns  chan net.Conn
	ctx    context.Context
	cancel context.CancelFunc
}

// NewListener returns a listener at which up to backlog connections can wait to be accepted.
func NewListener(backlog int) *Listener {
	ctx, cancel := context.WithCancel(context.Background())
	return &Listener{make(chan net.Conn, backlog), ctx, cancel}
}

// Give queues a connection, and waits if the backlog is full. If the listener closes meanwhile, so does the connection.
func (l *Listener) Give(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.ctx.Done():
		conn.Close()
	}
}

// HasRoom reports whether the backlog can take another connection.
func (l *Listener) HasRoom() bool { return len(l.conns) < cap(l.conns) }

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener].
func (l *Listener) Close() error {
	l.cancel()
	return nil
}

// Addr implements [net.Listener].
func (*Listener) Addr() net.Addr { return new(net.TCPAddr) }
