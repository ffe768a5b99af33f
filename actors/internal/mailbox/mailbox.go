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

type inline struct {
	invoker actor.MessageInvoker

	mu           sync.Mutex
	system, user queue.Queue[any]
	busy         bool // someone is delivering, or the actor has not started
	suspended    bool
}

// Inline returns a mailbox. Its actor has handled Started by the time that it is spawned.
func Inline() actor.Mailbox { return &inline{busy: true} }

func (m *inline) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker = invoker
}

func (m *inline) Start() { m.drain() }

func (m *inline) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.user.Len()
}

func (m *inline) PostUserMessage(message any) {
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

func (m *inline) PostSystemMessage(message any) {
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
func (m *inline) drain() {
	for {
		message, isSystem, ok := m.next()
		if !ok {
			return
		}
		m.deliver(message, isSystem)
	}
}

func (m *inline) next() (message any, isSystem, ok bool) {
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
	if m.user.Len() > 0 && !m.suspended {
		return m.user.Pop(), false, true
	}
	m.busy = false
	return nil, false, false
}

func (m *inline) deliver(message any, isSystem bool) {
	defer func() {
		if reason := recover(); reason != nil {
			m.invoker.EscalateFailure(reason, message)
		}
	}()
	if isSystem {
		m.invoker.InvokeSystemMessage(message)
	} else {
		m.invoker.InvokeUserMessage(message)
	}
}
