package actors

import (
	"context"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// mostQueries is how many queries a task works on at once.
const mostQueries = 64

// Answerer answers the queries of one topic. It may wait, until its context ends with the task.
type Answerer func(ctx context.Context, query []byte) ([]byte, error)

// Ask asks a task, which may be this one, about the task itself rather than about any client's work.
func (t *Task) Ask(ctx context.Context, of Member, topic string, query []byte) ([]byte, error) {
	answer, err := t.inquire(ctx, of, &wire.Frame{Body: &wire.Frame_Query{Query: &wire.Query{Topic: topic, Text: query}}})
	if err != nil {
		return nil, errs.From(err)
	}
	return answer.GetQuery().GetText(), nil
}

// Ask is [Task.Ask] for one of the session's tasks.
func (s *Session) Ask(ctx context.Context, task device.Name, topic string, query []byte) ([]byte, error) {
	return s.task.Ask(ctx, Member{task, s.view.Load().addresses[task]}, topic, query)
}

func (t *Task) inquire(ctx context.Context, of Member, question *wire.Frame) (_ *arrival, err error) {
	link := t.self
	if of.Task != t.name {
		if link, err = t.connect(ctx, of.Task, of.Address); err != nil {
			return nil, err
		}
	}
	return link.inquire(ctx, question)
}

func (t *Task) answerQuery(m *arrival, query *wire.Query) {
	answerer := t.answerers[query.GetTopic()]
	switch {
	case answerer == nil:
		m.refuse(errs.New(codes.Unimplemented, "task %v answers no query about %q", t.name, query.GetTopic()))
		return
	case t.queries.Add(1) > mostQueries:
		t.queries.Add(-1)
		m.refuse(errs.New(codes.ResourceExhausted, "task %v is answering %d queries already, which is its limit", t.name, mostQueries))
		return
	}
	t.running.add()
	t.scheduler.Go(func() {
		defer t.running.done()
		text, err := answerer(t.lifetime, query.GetText())
		if t.queries.Add(-1); err != nil {
			m.refuse(err)
			return
		}
		m.Release()
		m.answer(&wire.Frame{Body: &wire.Frame_Query{Query: &wire.Query{Text: text}}})
	})
}
