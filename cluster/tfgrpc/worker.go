package tfgrpc

import (
	"context"
	"strconv"
	"strings"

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
		return nil, errs.New(codes.Aborted, "%s has restarted since the receiver of %q looked up its device: connect to the cluster again", parts[0], parts[3])
	}
	value, err := s.Task.Pull(ctx, r.GetStepId(), r.GetRendezvousKey())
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

// pull gets a tensor that a step has sent, on this task or another.
func (c *eagerContext) pull(ctx context.Context, step int64, t actors.Transfer) (*tensor.Tensor, error) {
	if c.isOwn(t.From) {
		return c.server.Task.Pull(ctx, step, t.Key())
	}
	response := new(tfpb.RecvTensorResponse)
	err := c.invoke(ctx, t.From, workerService+"/RecvTensor", &tfpb.RecvTensorRequest{StepId: step, RendezvousKey: t.Key()}, response)
	if err != nil || response.GetIsDead() {
		return nil, err
	}
	return c.server.Task.Import(response.GetTensor())
}
