// Package peeruser finds the user at the other end of a TCP connection within this machine.
package peeruser

import (
	"errors"
	"fmt"
	"net"
	"os"
)

// errNoSocket means that the other end is on another machine, or has hung up.
var errNoSocket = errors.New("no process on this machine has the other end open")

// Available reports whether the system can tell who connects. Only Linux can, and not in every sandbox.
func Available() bool { return available() }

// Check returns nil if a connection that was accepted comes from this process's own user.
// Where [Available] is false, it refuses everyone.
func Check(local, remote net.Addr) error {
	here, isTCP := local.(*net.TCPAddr)
	there, isPeerTCP := remote.(*net.TCPAddr)
	if !isTCP || !isPeerTCP {
		return errors.New("the connection is not over TCP, so its user is unknown")
	}
	switch user, err := ownerOf(there.AddrPort(), here.AddrPort()); {
	case err != nil:
		return fmt.Errorf("the connection's user is unknown: %w", err)
	case user != os.Geteuid():
		return fmt.Errorf("the connection is from user %d, but this process runs as user %d", user, os.Geteuid())
	}
	return nil
}
