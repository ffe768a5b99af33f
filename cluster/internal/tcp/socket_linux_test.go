package tcp

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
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

func TestARawReaderGetsEveryByteAndThenTheEnd(t *testing.T) {
	near, far := socketPair(t)
	sent := bytes.Repeat([]byte("0123456789"), 200_000)
	go func() {
		_, _ = far.Write(sent) // The reader notices what is missing.
		far.Close()
	}()
	r, expectSoon := newRawReader(near)
	expectSoon()
	got, err := io.ReadAll(r)
	if err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes of %d, and %v", len(got), len(sent), err)
	}
}

func TestARawReaderReportsADeadlineAndAReset(t *testing.T) {
	near, far := socketPair(t)
	r, _ := newRawReader(near)
	expect.OK(t, near.SetReadDeadline(time.Now().Add(time.Millisecond)))
	if _, err := r.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v past the deadline", err)
	}
	expect.OK(t, errors.Join(near.SetReadDeadline(time.Time{}), far.SetLinger(0), far.Close()))
	if _, err := r.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v after a reset", err)
	}
}

func TestAHintMakesOneReadSpin(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	near, far := socketPair(t)
	_, err := far.Write([]byte("abc"))
	expect.OK(t, err)
	r, expectSoon := newRawReader(near)
	var spins []int
	for i := range 3 {
		if i == 1 {
			expectSoon()
		}
		_, err := r.Read(make([]byte, 1))
		expect.OK(t, err)
		spins = append(spins, r.(*rawReader).spinner.streak)
	}
	expect.Equal(t, "the spins so far", spins, []int{0, 1, 1})
}

func TestASpinnerDeclinesMoreAfterEachFailureAndOnceInAStreak(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var s spinner
	// declined gives some spins an outcome, and returns how many waits were declined before each.
	declined := func(spins int, succeed bool) []int {
		counts := make([]int, spins)
		for i := 0; i < spins; {
			tried := false
			expect.Equal(t, "the outcome", s.spin(func() bool { tried = true; return succeed }), tried && succeed)
			if tried {
				i++
			} else {
				counts[i]++
			}
		}
		return counts
	}
	expect.Equal(t, "before failures", declined(11, false), []int{0, 1, 3, 7, 15, 31, 63, 127, 255, maxPenalty, maxPenalty})
	expect.Equal(t, "before successes", declined(10, true), []int{maxPenalty, 0, 0, 0, 0, 0, 0, 0, 1, 0})
	declined(40, true)
	expect.Equal(t, "before failures after many successes", declined(3, false), []int{0, 1, 3})
}

func TestOnlyOneGoroutineSpinsAndNeverOnTheOnlyCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	spins := func() bool { return new(spinner).spin(func() bool { return true }) }
	expect.Equal(t, "whether one spins and a second doesn't", new(spinner).spin(func() bool { return !spins() }), true)
	runtime.GOMAXPROCS(1)
	expect.Equal(t, "whether one spins on the only core", spins(), false)
}

func TestCongestionControlChangesOnlyWithinAHost(t *testing.T) {
	for name, config := range map[string]*tls.Config{"without TLS": nil, "with TLS": {}} {
		near, _ := socketPair(t)
		n := &Network{TLS: config, Connect: func(context.Context, string) (net.Conn, error) { return near, nil }}
		conn, err := n.DialConn(t.Context(), near.RemoteAddr().String())
		expect.OK(t, err)
		expect.OK(t, bareSocket(near).Control(func(fd uintptr) {
			_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "cubic") // The system's default may be Reno.
			stopPacingWithinHost(conn)
			chosen, err := unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION)
			expect.OK(t, err)
			expect.Equal(t, "the congestion control "+name, strings.TrimRight(chosen, "\x00"), "reno")
		}))
	}
	own := net.IPv4(192, 0, 2, 1)
	expect.Equal(t, "to its own address", isWithinHost(own, own), true)
	expect.Equal(t, "to another", isWithinHost(own, net.IPv4(192, 0, 2, 2)), false)
}
