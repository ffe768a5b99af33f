package link

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/wire"
)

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
