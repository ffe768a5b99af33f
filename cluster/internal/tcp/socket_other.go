//go:build !linux

package tcp

import (
	"io"
	"net"
)

func newRawReader(conn net.Conn) (_ io.Reader, expectSoon func()) { return conn, func() {} }

func stopPacingWithinHost(net.Conn) {}
