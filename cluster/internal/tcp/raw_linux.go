package tcp

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"github.com/tensortroupe/troupe/internal/race"
)

// An ordinary system call wakes the Go runtime's monitor thread if the process was idle, as a task
// is before most small frames. That is a quarter of a hop's time. A call that can't block may be raw instead.
func rawTransfer(call, fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// mayBeRaw is false for the race detector, which learns from ordinary calls that a write comes before its read.
const mayBeRaw = !race.Enabled

func writeNow(fd uintptr, p []byte) (int, error) {
	if !mayBeRaw {
		return syscall.Write(int(fd), p)
	}
	return rawTransfer(syscall.SYS_WRITE, fd, p)
}

// maxMonitorSleep bounds the monitor's sleep after a raw read. The frame may start kernels on every
// core, and then only the monitor can make room for the reader of an abort or a heartbeat.
const maxMonitorSleep = 10 * time.Millisecond

// rawReader reads a socket with raw calls, for as long as a timer is set. The monitor sleeps no later than any timer.
type rawReader struct {
	socket  syscall.RawConn
	attempt func(fd uintptr) (done bool) // await, bound once
	timer   *time.Timer
	rawEnds time.Time
	isDue   bool // bytes are about to come
	spinner spinner

	buffer []byte
	count  int
	err    error
}

// newRawReader also returns a hint, which makes the next read spin before it sleeps.
func newRawReader(conn net.Conn) (_ io.Reader, expectSoon func()) {
	socket := bareSocket(conn)
	if socket == nil {
		return conn, func() {}
	}
	r := &rawReader{socket: socket, timer: time.AfterFunc(0, func() {})}
	r.attempt = r.await
	return r, func() { r.isDue = true }
}

func (r *rawReader) await(fd uintptr) (done bool) {
	done = r.isDue && r.spinner.spin(func() bool { return r.try(fd) })
	r.isDue = false
	return done || r.try(fd)
}

func (r *rawReader) try(fd uintptr) (done bool) {
	if now := time.Now(); mayBeRaw && now.Before(r.rawEnds) {
		r.count, r.err = rawTransfer(syscall.SYS_READ, fd, r.buffer)
	} else {
		r.rawEnds = now.Add(maxMonitorSleep)
		r.timer.Reset(maxMonitorSleep)
		r.count, r.err = syscall.Read(int(fd), r.buffer) // It wakes the monitor, which sees the timer.
	}
	return r.err != syscall.EAGAIN //nolint:errorlint // It is not wrapped.
}

func (r *rawReader) Read(p []byte) (int, error) {
	r.buffer = p
	err := r.socket.Read(r.attempt)
	switch r.buffer = nil; {
	case err != nil:
		return 0, err
	case r.err != nil:
		return 0, os.NewSyscallError("read", r.err)
	case r.count == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return r.count, nil
}
