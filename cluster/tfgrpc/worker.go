package tfgrpc

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func (s *server) getStatus(context.Context, *tfpb.Nothing) (*tfpb.GetStatusResponse, error) {
	return &tfpb.GetStatusResponse{DeviceAttributes: s.ownDevices(s.Name)}, nil
}

func (s *server) recvTensor(ctx context.Context, r *tfpb.RecvTensorRequest) (*tfpb.RecvTensorResponse, error) {
	parts := strings.Split(r.GetRendezvousKey(), ";")
	if len(parts) != 5 {
		return nil, errs.Invalid("%q is not a rendezvous key, which is SENDER;INCARNATION;RECEIVER;NAME;FRAME:ITERATION", r.GetRendezvousKey())
	}
	if incarnation, err := strconv.ParseUint(parts[1], 16, 64); err != nil || incarnation != s.Task.Incarnation() {
		return nil, errs.New(codes.Aborted, "%s has restarted since the receiver of %q learnt of it: connect to the cluster again", parts[0], parts[3])
	}
	value, err := s.steps.take(ctx, r.GetStepId(), r.GetRendezvousKey())
	if err != nil {
		return nil, err
	}
	if value == nil {
		return &tfpb.RecvTensorResponse{IsDead: true, Tensor: tensor.Of([]float32{}).Proto()}, nil
	}
	defer value.Release()
	if err := value.CheckProto(); err != nil {
		return nil, err
	}
	return &tfpb.RecvTensorResponse{Tensor: value.Proto()}, nil
}

func keyOf(t actors.Transfer) string {
	return fmt.Sprintf("%s;%016x;%s;%s;%d:%d", t.From, t.Incarnation, t.To, t.Name, t.Frame, t.Iteration)
}

// steps holds what _Send nodes have sent until it is pulled. A request names no
// context, and often comes before its step has begun, so the table is the node's.
type steps struct {
	mu   sync.Mutex
	byID map[int64]*step
}

// step is in the table for as long as it holds something, has someone waiting, or has failed.
type step struct {
	owner   *eagerContext // nil until something has been sent, or it has failed
	sent    map[string]parcel
	waiting map[string]chan delivery
	failure error
}

// parcel is what a _Send node has sent.
type parcel struct {
	value   *tensor.Tensor // nil if it is dead
	receipt func()         // if set, its loop is waiting to hear that it has gone
}

func (p parcel) acknowledge() {
	if p.receipt != nil {
		p.receipt()
	}
}

type delivery struct {
	value *tensor.Tensor
	err   error
}

// with runs f on a step, under the lock.
func (s *steps) with(id int64, f func(*step)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.byID[id]
	if found == nil {
		if s.byID == nil {
			s.byID = map[int64]*step{}
		}
		found = &step{sent: map[string]parcel{}, waiting: map[string]chan delivery{}}
		s.byID[id] = found
	}
	if f(found); len(found.sent)+len(found.waiting) == 0 && found.failure == nil {
		delete(s.byID, id)
	}
}

// put takes over a holding of the value.
func (s *steps) put(owner *eagerContext, id int64, key string, p parcel) {
	s.with(id, func(st *step) {
		if waiter := st.waiting[key]; waiter != nil {
			delete(st.waiting, key)
			waiter <- delivery{value: p.value}
		} else if st.failure == nil && !owner.closed.Load() {
			st.owner, st.sent[key] = owner, p
			return
		}
		p.acknowledge()
	})
}

// take waits for a value, and makes the caller a holder of it.
func (s *steps) take(ctx context.Context, id int64, key string) (*tensor.Tensor, error) {
	waiter := make(chan delivery, 1)
	s.with(id, func(st *step) {
		switch p, isSent := st.sent[key]; {
		case isSent:
			delete(st.sent, key)
			waiter <- delivery{value: p.value}
			p.acknowledge()
		case st.failure != nil:
			waiter <- delivery{err: st.failure}
		case st.waiting[key] != nil:
			waiter <- delivery{err: errs.New(codes.Aborted, "%q is being received twice", key)}
		default:
			st.waiting[key] = waiter
		}
	})
	select {
	case d := <-waiter:
		return d.value, d.err
	case <-ctx.Done():
		s.with(id, func(st *step) {
			if st.waiting[key] == waiter {
				delete(st.waiting, key)
			}
		})
		return nil, ctx.Err()
	}
}

// fail gives the first cause to those who wait on a step, and to those who come before it is cleaned up.
func (s *steps) fail(owner *eagerContext, id int64, cause error) {
	s.with(id, func(st *step) {
		if st.failure == nil {
			st.end(cause)
		}
		if st.failure == nil && !owner.closed.Load() {
			st.owner, st.failure = owner, cause
		}
	})
}

var errStepOver = errs.New(codes.Aborted, "the step is over, and the tensor was never sent")

func (s *steps) cleanUp(id int64) {
	s.with(id, func(st *step) {
		st.end(errStepOver)
		st.failure = nil
	})
}

// cleanUpAfter drops the steps of a context that has closed.
func (s *steps) cleanUpAfter(owner *eagerContext) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, st := range s.byID {
		if st.owner == owner || id == int64(owner.id) {
			st.end(errStepOver)
			delete(s.byID, id)
		}
	}
}

func (st *step) end(cause error) {
	for _, waiter := range st.waiting {
		waiter <- delivery{err: cause}
	}
	for _, p := range st.sent {
		p.acknowledge()
	}
	clear(st.waiting)
	clear(st.sent)
}

// exchange is the [actors.Exchange] of one step of a context. Its receives end with ctx.
type exchange struct {
	*eagerContext
	ctx  context.Context
	step int64
}

func (e exchange) Send(t actors.Transfer, value *tensor.Tensor, receipt func()) {
	e.server.steps.put(e.eagerContext, e.step, keyOf(t), parcel{value, receipt})
}

func (e exchange) Recv(t actors.Transfer, deliver func(*tensor.Tensor, error)) {
	go func() { deliver(e.pull(t)) }()
}

func (e exchange) pull(t actors.Transfer) (*tensor.Tensor, error) {
	if e.isOwn(t.From) {
		return e.server.steps.take(e.ctx, e.step, keyOf(t))
	}
	response := new(tfpb.RecvTensorResponse)
	err := e.ask(e.ctx, t.From, workerService+"/RecvTensor", &tfpb.RecvTensorRequest{StepId: e.step, RendezvousKey: keyOf(t)}, response)
	if err != nil || response.GetIsDead() {
		return nil, err
	}
	return e.server.Task.Import(response.GetTensor())
}
