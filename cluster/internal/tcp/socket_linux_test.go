package tcp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tensortroupe/troupe/internal/expect"
)

func socketPair(t *testing.T) (near, far *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	expect.OK(t, err)
	defer listener.Close()
	near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	expect.OK(t, err)
	far, err = listener.AcceptTCP()
	expect.OK(t, err)
	t.Cleanup(func() { closeAll([laneCount]net.Conn{near, far}) })
	return near, far
}

func TestABriskReaderGetsEveryByteAndThenTheEnd(t *testing.T) {
	near, far := socketPair(t)
	sent := bytes.Repeat([]byte("0123456789"), 200_000)
	go func() {
		_, _ = far.Write(sent) // The reader notices what is missing.
		far.Close()
	}()
	got, err := io.ReadAll(newBriskReader(near))
	if err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes of %d, and %v", len(got), len(sent), err)
	}
}

func TestABriskReaderReportsADeadlineAndAReset(t *testing.T) {
	near, far := socketPair(t)
	r := newBriskReader(near)
	expect.OK(t, near.SetReadDeadline(time.Now().Add(time.Millisecond)))
	if _, err := r.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v past the deadline", err)
	}
	expect.OK(t, errors.Join(near.SetReadDeadline(time.Time{}), far.SetLinger(0), far.Close()))
	if _, err := r.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v after a reset", err)
	}
}

func TestCongestionControlChangesOnlyWithinAHost(t *testing.T) {
	near, _ := socketPair(t)
	stopPacingWithinHost(near)
	expect.OK(t, bareSocket(near).Control(func(fd uintptr) {
		name, err := unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION)
		expect.OK(t, err)
		expect.Equal(t, "the congestion control", strings.TrimRight(name, "\x00"), "reno")
	}))
	own := net.IPv4(192, 0, 2, 1)
	expect.Equal(t, "to its own address", isWithinHost(own, own), true)
	expect.Equal(t, "to another", isWithinHost(own, net.IPv4(192, 0, 2, 2)), false)
}
