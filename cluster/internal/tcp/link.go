package tcp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensortroupe/troupe/actors/network"
)

// lingerTime is how long an ending link may go on sending, or reading, what was already on its way.
const lingerTime = 20 * time.Millisecond

// link is a connection for each lane. Its context ends when either breaks, or when it is closed.
type link struct {
	network   *Network
	ctx       context.Context
	end       context.CancelCauseFunc
	lanes     [laneCount]lane
	bulkBytes atomic.Uint64
}

func (n *Network) newLink() *link {
	l := &link{network: n}
	l.ctx, l.end = context.WithCancelCause(n.ctx)
	for i := range l.lanes {
		l.lanes[i].wake, l.lanes[i].turns = make(chan struct{}, 1), &n.turns
	}
	return l
}

func (l *link) Send(frame network.Frame) {
	if frame.GetBulk() {
		l.lanes[bulkLane].send(frame)
	} else {
		l.lanes[urgentLane].send(frame)
	}
}

func (l *link) Close() { l.end(net.ErrClosed) }

// run carries frames until the link ends, and then closes the connections and tells the receiver.
func (l *link) run(conns [laneCount]net.Conn, receiver network.Receiver) {
	var writers, readers sync.WaitGroup
	stopPacingWithinHost(conns[bulkLane])
	l.lanes[urgentLane].allowDirectWrites(conns[urgentLane])
	for i, conn := range conns {
		writers.Go(func() { l.end(l.lanes[i].write(conn, l.ctx.Done())) })
	}
	readers.Go(func() { l.end(l.readUrgent(conns[urgentLane], receiver)) })
	readers.Go(func() { l.end(l.read(countingReader{conns[bulkLane], &l.bulkBytes}, receiver.Received)) })
	<-l.ctx.Done()
	for _, conn := range conns {
		conn.SetDeadline(time.Now().Add(lingerTime)) //nolint:errcheck // It fails only if the connection has ended too.
	}
	writers.Wait()
	if !errors.Is(context.Cause(l.ctx), net.ErrClosed) {
		readers.Wait() // One lane may end before the other's last frames are read.
	}
	for _, conn := range conns {
		conn.Close()
	}
	readers.Wait()
	receiver.Lost(context.Cause(l.ctx))
}

// BulkBytes implements [network.Metered].
func (l *link) BulkBytes() uint64 { return l.bulkBytes.Load() }

type countingReader struct {
	io.Reader
	count *atomic.Uint64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(uint64(n))
	return n, err
}

// readUrgent expects the next frame very soon after a turn in which it both got and wrote a loop's values.
func (l *link) readUrgent(conn net.Conn, receiver network.Receiver) error {
	r, expectSoon := newRawReader(conn)
	return l.read(r, func(frame network.Frame) {
		if !isOfLoop(frame) {
			receiver.Received(frame)
		} else if l.network.turns.take(func() { receiver.Received(frame) }) {
			expectSoon()
		}
	})
}

func (l *link) read(conn io.Reader, receive func(network.Frame)) error {
	r := bufio.NewReaderSize(conn, bufferSize)
	for {
		frame, err := readFrame(r, &l.network.Pool)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("the other side closed the connection")
		} else if err != nil {
			return err
		}
		receive(frame)
	}
}
