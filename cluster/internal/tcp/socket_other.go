//go:build !linux

package tcp

import (
	"io"
	"net"
)

func newBriskReader(conn net.Conn, _ func() bool) io.Reader { return conn }

func stopPacingWithinHost(net.Conn) {}
