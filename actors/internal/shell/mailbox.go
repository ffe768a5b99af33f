package shell

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/queue"
)

// mailbox runs its actor on the sender's goroutine.
//
// A send to an idle actor is then little more than a call, and a step through a
// tree of them never changes thread. A send to a busy actor is queued, and whoever
// is running that actor delivers it. So Receive must be short and must never block,
// and a sender must hold no lock that the actor might take.
type mailbox struct {
	invoker actor.MessageInvoker

	mu           sync.Mutex
	system, user queue.Queue[any]
	busy         bool // someone is delivering, or the actor has not started
	suspended    bool
	closed       bool // the actor is stopping, and gets only system messages; whoever is delivering owns it
}

// Returnable is a message whose sender must be told if its actor stops without it.
type Returnable interface{ Undelivered() }

func newMailbox() *mailbox { return &mailbox{busy: true} }

func (m *mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker = invoker
}

func (m *mailbox) Start() { m.drain() }

func (m *mailbox) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.user.Len()
}

func (m *mailbox) PostUserMessage(message any) {
	m.mu.Lock()
	if m.busy || m.suspended {
		m.user.Push(message)
		m.mu.Unlock()
		return
	}
	m.busy = true
	m.mu.Unlock()
	m.deliver(message, false)
	m.drain()
}

func (m *mailbox) PostSystemMessage(message any) {
	m.mu.Lock()
	m.system.Push(message)
	wasBusy := m.busy
	m.busy = true
	m.mu.Unlock()
	if !wasBusy {
		m.drain()
	}
}

// drain delivers messages, system ones first, until there is none, and then gives up the mailbox.
func (m *mailbox) drain() {
	for {
		message, isSystem, ok := m.next()
		if !ok {
			return
		}
		m.deliver(message, isSystem)
	}
}

func (m *mailbox) next() (message any, isSystem, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.system.Len() > 0 {
		switch message = m.system.Pop(); message.(type) {
		case *actor.SuspendMailbox:
			m.suspended = true
		case *actor.ResumeMailbox:
			m.suspended = false
		default:
			return message, true, true
		}
	}
	if m.suspended = m.suspended && !m.closed; m.user.Len() > 0 && !m.suspended {
		return m.user.Pop(), false, true
	}
	m.busy = false
	return nil, false, false
}

func (m *mailbox) deliver(message any, isSystem bool) {
	defer func() {
		if reason := recover(); reason != nil {
			m.invoker.EscalateFailure(reason, message)
		}
	}()
	switch {
	case isSystem:
		m.invoker.InvokeSystemMessage(message)
	case !m.closed:
		m.invoker.InvokeUserMessage(message)
	default:
		if returnable, ok := message.(Returnable); ok {
			returnable.Undelivered()
		}
	}
}
