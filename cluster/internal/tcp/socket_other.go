//go:build !linux

package tcp

import (
	"io"
	"net"
)

func newBriskReader(conn net.Conn) io.Reader { return conn }

func stopPacingWithinHost(net.Conn) {}
