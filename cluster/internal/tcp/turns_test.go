package tcp

import (
	"bufio"
	"bytes"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/wire"
)

// watchedLink notes the numbers of the frames in each of its direct writes.
type watchedLink struct {
	*link
	writes [][]uint64
}

func watchLink(n *Network) *watchedLink {
	w := &watchedLink{link: n.newLink()}
	q := &w.lanes[urgentLane]
	q.direct = bufio.NewWriter(nonBlockingWriter{q, func(data []byte) int {
		var numbers []uint64
		_ = w.read(bytes.NewReader(data), func(frame network.Frame) { numbers = append(numbers, frame.GetSequence()) }) // It reads to the end.
		w.writes = append(w.writes, numbers)
		return len(data)
	}})
	return w
}

func (w *watchedLink) send(number uint64, frame network.Frame) {
	frame.Sequence, w.lanes[urgentLane].lastSent = number, time.Time{}
	w.Send(frame)
}

func valueOf(iteration uint64) network.Frame {
	return network.Frame{Frame: &wire.Frame{Body: &wire.Frame_Value{Value: &wire.Value{Key: "k", Iteration: iteration}}}}
}

type reaction func()

func (r reaction) Received(network.Frame) { r() }
func (reaction) Lost(error)               {}

// arrive has a new link of a network read one frame.
func arrive(t *testing.T, n *Network, frame network.Frame, react reaction) {
	t.Helper()
	near, far := net.Pipe()
	go func() {
		_ = writeAll(bufio.NewWriter(far), nil, []network.Frame{frame}) // The reaction shows that it came.
		far.Close()
	}()
	expect.Error(t, n.newLink().readUrgent(near, react), codes.Unknown, "closed the connection")
}

func TestOnlyALoopsValuesWaitAndOnlyForALoopsTurn(t *testing.T) {
	n := New()
	defer n.Close()
	for iteration, want := range [][2][][]uint64{
		{{{1}, {2}, {3}, {4}, {6}}, {{5}, {7}}},
		{{{1, 2}, {3}, {4, 6}}, {{5, 7}}},
	} {
		left, right := watchLink(n), watchLink(n)
		arrive(t, n, valueOf(uint64(iteration)), func() {
			left.send(1, valueOf(1))
			left.send(2, network.Frame{Frame: &wire.Frame{Body: &wire.Frame_Abort{Abort: &wire.Abort{}}}})
			left.send(3, valueOf(0))
			left.send(4, valueOf(2))
			right.send(5, valueOf(2))
			left.send(6, valueOf(3))
			right.send(7, valueOf(3))
		})
		expect.Equal(t, "the writes", [2][][]uint64{left.writes, right.writes}, want)
	}
}

func TestTheEndOfAnyTurnSendsWhatWaitsAndSaysIfItWasWritten(t *testing.T) {
	n := New()
	defer n.Close()
	direct, secured := watchLink(n), n.newLink()
	outer := n.turns.take(func() {
		expect.Equal(t, "whether the inner turn wrote", n.turns.take(func() { direct.send(1, valueOf(1)) }), true)
		expect.Equal(t, "the writes", direct.writes, [][]uint64{{1}})
		secured.Send(valueOf(1))
	})
	expect.Equal(t, "whether the outer one wrote, and the writer's summonses", []any{outer, len(secured.lanes[urgentLane].wake)}, []any{false, 1})
}

func TestAFrameThatCannotBeEncodedIsLeftToTheWriterWithThoseAfterIt(t *testing.T) {
	n := New()
	defer n.Close()
	l, bad := watchLink(n), valueOf(1)
	bad.GetValue().Key = "\xff"
	n.turns.take(func() {
		l.send(1, valueOf(1))
		l.send(2, bad)
		l.send(3, valueOf(1))
	})
	expect.Equal(t, "the writes", l.writes, [][]uint64{{1}})
	expect.Error(t, l.lanes[urgentLane].write(nil, nil), codes.Unknown, "UTF-8")
}
