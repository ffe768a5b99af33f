package shell

import (
	"fmt"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// recorder runs each message that is a function, and notes the others.
type recorder struct{ seen []string }

func (r *recorder) InvokeSystemMessage(message any) { r.InvokeUserMessage(message) }

func (r *recorder) InvokeUserMessage(message any) {
	if f, ok := message.(func()); ok {
		f()
	} else {
		r.seen = append(r.seen, fmt.Sprint(message))
	}
}

func (r *recorder) EscalateFailure(reason, _ any) {
	r.seen = append(r.seen, fmt.Sprint("failed: ", reason))
}

type letter struct{ *recorder }

func (l letter) Undelivered() { l.seen = append(l.seen, "returned") }

func started() (*mailbox, *recorder) {
	m, r := newMailbox(), new(recorder)
	m.RegisterHandlers(r, nil)
	m.Start()
	return m, r
}

func TestASendToABusyActorWaitsItsTurnBehindSystemMessages(t *testing.T) {
	m, r := started()
	m.PostUserMessage(func() {
		m.PostUserMessage("user")
		m.PostSystemMessage("system")
		panic("boom")
	})
	expect.Equal(t, "what it saw", r.seen, []string{"failed: boom", "system", "user"})
}

func TestASuspendedMailboxHoldsMessagesUntilItResumesOrCloses(t *testing.T) {
	m, r := started()
	m.PostSystemMessage(&actor.SuspendMailbox{})
	m.PostUserMessage("held")
	expect.Equal(t, "what it saw while suspended", r.seen, nil)
	m.PostSystemMessage(&actor.ResumeMailbox{})
	m.PostSystemMessage(&actor.SuspendMailbox{})
	m.PostUserMessage(letter{r})
	m.PostUserMessage("dropped")
	m.PostSystemMessage(func() { m.closed = true })
	m.PostUserMessage(letter{r})
	expect.Equal(t, "what it saw", r.seen, []string{"held", "returned", "returned"})
}
