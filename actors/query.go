package actors

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// maxQueries is how many queries a task works on at once.
const maxQueries = 64

// Answerer answers the queries of one topic. It may wait, until its context ends with the task.
type Answerer func(ctx context.Context, query []byte) ([]byte, error)

// Ask asks a task, which may be this one, about the task itself rather than about any client's work.
func (t *Task) Ask(ctx context.Context, of Member, topic string, query []byte) ([]byte, error) {
	answer, err := t.roundTrip(ctx, of, &wire.Frame{Body: &wire.Frame_Query{Query: &wire.Query{Topic: topic, Text: query}}})
	if err != nil {
		return nil, errs.From(err)
	}
	return answer.GetQuery().GetText(), nil
}

// Ask is [Task.Ask] for one of the session's tasks.
func (s *Session) Ask(ctx context.Context, task device.Name, topic string, query []byte) ([]byte, error) {
	return s.task.Ask(ctx, Member{task, s.addresses()[task]}, topic, query)
}

// EmptyContainers frees what shared sessions have put in some containers on one task.
func (t *Task) EmptyContainers(ctx context.Context, on Member, containers []string) error {
	_, err := t.roundTrip(ctx, on, &wire.Frame{Body: &wire.Frame_Empty{Empty: &wire.Empty{Containers: containers}}})
	return err
}

func (t *Task) roundTrip(ctx context.Context, to Member, request *wire.Frame) (*link.Inbound, error) {
	peer, err := t.links.Connect(ctx, link.Target{Task: to.Task, Address: to.Address})
	if err != nil {
		return nil, err
	}
	return peer.RoundTrip(ctx, request)
}

// queries answers Query frames.
type queries struct {
	answerers map[string]Answerer
	running   atomic.Int32
	lifetime  context.Context // ends with the task
	end       context.CancelFunc
}

func (q *queries) answer(env *taskenv.Env, m *link.Inbound) {
	answerer := q.answerers[m.GetQuery().GetTopic()]
	switch {
	case answerer == nil:
		m.Refuse(errs.New(codes.Unimplemented, "task %v doesn't support queries about %q", env.Name, m.GetQuery().GetTopic()))
		return
	case q.running.Add(1) > maxQueries:
		q.running.Add(-1)
		m.Refuse(errs.New(codes.ResourceExhausted, "task %v is answering %d queries already, which is its limit", env.Name, maxQueries))
		return
	}
	env.Go(func() {
		text, err := answerer(q.lifetime, m.GetQuery().GetText())
		if q.running.Add(-1); err != nil {
			m.Refuse(err)
			return
		}
		m.Release()
		m.Answer(&wire.Frame{Body: &wire.Frame_Query{Query: &wire.Query{Text: text}}})
	})
}
