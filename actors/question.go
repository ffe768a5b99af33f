package actors

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// arrival is a frame on its way down the tree.
type arrival struct {
	network.Frame
	from   *peer
	reader lender[executor.Run]
}

// isFromClient reports whether the frame makes its context, and renews its lease.
func (m *arrival) isFromClient() bool {
	return m.GetAttach() != nil || m.GetOpen() != nil && !m.GetOpen().GetDelegated()
}

// answer takes over a holding of each value.
func (m *arrival) answer(f *wire.Frame, values ...*tensor.Tensor) {
	if f.Answers = m.GetQuestion(); f.Answers != 0 {
		m.from.send(network.Frame{Frame: f, Values: values})
	}
}

// refuse drops the frame, and tells its sender why if that one is waiting.
func (m *arrival) refuse(cause error) {
	m.Release()
	failed := &wire.Frame{Body: &wire.Frame_Failed{Failed: wire.Failure(cause)}}
	switch {
	case m.GetQuestion() != 0:
		m.answer(failed)
	case m.GetOpen() != nil: // As a tree that failed at once would.
		for _, f := range []*wire.Frame{failed, {Body: &wire.Frame_Stopped{Stopped: &wire.Stopped{}}}} {
			f.Context, f.Program, f.Tree = m.GetContext(), m.GetProgram(), m.GetTree()
			m.from.send(network.Frame{Frame: f})
		}
	}
}

// Undelivered implements [mailbox.Returnable], so that nobody waits for an actor that has stopped.
func (m *arrival) Undelivered() { m.refuse(m.from.task.justDropped()) }

func (t *Task) justDropped() error {
	return t.at(errs.New(codes.Unavailable, "task %v is closing, or has just dropped this client's work", t.name))
}

// returnDeadLetters does the same for the arrivals and looks that find their actor gone altogether.
func (t *Task) returnDeadLetters(events *eventstream.EventStream) (stop func()) {
	subscription := events.Subscribe(func(event any) {
		if letter, ok := event.(*actor.DeadLetterEvent); ok {
			if m, ok := letter.Message.(*arrival); ok && m.from.task == t {
				m.Undelivered()
			}
			if m, ok := letter.Message.(*look); ok && m.task == t {
				m.Undelivered()
			}
		}
	})
	return func() { events.Unsubscribe(subscription) }
}

// listener is told, once, the answer to a question or why none will come. It must not block.
type listener func(answer *arrival, err error)

// questions are those that wait for an answer on one link. The end of the link answers them all.
type questions struct {
	mu    sync.Mutex
	last  uint64
	open  map[uint64]listener
	ended error
}

// expect returns the number of a new question.
func (q *questions) expect(l listener) uint64 {
	q.mu.Lock()
	q.last++
	number, ended := q.last, q.ended
	if ended == nil {
		if q.open == nil {
			q.open = map[uint64]listener{}
		}
		q.open[number] = l
	}
	q.mu.Unlock()
	if ended != nil {
		l(nil, ended)
	}
	return number
}

// forget returns the question's listener, if it is still waiting.
func (q *questions) forget(number uint64) listener {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.open[number]
	delete(q.open, number)
	return l
}

func (q *questions) answer(m *arrival) {
	switch l := q.forget(m.GetAnswers()); {
	case l == nil:
		m.Release()
	case m.Refused != nil:
		l(nil, m.from.task.at(m.Refused))
	case m.GetFailed() != nil:
		l(nil, m.GetFailed().Err())
	default:
		l(m, nil)
	}
}

func (q *questions) close(cause error) {
	q.mu.Lock()
	open := q.open
	q.open, q.ended = nil, cause
	q.mu.Unlock()
	for _, number := range slices.Sorted(maps.Keys(open)) {
		open[number](nil, cause)
	}
}

// ask sends a question, and returns its number.
func (p *peer) ask(frame network.Frame, l listener) uint64 {
	number := p.questions.expect(l)
	frame.Question = number
	p.send(frame)
	return number
}

// inquire asks a question and waits for the answer.
func (p *peer) inquire(ctx context.Context, f *wire.Frame) (*arrival, error) {
	answered := new(promise[*arrival])
	defer p.questions.forget(p.ask(network.Frame{Frame: f}, func(m *arrival, err error) { answered.settle(m, err) }))
	return await(ctx, p.task, answered, nil)
}

// inquireTensor is inquire for a question whose answer is one tensor. The caller becomes its holder.
func (p *peer) inquireTensor(ctx context.Context, f *wire.Frame) (*tensor.Tensor, error) {
	m, err := p.inquire(ctx, f)
	if err != nil {
		return nil, err
	}
	if len(m.Values) != 1 {
		return nil, errMalformed
	}
	return m.Values[0], nil
}
