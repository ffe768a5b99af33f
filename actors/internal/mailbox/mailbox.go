// Package mailbox is a Proto.Actor mailbox that runs its actor on the sender's goroutine.
//
// A send to an idle actor is then little more than a call, and a step through a
// tree of them never changes thread. A send to a busy actor is queued, and whoever
// is running that actor delivers it. So Receive must be short and must never block,
// and a sender must hold no lock that the actor might take.
package mailbox

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/queue"
)

// Inline is a mailbox. Its actor has handled Started by the time that it is spawned.
type Inline struct {
	invoker actor.MessageInvoker

	mu           sync.Mutex
	system, user queue.Queue[any]
	busy         bool // someone is delivering, or the actor has not started
	suspended    bool
	closed       bool // set and read by whoever is delivering
}

// Returnable is a message whose sender must be told if its actor stops without it.
type Returnable interface{ Undelivered() }

// New returns a mailbox.
func New() *Inline { return &Inline{busy: true} }

// Close is for the actor to call when it starts to stop. From then on it gets only system messages.
func (m *Inline) Close() { m.closed = true }

// RegisterHandlers implements [actor.Mailbox].
func (m *Inline) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker = invoker
}

// Start implements [actor.Mailbox].
func (m *Inline) Start() { m.drain() }

// UserMessageCount implements [actor.Mailbox].
func (m *Inline) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.user.Len()
}

// PostUserMessage implements [actor.Mailbox].
func (m *Inline) PostUserMessage(message any) {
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

// PostSystemMessage implements [actor.Mailbox].
func (m *Inline) PostSystemMessage(message any) {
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
func (m *Inline) drain() {
	for {
		message, isSystem, ok := m.next()
		if !ok {
			return
		}
		m.deliver(message, isSystem)
	}
}

func (m *Inline) next() (message any, isSystem, ok bool) {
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

func (m *Inline) deliver(message any, isSystem bool) {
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
