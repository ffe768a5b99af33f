package hosted

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/tensortroupe/troupe/messages/wire"
)

// Package remote has one queue for each peer, no back-pressure, and a limit of 4 MiB on
// a batch of messages. So a stream cuts its bytes small, and has few pieces on their way.
const (
	pieceSize = 64 << 10
	window    = 8
)

// The causes of an end that the other side needn't be told of.
var (
	errDisconnected = errors.New("remote lost its connection to that actor system")
	errUnknown      = errors.New("that actor system doesn't know this link: its task is not running, or has restarted")
	errHungUp       = errors.New("the other side closed the connection")
)

// stream is a [net.Conn] made of messages. It ends at the first that is lost.
type stream struct {
	net.Conn // its user's end of a pipe
	pumped   net.Conn
	address  string
	ctx      context.Context
	cancel   context.CancelCauseFunc
	answered chan struct{}
	credits  chan struct{}
	incoming chan []byte // closed after the last piece

	mu   sync.Mutex // keeps pieces in the order of their numbers
	sent uint64
	post func(*wire.Piece)

	// Only the network's actor uses these.
	received uint64
	hasLast  bool
}

func newStream(address string, post func(*wire.Piece)) *stream {
	s := &stream{
		address: address, post: post,
		answered: make(chan struct{}), credits: make(chan struct{}, window), incoming: make(chan []byte, window),
	}
	s.Conn, s.pumped = net.Pipe()
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

func (s *stream) Read(p []byte) (int, error) { return s.explain(s.Conn.Read(p)) }

func (s *stream) Write(p []byte) (int, error) { return s.explain(s.Conn.Write(p)) }

func (s *stream) explain(n int, err error) (int, error) {
	if err != nil && s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	return n, err
}

func (s *stream) Close() error {
	s.end(net.ErrClosed)
	return s.Conn.Close()
}

func (s *stream) end(cause error) {
	s.cancel(cause)
	s.pumped.Close()
}

func (s *stream) send(piece *wire.Piece) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent++
	piece.Number = s.sent
	s.post(piece)
}

// run carries bytes both ways until the stream ends.
func (s *stream) run() {
	s.send(&wire.Piece{Credit: window})
	var delivering sync.WaitGroup
	delivering.Go(s.deliver)
	s.forward()
	delivering.Wait()
	if cause := context.Cause(s.ctx); !errors.Is(cause, errDisconnected) && !errors.Is(cause, errUnknown) && !errors.Is(cause, errHungUp) {
		s.send(&wire.Piece{Last: true})
	}
}

// forward takes a credit before it reads, so that whatever was written before a Close is sent.
func (s *stream) forward() {
	buffer := make([]byte, pieceSize)
	for {
		select {
		case <-s.credits:
		case <-s.ctx.Done():
			return
		}
		n, err := s.pumped.Read(buffer)
		if err != nil {
			return
		}
		if n > 0 {
			s.send(&wire.Piece{Data: bytes.Clone(buffer[:n])})
		} else {
			s.grant(1)
		}
	}
}

func (s *stream) deliver() {
	for delivered := 1; ; delivered++ {
		select {
		case data, more := <-s.incoming:
			if !more {
				s.end(errHungUp)
				return
			}
			if _, err := s.pumped.Write(data); err != nil {
				return
			}
		case <-s.ctx.Done():
			return
		}
		if delivered%(window/2) == 0 {
			s.send(&wire.Piece{Credit: window / 2})
		}
	}
}

func (s *stream) grant(credit uint32) {
	for range min(credit, window) {
		select {
		case s.credits <- struct{}{}:
		default:
		}
	}
}

// arrive takes in a piece, and never blocks.
func (s *stream) arrive(piece *wire.Piece) {
	switch number := piece.GetNumber(); {
	case s.hasLast:
	case number == 0:
		s.end(errUnknown)
	case number != s.received+1:
		s.end(fmt.Errorf("remote lost messages: number %d came after %d", number, s.received))
	case len(piece.GetData()) > 0 && len(s.incoming) == window:
		s.end(errors.New("the other side sent more chunks than the flow-control window allows"))
	default:
		if s.received++; s.received == 1 {
			close(s.answered)
		}
		s.grant(piece.GetCredit())
		if len(piece.GetData()) > 0 {
			s.incoming <- piece.GetData()
		}
		if s.hasLast = piece.GetLast(); s.hasLast {
			close(s.incoming)
		}
	}
}
