//go:build unix

package tcp

import (
	"net"
	"syscall"
)

// writeWithoutWaiting returns a function that writes what the socket takes at once, and
// says how much that was. It leaves errors for an ordinary write to find. For a
// connection that is not a bare socket, such as one with TLS, it returns nil.
func writeWithoutWaiting(conn net.Conn) func([]byte) int {
	socket, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil
	}
	var (
		data    []byte
		written int
	)
	write := func(fd uintptr) (done bool) {
		written, _ = syscall.Write(int(fd), data)
		return true
	}
	return func(p []byte) int {
		data, written = p, 0
		_ = raw.Write(write)
		data = nil
		return max(written, 0)
	}
}
