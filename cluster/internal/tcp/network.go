// Package tcp carries frames between tasks over TCP.
//
// A link is two connections, one for each lane. Each starts with a preamble: four
// magic bytes, which tell it from other protocols on the port; its lane; and a
// random id, which pairs it with the other. The node answers with a welcome, or
// says that only one side has TLS, or that it doesn't serve this user. With TLS, all of this goes inside it.
package tcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	magic = "TRUP"
	// pairingTime is how long an accepted connection may take to give its preamble and be joined by its other lane.
	pairingTime = 10 * time.Second
	// acceptRetry is the pause after a failure such as running out of file descriptors.
	acceptRetry = 50 * time.Millisecond
)

type linkID [16]byte

// Network is a [network.Network]. It is safe for concurrent use.
type Network struct {
	// Set these before the first Dial or Serve.
	TLS *tls.Config    // for both ends of every connection; nil means none
	Log zerolog.Logger // is told of connections that are refused
	// Silence, if set, is how long a task that has taken a connection may take to welcome it.
	Silence time.Duration
	// OwnUserOnly refuses the connections that don't come from this process's user.
	OwnUserOnly bool
	// GRPC, if set, gets each connection that speaks HTTP/2.
	GRPC GRPC
	// Connect makes one lane's connection; by default, over TCP.
	Connect func(ctx context.Context, address string) (net.Conn, error)
	// Pool has the memory of the tensors that arrive. Its Limit is asked before any is taken.
	Pool tensor.Pool

	ctx      context.Context
	cancel   context.CancelCauseFunc
	turns    turns
	listener net.Listener

	mu       sync.Mutex
	running  sync.WaitGroup
	unpaired map[linkID]chan net.Conn
}

// New returns a network that can dial.
func New() *Network {
	n := &Network{Connect: connect, unpaired: map[linkID]chan net.Conn{}}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	return n
}

// start runs f unless the network is closed, and reports whether it does.
func (n *Network) start(f func()) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	open := n.ctx.Err() == nil
	if open {
		n.running.Go(f)
	}
	return open
}

// Dial implements [network.Network].
func (n *Network) Dial(address string, receiver network.Receiver) network.Link {
	l := n.newLink()
	n.start(func() {
		if conns, err := n.dialLanes(l.ctx, address); err != nil {
			receiver.Lost(err)
		} else {
			l.run(conns, receiver)
		}
	})
	return l
}

func connect(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (n *Network) dialLanes(ctx context.Context, address string) (conns [laneCount]net.Conn, err error) {
	var id linkID
	rand.Read(id[:])
	for lane := range conns {
		if conns[lane], err = n.DialConn(ctx, address); err == nil {
			err = n.handshake(ctx, conns[lane], byte(lane), id)
		}
		if err != nil {
			closeAll(conns)
			return conns, err
		}
	}
	return conns, nil
}

// handshake sends the preamble, and waits for the welcome.
func (n *Network) handshake(ctx context.Context, conn net.Conn, lane byte, id linkID) error {
	if n.Silence > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, n.Silence, network.ErrSilent)
		defer cancel()
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var answer [len(welcome)]byte
	_, err := conn.Write(append(append([]byte(magic), lane), id[:]...))
	if err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if string(answer[:]) != welcome {
		return refusal(string(answer[:]), err)
	}
	return nil
}

func closeAll(conns [laneCount]net.Conn) {
	for _, conn := range conns {
		if conn != nil {
			conn.Close()
		}
	}
}

// Serve accepts links until StopServing or Close. It may be called once.
func (n *Network) Serve(listener net.Listener, accept network.Acceptor) {
	n.listener = listener
	n.start(func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed) || err != nil && n.ctx.Err() != nil:
				return
			case err != nil:
				time.Sleep(acceptRetry)
			case !n.start(func() { n.admit(conn, accept) }):
				conn.Close()
			}
		}
	})
}

// admit runs a link if the connection is its urgent lane, and hands it over if it is its bulk one.
func (n *Network) admit(raw net.Conn, accept network.Acceptor) {
	ctx, cancel := context.WithTimeout(n.ctx, pairingTime)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	conn := n.secureAccepted(ctx, raw)
	if conn == nil {
		raw.Close()
		return
	}
	var preamble [len(magic) + 1 + len(linkID{})]byte
	_, err := io.ReadFull(conn, preamble[:])
	if string(preamble[:len(tlsHandshake)]) == tlsHandshake {
		n.refuse(conn, lacksTLS, errors.New("the other side uses TLS, and this node has none"))
	}
	if n.GRPC != nil && err == nil && strings.HasPrefix(http2Preface, string(preamble[:])) {
		n.admitGRPC(ctx, prefixedConn{conn, io.MultiReader(bytes.NewReader(preamble[:]), conn)}, keep)
		return
	}
	lane := preamble[len(magic)]
	isLink := err == nil && string(preamble[:len(magic)]) == magic && lane < laneCount
	if isLink {
		if err = n.checkUser(conn); err != nil {
			n.refuse(conn, wrongUser, err)
		}
	}
	if !keep() || !isLink || err != nil {
		conn.Close()
		return
	}
	io.WriteString(conn, welcome) //nolint:errcheck // The link's reader finds out too.
	other, paired := n.pair(ctx, linkID(preamble[len(magic)+1:]), lane, conn)
	if !paired {
		conn.Close()
	} else if lane == urgentLane {
		conns, l := [laneCount]net.Conn{urgentLane: conn, bulkLane: other}, n.newLink()
		defer l.Close()
		if receiver := accept(l); receiver != nil {
			l.run(conns, receiver)
		} else {
			closeAll(conns)
		}
	}
}

// pair passes a link's bulk connection to the goroutine of its urgent one.
func (n *Network) pair(ctx context.Context, id linkID, lane byte, conn net.Conn) (bulk net.Conn, paired bool) {
	n.mu.Lock()
	if n.unpaired[id] == nil {
		n.unpaired[id] = make(chan net.Conn)
	}
	give, take := n.unpaired[id], n.unpaired[id]
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.unpaired, id)
	}()
	if lane == urgentLane {
		give = nil
	} else {
		take = nil
	}
	select {
	case give <- conn:
		return nil, true
	case bulk = <-take:
		return bulk, true
	case <-ctx.Done():
		return nil, false
	}
}

// StopServing frees the port. Links stay up.
func (n *Network) StopServing() {
	if n.listener != nil {
		n.listener.Close()
	}
}

// Close ends every link, and returns when the network has no goroutine or socket left.
func (n *Network) Close() {
	n.StopServing()
	n.mu.Lock()
	n.cancel(net.ErrClosed)
	n.mu.Unlock()
	n.running.Wait()
}
