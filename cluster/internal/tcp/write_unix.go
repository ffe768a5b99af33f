//go:build unix

package tcp

import (
	"net"
	"syscall"
)

// bareSocket returns nil for a connection that is more than a socket, such as one with TLS.
func bareSocket(conn net.Conn) (raw syscall.RawConn) {
	if socket, ok := conn.(*net.TCPConn); ok {
		raw, _ = socket.SyscallConn() // It fails only for a zero TCPConn.
	}
	return raw
}

// writeWithoutWaiting returns a function that writes what the socket takes at once, and
// says how much that was. It leaves errors for an ordinary write to find. It needs a bare socket, or returns nil.
func writeWithoutWaiting(conn net.Conn) func([]byte) int {
	raw := bareSocket(conn)
	if raw == nil {
		return nil
	}
	var (
		data    []byte
		written int
	)
	write := func(fd uintptr) (done bool) {
		written, _ = writeNow(fd, data)
		return true
	}
	return func(p []byte) int {
		data, written = p, 0
		_ = raw.Write(write)
		data = nil
		return max(written, 0)
	}
}
