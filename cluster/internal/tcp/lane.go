package tcp

import (
	"bufio"
	"net"
	"sync"
	"time"

	"github.com/tensortroupe/troupe/actors/network"
)

const (
	urgentLane = iota
	bulkLane
	laneCount
)

// burstGap is how soon after the last a frame counts as part of a burst.
const burstGap = 3 * time.Microsecond

// lane sends frames on one connection. Its writer goroutine sends a burst of them in
// one system call. But waking it costs more than a small frame's whole journey, so
// a lone frame is written by its sender, if the socket takes it without waiting.
type lane struct {
	wake chan struct{}

	mu       sync.Mutex
	queued   []network.Frame
	writing  bool
	direct   *bufio.Writer // nil if the connection can't be written without waiting
	unsent   []byte        // what the socket wouldn't take of a direct write
	lastSent time.Time
}

func (q *lane) send(frame network.Frame) {
	q.mu.Lock()
	idle := q.direct != nil && !q.writing && len(q.queued)+len(q.unsent) == 0
	if idle && time.Since(q.lastSent) > burstGap && writeFrame(q.direct, frame) == nil {
		_ = q.direct.Flush() // An impatient write never fails.
		frame.Release()
	} else {
		frame.Tensors = nil // In case it could not be encoded: the writer will find that out too, and end the link.
		q.queued = append(q.queued, frame)
	}
	q.lastSent = time.Now()
	waiting := len(q.queued)+len(q.unsent) > 0
	q.mu.Unlock()
	if waiting {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

// impatientWriter leaves what the socket won't take at once for the lane's writer. The lane's lock is held.
type impatientWriter struct {
	*lane
	try func([]byte) int
}

func (w impatientWriter) Write(data []byte) (int, error) {
	written := 0
	if len(w.unsent) == 0 {
		written = w.try(data)
	}
	w.unsent = append(w.unsent, data[written:]...)
	return len(data), nil
}

func (q *lane) allowDirectWrites(conn net.Conn) {
	if try := writeWithoutWaiting(conn); try != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.direct = bufio.NewWriter(impatientWriter{q, try})
	}
}

// write is the lane's writer.
func (q *lane) write(conn net.Conn, ended <-chan struct{}) error {
	w := bufio.NewWriterSize(conn, bufferSize)
	var batch []network.Frame
	for last := false; !last; {
		select {
		case <-q.wake:
		case <-ended:
			last = true
		}
		q.mu.Lock()
		unsent := q.unsent
		batch, q.queued, q.unsent, q.writing = q.queued, batch[:0], nil, true
		q.mu.Unlock()
		if err := writeAll(w, unsent, batch); err != nil {
			return err
		}
		clear(batch)
		q.mu.Lock()
		q.writing = false
		q.mu.Unlock()
	}
	return nil
}

func writeAll(w *bufio.Writer, unsent []byte, frames []network.Frame) error {
	if _, err := w.Write(unsent); err != nil {
		return err
	}
	for _, frame := range frames {
		if err := writeFrame(w, frame); err != nil {
			return err
		}
		frame.Release()
	}
	return w.Flush()
}
