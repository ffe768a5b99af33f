package tcp

import (
	"net"
	"syscall"
)

// stopPacingWithinHost replaces the system's congestion control if no network lies between a connection's ends.
// BBR spaces packets out even there, which slows a large tensor by a fifth. Reno doesn't, and anyone may choose it.
func stopPacingWithinHost(conn net.Conn) {
	if encrypted, ok := conn.(secured); ok {
		conn = encrypted.NetConn()
	}
	if socket := bareSocket(conn); socket != nil && isWithinHost(conn.LocalAddr().(*net.TCPAddr).IP, conn.RemoteAddr().(*net.TCPAddr).IP) {
		_ = socket.Control(func(fd uintptr) { // If it fails, the link is only slower.
			_ = syscall.SetsockoptString(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CONGESTION, "reno")
		})
	}
}

func isWithinHost(local, remote net.IP) bool { return remote.IsLoopback() || remote.Equal(local) }
