// Package hosted runs a task inside an application's own Proto.Actor system. Its
// frames travel over that system's remote, and its cluster's members say where the
// other tasks are. An application that has no use for those packages is better
// served by Troupe's own links.
package hosted

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/internal/tcp"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

const (
	// actorName is the one actor that other systems send to.
	actorName = "troupe"
	// answerTimeout ends one attempt to dial, since a system that has no task yet says nothing.
	answerTimeout = time.Second
	// backlog is how many dialled streams may wait to be accepted. More are refused.
	backlog = 256
)

// Network is a [cluster.Network] whose addresses are those of actor systems. It frames
// links as TCP does, but each lane is a stream of messages between two actors.
type Network struct {
	system       *actor.ActorSystem
	links        *tcp.Network
	pid          *actor.PID
	subscription *eventstream.Subscription
	pumps        sync.WaitGroup
	closed       sync.Once

	mu       sync.Mutex
	streams  map[uint64]*stream // nil once it is closed
	listener *tcp.Listener      // nil until it serves
}

var _ cluster.LimitedNetwork = (*Network)(nil)

// NewNetwork returns the network of a system whose remote has started. A system can have one at a time.
func NewNetwork(system *actor.ActorSystem) (*Network, error) {
	if _, _, err := net.SplitHostPort(system.Address()); err != nil {
		return nil, errs.New(codes.FailedPrecondition, "the actor system has no address: start its remote or its cluster first")
	}
	n := &Network{system: system, links: tcp.New(), streams: map[uint64]*stream{}}
	n.links.Connect = n.connect
	var err error
	if n.pid, err = system.Root.SpawnNamed(actor.PropsFromFunc(n.receive), actorName); err != nil {
		return nil, errs.New(codes.AlreadyExists, "the actor system already has an actor named %q: it can host one task or client at a time", actorName)
	}
	n.subscription = system.EventStream.Subscribe(func(event any) {
		if ended, ok := event.(*remote.EndpointTerminatedEvent); ok {
			n.disconnect(ended.Address)
		}
	})
	return n, nil
}

// Dial implements [network.Network].
func (n *Network) Dial(address string, receiver network.Receiver) network.Link {
	return n.links.Dial(address, receiver)
}

// Limit implements [cluster.LimitedNetwork].
func (n *Network) Limit(memory func(bytes int, allocate func()) error, silence time.Duration) {
	n.links.Pool.Limit, n.links.Silence = memory, silence
}

// Serve accepts links until Close. It may be called once.
func (n *Network) Serve(accept network.Acceptor) {
	l := tcp.NewListener(backlog)
	n.links.Serve(l, accept)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listener = l
}

// Close ends every link, and leaves the system and its remote running. It may be called again.
func (n *Network) Close() {
	n.closed.Do(func() {
		n.links.Close()
		n.mu.Lock()
		for _, s := range n.streams {
			s.Close()
		}
		n.streams = nil
		n.mu.Unlock()
		n.pumps.Wait()
		n.system.EventStream.Unsubscribe(n.subscription)
		n.system.Root.StopFuture(n.pid).Wait() //nolint:errcheck // The actor never blocks.
	})
}

func (n *Network) connect(ctx context.Context, address string) (net.Conn, error) {
	n.mu.Lock()
	s := n.open(rand.Uint64()&^1, address)
	n.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	select {
	case <-s.answered:
		return s, nil
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	case <-ctx.Done():
		s.Close()
		return nil, errors.New("no hosted task answered at that address")
	}
}

// open starts one end of a stream. The caller holds the lock.
func (n *Network) open(id uint64, address string) *stream {
	s := newStream(address, func(piece *wire.Piece) { n.send(address, id, piece) })
	n.streams[id] = s
	n.pumps.Go(func() {
		s.run()
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.streams, id)
	})
	return s
}

// send sends to the other end of a stream.
func (n *Network) send(address string, id uint64, piece *wire.Piece) {
	piece.Stream, piece.From = id^1, n.system.Address()
	n.system.Root.Send(actor.NewPID(address, actorName), piece)
}

func (n *Network) receive(ctx actor.Context) {
	piece, ok := ctx.Message().(*wire.Piece)
	if !ok {
		return
	}
	if s := n.streamFor(piece); s != nil {
		s.arrive(piece)
	} else if piece.GetNumber() != 0 && !piece.GetLast() {
		n.send(piece.GetFrom(), piece.GetStream(), &wire.Piece{})
	}
}

// streamFor returns the stream that a piece belongs to or opens, or nil.
func (n *Network) streamFor(piece *wire.Piece) *stream {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.streams[piece.GetStream()]
	opens := s == nil && piece.GetNumber() == 1 && piece.GetStream()&1 == 1
	if opens && n.streams != nil && n.listener != nil && n.listener.HasRoom() {
		s = n.open(piece.GetStream(), piece.GetFrom())
		n.listener.Give(s)
	}
	return s
}

// disconnect ends the streams to a system that remote has lost, with whatever was on its way there.
func (n *Network) disconnect(address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.streams {
		if s.address == address {
			s.end(errDisconnected)
		}
	}
}
