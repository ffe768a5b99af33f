package link

import (
	"context"
	"maps"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Inbound is a frame on its way down the actor tree.
type Inbound struct {
	network.Frame
	From   *Peer
	Reader wait.InlineWorker[executor.Run] // the goroutine that read it
}

// Answer answers a request, and takes over a reference to each value. It does nothing for any other frame.
func (m *Inbound) Answer(f *wire.Frame, values ...*tensor.Tensor) {
	if err := CheckSendable(values); err != nil && m.From.PID != nil {
		network.Frame{Values: values}.Release()
		f, values = Failed(m.From.env.At(err)), nil
	}
	if f.Answers = m.GetRequest(); f.Answers != 0 {
		m.From.Send(network.Frame{Frame: f, Values: values})
	}
}

// Failed returns a frame that carries an error.
func Failed(cause error) *wire.Frame {
	return &wire.Frame{Body: &wire.Frame_Failed{Failed: wire.Failure(cause)}}
}

// Refuse drops the frame, and tells its sender why if that one is waiting.
func (m *Inbound) Refuse(cause error) {
	m.Release()
	switch {
	case m.GetRequest() != 0:
		m.Answer(Failed(cause))
	case m.GetOpen() != nil: // As a tree that failed at once would.
		for _, f := range []*wire.Frame{Failed(cause), {Body: &wire.Frame_Stopped{Stopped: &wire.Stopped{}}}} {
			f.Context, f.Program, f.Tree = m.GetContext(), m.GetProgram(), m.GetTree()
			m.From.Send(network.Frame{Frame: f})
		}
	}
}

// Undelivered implements [shell.Returnable], so that nobody waits for an actor that has stopped.
func (m *Inbound) Undelivered() { m.Refuse(m.Dropped()) }

// Dropped returns the error for a frame whose actor has stopped.
func (m *Inbound) Dropped() error {
	env := m.From.env
	return env.At(errs.New(codes.Unavailable, "task %v is closing, or has just dropped this client's work", env.Name))
}

// CheckSendable returns an error if a link could not encode some tensors. The link would have no way to fail but to end.
func CheckSendable(values []*tensor.Tensor) (err error) {
	for i := 0; err == nil && i < len(values); i++ {
		if !values[i].DType().IsPlain() {
			err = values[i].CheckProto()
		}
	}
	return err
}

// Bytes returns the size of some tensors, without the contents of strings and variants.
func Bytes(values ...*tensor.Tensor) (bytes int) {
	for _, value := range values {
		bytes += value.Size() * value.DType().Size()
	}
	return bytes
}

// Listener is told, once, the answer to a request or why none will come. It must not block.
type Listener func(answer *Inbound, err error)

// Requests are those that wait for an answer on one link. The end of the link answers them all.
type Requests struct {
	mu    sync.Mutex
	last  uint64
	open  map[uint64]Listener
	ended error
}

// Expect returns the number of a new request. One that is never sent is a way to hear of the link's end.
func (r *Requests) Expect(l Listener) uint64 {
	r.mu.Lock()
	r.last++
	number, ended := r.last, r.ended
	if ended == nil {
		if r.open == nil {
			r.open = map[uint64]Listener{}
		}
		r.open[number] = l
	}
	r.mu.Unlock()
	if ended != nil {
		l(nil, ended)
	}
	return number
}

// Forget returns the request's listener, if it is still waiting.
func (r *Requests) Forget(number uint64) Listener {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.open[number]
	delete(r.open, number)
	return l
}

func (r *Requests) answer(m *Inbound) {
	switch l := r.Forget(m.GetAnswers()); {
	case l == nil:
		m.Release()
	case m.Refused != nil:
		l(nil, m.From.env.At(m.Refused))
	case m.GetFailed() != nil:
		l(nil, m.GetFailed().Err())
	default:
		l(m, nil)
	}
}

func (r *Requests) close(cause error) {
	r.mu.Lock()
	open := r.open
	r.open, r.ended = nil, cause
	r.mu.Unlock()
	for _, number := range slices.Sorted(maps.Keys(open)) {
		open[number](nil, cause)
	}
}

// Ask sends a request, and returns its number.
func (p *Peer) Ask(frame network.Frame, l Listener) uint64 {
	number := p.Requests.Expect(l)
	frame.Request = number
	p.Send(frame)
	return number
}

// RoundTrip sends a request and waits for the answer.
func (p *Peer) RoundTrip(ctx context.Context, f *wire.Frame) (*Inbound, error) {
	answered := new(wait.Promise[*Inbound])
	defer p.Requests.Forget(p.Ask(network.Frame{Frame: f}, func(m *Inbound, err error) { answered.Settle(m, err) }))
	return answered.Await(ctx, p.env.Scheduler, nil)
}

// FetchTensor is [Peer.RoundTrip] for a request whose answer is one tensor, which the caller must release.
func (p *Peer) FetchTensor(ctx context.Context, f *wire.Frame) (*tensor.Tensor, error) {
	m, err := p.RoundTrip(ctx, f)
	if err != nil {
		return nil, err
	}
	if len(m.Values) != 1 {
		return nil, taskenv.ErrMalformed
	}
	return m.Values[0], nil
}
