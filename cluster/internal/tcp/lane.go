package tcp

import (
	"bufio"
	"net"
	"slices"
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

// lane sends frames on one connection. Its writer goroutine sends a burst of them in one system
// call. But waking it costs more than a small frame's whole journey, so a lone frame, or
// those of one of the [turns], are written by their sender, if the socket takes them without waiting.
type lane struct {
	wake  chan struct{}
	turns *turns

	mu       sync.Mutex
	queued   []network.Frame
	woken    bool          // the writer has been woken, and has yet to take the queue
	writing  bool          // it has taken it
	direct   *bufio.Writer // nil if the connection can't be written without waiting
	unsent   []byte        // what the socket wouldn't take of a direct write
	lastSent time.Time
}

func (q *lane) send(frame network.Frame) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queued = append(q.queued, frame)
	if !q.turns.postpone(q, frame) {
		q.dispatch()
	}
}

// sendPostponed reports whether it wrote something itself, and left nothing to the writer.
func (q *lane) sendPostponed() (written bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queued) == 0 {
		return false
	}
	q.dispatch()
	return !q.woken
}

// dispatch writes the queue, or leaves it to the writer. The lock is held.
func (q *lane) dispatch() {
	if q.direct != nil && !q.woken && !q.writing && time.Since(q.lastSent) > burstGap {
		q.writeDirectly()
	}
	q.lastSent = time.Now()
	if !q.woken && len(q.queued)+len(q.unsent) > 0 {
		q.woken = true
		q.wake <- struct{}{} // It is empty unless the writer has been woken.
	}
}

func (q *lane) writeDirectly() {
	written := 0
	for _, frame := range q.queued {
		if writeFrame(q.direct, frame) != nil { // It could not be encoded. The writer will find that out too, and end the link.
			frame.Tensors = nil
			break
		}
		frame.Release()
		written++
	}
	_ = q.direct.Flush() // A non-blocking write never fails.
	q.queued = slices.Delete(q.queued, 0, written)
}

// nonBlockingWriter leaves what the socket won't take at once for the lane's writer. The lane's lock is held.
type nonBlockingWriter struct {
	*lane
	try func([]byte) int
}

func (w nonBlockingWriter) Write(data []byte) (int, error) {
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
		q.direct = bufio.NewWriterSize(nonBlockingWriter{q, try}, bufferSize)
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
		batch, q.queued, q.unsent = q.queued, batch[:0], nil
		q.woken, q.writing = last, true // After the last batch, nobody is left to wake.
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
