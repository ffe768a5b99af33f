package step

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Exchange carries the tensors of one step, in place of the tree's own keys and proxies. A nil tensor is a dead one. Its methods must not block.
type Exchange interface {
	// Send takes over a reference to the value. It calls receipt, unless that is nil, once the value is taken or dropped.
	Send(route executor.Route, at executor.Place, value *tensor.Tensor, receipt func())
	// Recv calls deliver once, with a reference to the value or with why it will never come.
	Recv(route executor.Route, at executor.Place, deliver func(*tensor.Tensor, error))
}

// receiver is where a _Send node's tensors go: to a key in this tree, or to the proxy of another task.
type receiver struct {
	key   *actor.PID
	proxy *proxyActor
	sent  int // bytes, since it last asked for a receipt
}

// In a loop, a sender asks for a receipt after so many bytes, with each value counted as at least
// a 64th of that. Its iteration doesn't end until the receiver has taken that value, so a slow
// receiver slows its sender. That can't deadlock: a receiver needs only earlier iterations to get there.
const receiptBytes = 1 << 20

func (r *receiver) wantsReceipt(at executor.Place, value *tensor.Tensor) bool {
	if at.Frame == 0 {
		return false
	}
	if r.sent += receiptBytes / 64; value != nil {
		r.sent += link.Bytes(value)
	}
	due := r.sent >= receiptBytes
	if due {
		r.sent = 0
	}
	return due
}

// findReceivers is called by the supervisor, once all its children are there.
func (p *partitionActor) findReceivers(keys map[string]*actor.PID, proxies []*proxyActor) error {
	p.receivers = make([]receiver, len(p.Sends))
	for port := 0; p.exchanger == nil && port < len(p.Sends); port++ {
		route, to := p.Sends[port], &p.receivers[port]
		task := taskenv.TaskOf(route.To)
		if i := slices.IndexFunc(proxies, func(proxy *proxyActor) bool { return proxy.task == task }); i >= 0 {
			to.proxy = proxies[i]
		} else if to.key = keys[route.Key]; to.key == nil {
			return errs.Invalid("a _Send node sends %q to %q, where no _Recv node receives it", route.Key, route.To)
		}
	}
	return nil
}

// Send implements [executor.Host].
func (p *partitionActor) Send(port int, at executor.Place, value *tensor.Tensor, ticket executor.Ticket) (done bool) {
	to := &p.receivers[port]
	var receipt func()
	if to.wantsReceipt(at, value) {
		receipt = func() { p.run.Deliver(ticket, nil, nil) }
	}
	switch {
	case p.exchanger != nil:
		p.exchanger.exchange.Send(p.Sends[port], at, value, receipt)
	case to.key != nil:
		p.Root.Send(to.key, &rendezvous.Offer{Slot: rendezvous.Slot{Step: p.next.number, Place: at}, Value: value, Receipt: receipt})
	default:
		frame := p.frame(&wire.Frame{
			Step: p.next.number,
			Body: &wire.Frame_Value{Value: &wire.Value{Key: p.Sends[port].Key, Frame: at.Frame, Iteration: at.Iteration}},
		})
		if value != nil {
			frame.Values = []*tensor.Tensor{value}
		}
		if at.Frame == 0 {
			p.sentBytes += link.Bytes(frame.Values...)
		}
		if receipt != nil { // Even a refusal will do: the failure behind it comes by the supervisor.
			frame.Request = to.proxy.link.Requests.Expect(func(*link.Inbound, error) { receipt() })
		}
		p.Root.Send(to.proxy.pid, frame)
	}
	return receipt == nil
}

// Recv implements [executor.Host]. With an exchange, the caller's proxy stands for all the senders, so it fails if one does.
func (p *partitionActor) Recv(port int, at executor.Place, ticket executor.Ticket) {
	key, slot := p.keys[port], rendezvous.Slot{Step: p.next.number, Place: at}
	if p.Root.Send(key, &rendezvous.Request{Slot: slot, Run: p.run, Ticket: ticket}); p.exchanger == nil {
		return
	}
	p.exchanger.exchange.Recv(p.Recvs[port], at, func(value *tensor.Tensor, err error) {
		if err != nil {
			p.Root.Send(p.exchanger.proxy, shell.Failure{Cause: err})
		} else {
			p.Root.Send(key, &rendezvous.Offer{Slot: slot, Value: value})
		}
	})
}
