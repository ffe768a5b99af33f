// Package usertest lets a test connect to its own servers as another user.
package usertest

import (
	"context"
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/tensortroupe/troupe/internal/peeruser"
)

// Other is the ID of the other user.
const Other = 54321

// Dialer returns a function that dials TCP as [Other]. It skips the test unless that runs as root, on Linux.
func Dialer(t *testing.T) func(ctx context.Context, address string) (net.Conn, error) {
	t.Helper()
	if !peeruser.Available() || os.Geteuid() != 0 {
		t.Skip("only root on Linux can connect as another user")
	}
	return func(ctx context.Context, address string) (net.Conn, error) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := setThreadUser(Other); err != nil {
			return nil, err
		}
		defer setThreadUser(0) //nolint:errcheck // Root can always go back.
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
}
