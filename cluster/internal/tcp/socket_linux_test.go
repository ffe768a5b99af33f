package tcp

import (
	"bytes"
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

func everyOtherTime() func() bool {
	due := false
	return func() bool {
		due = !due
		return due
	}
}

func TestABriskReaderGetsEveryByteAndThenTheEnd(t *testing.T) {
	near, far := socketPair(t)
	sent := bytes.Repeat([]byte("0123456789"), 200_000)
	go func() {
		_, _ = far.Write(sent) // The reader notices what is missing.
		far.Close()
	}()
	got, err := io.ReadAll(newBriskReader(near, everyOtherTime()))
	if err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes of %d, and %v", len(got), len(sent), err)
	}
}

func TestABriskReaderReportsADeadlineAndAReset(t *testing.T) {
	near, far := socketPair(t)
	r := newBriskReader(near, everyOtherTime())
	expect.OK(t, near.SetReadDeadline(time.Now().Add(time.Millisecond)))
	if _, err := r.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v past the deadline", err)
	}
	expect.OK(t, errors.Join(near.SetReadDeadline(time.Time{}), far.SetLinger(0), far.Close()))
	if _, err := r.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v after a reset", err)
	}
}

func TestASpinnerRestsLongerAfterEachFailureAndRecovers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var s spinner
	// rest returns how many waits are declined before the next spin, which is given an outcome.
	rest := func(succeeds bool) (declined int) {
		for tried := false; ; declined++ {
			if done := s.spin(func() bool { tried = true; return succeeds }); tried {
				expect.Equal(t, "the outcome", done, succeeds)
				return declined
			}
		}
	}
	var rests []int
	for range 11 {
		rests = append(rests, rest(false))
	}
	expect.Equal(t, "the rests", rests, []int{0, 1, 3, 7, 15, 31, 63, 127, 255, longestRest, longestRest})
	for range 10 {
		rest(true)
	}
	expect.Equal(t, "the rests round one more failure", []int{rest(false), rest(true), rest(true)}, []int{0, 1, 0})
}

func TestOnlyOneGoroutineSpinsAndNeverOnTheOnlyCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	spins := func() bool { return new(spinner).spin(func() bool { return true }) }
	expect.Equal(t, "whether one spins and a second doesn't", new(spinner).spin(func() bool { return !spins() }), true)
	runtime.GOMAXPROCS(1)
	expect.Equal(t, "whether one spins on the only core", spins(), false)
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
