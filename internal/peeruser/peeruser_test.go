package peeruser_test

import (
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/tensortroupe/troupe/internal/peeruser"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/usertest"
)

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	if !peeruser.Available() {
		t.Skip("this system can't tell who connects")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func accept(t *testing.T, listener net.Listener) net.Conn {
	t.Helper()
	conn, err := listener.Accept()
	expect.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func check(conn net.Conn) error { return peeruser.Check(conn.LocalAddr(), conn.RemoteAddr()) }

func TestTheOwnUserPassesOnlyWhileItsSocketIsOpen(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener := listen(t, address)
			dialled, err := net.Dial("tcp", listener.Addr().String())
			expect.OK(t, err)
			conn := accept(t, listener)
			expect.OK(t, check(conn))
			dialled.Close()
			_, err = io.ReadAll(conn)
			expect.OK(t, err)
			expect.Contains(t, fmt.Sprint(check(conn)), "no process")
		})
	}
}

func TestAListenerIsNotTakenForAConnection(t *testing.T) {
	here, there := listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0")
	expect.Contains(t, fmt.Sprint(peeruser.Check(here.Addr(), there.Addr())), "no process")
}

func TestAnotherUserIsNamed(t *testing.T) {
	listener := listen(t, "127.0.0.1:0")
	dialled, err := usertest.Dialer(t)(t.Context(), listener.Addr().String())
	expect.OK(t, err)
	defer dialled.Close()
	expect.Contains(t, fmt.Sprint(check(accept(t, listener))), fmt.Sprint("from user ", usertest.Other))
}
