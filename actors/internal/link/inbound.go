package link

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Inbound is a frame on its way down the actor tree.
type Inbound struct {
	network.Frame
	From   *Peer
	Reader wait.InlineWorker[executor.Run] // the goroutine that read it
}

// Answer answers a request, and takes over a reference to each value. It does nothing for any other frame.
func (m *Inbound) Answer(f *wire.Frame, values ...*tensor.Tensor) {
	if err := CheckSendable(values); err != nil && m.From.PID != nil {
		network.Frame{Values: values}.Release()
		f, values = Failed(m.From.env.At(err)), nil
	}
	if f.Answers = m.GetRequest(); f.Answers != 0 {
		m.From.Send(network.Frame{Frame: f, Values: values})
	}
}

// Failed returns a frame that carries an error.
func Failed(cause error) *wire.Frame {
	return &wire.Frame{Body: &wire.Frame_Failed{Failed: wire.Failure(cause)}}
}

// Refuse drops the frame, and tells its sender why if that one is waiting.
func (m *Inbound) Refuse(cause error) {
	m.Release()
	switch {
	case m.GetRequest() != 0:
		m.Answer(Failed(cause))
	case m.GetOpen() != nil: // As a tree that failed at once would.
		for _, f := range []*wire.Frame{Failed(cause), {Body: &wire.Frame_Stopped{Stopped: &wire.Stopped{}}}} {
			f.Context, f.Program, f.Tree = m.GetContext(), m.GetProgram(), m.GetTree()
			m.From.Send(network.Frame{Frame: f})
		}
	}
}

// Undelivered implements [shell.Returnable], so that nobody waits for an actor that has stopped.
func (m *Inbound) Undelivered() { m.Refuse(m.Dropped()) }

// Dropped returns the error for a frame whose actor has stopped.
func (m *Inbound) Dropped() error {
	env := m.From.env
	return env.At(errs.New(codes.Unavailable, "task %v is closing, or has just dropped this client's work", env.Name))
}

// CheckSendable returns an error if a link could not encode some tensors. The link would have no way to fail but to end.
func CheckSendable(values []*tensor.Tensor) (err error) {
	for i := 0; err == nil && i < len(values); i++ {
		if !values[i].DType().IsPlain() {
			err = values[i].CheckProto()
		}
	}
	return err
}

// Bytes returns the size of some tensors, without the contents of strings and variants.
func Bytes(values ...*tensor.Tensor) (bytes int) {
	for _, value := range values {
		bytes += value.Size() * value.DType().Size()
	}
	return bytes
}
