//go:build !unix

package tcp

import "net"

func writeWithoutWaiting(net.Conn) func([]byte) int { return nil }
