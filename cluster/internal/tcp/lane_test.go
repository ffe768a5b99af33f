package tcp

import (
	"bufio"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
	"github.com/tensortroupe/troupe/messages/wire"
)

func TestFramesStayWholeAndInOrderWhenTheSocketFillsDuringADirectWrite(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	expect.OK(t, err)
	defer near.Close()
	far, err := listener.Accept()
	expect.OK(t, err)
	defer far.Close()

	const frames, size = 400, 60_000 // Far more than the socket's buffers hold.
	q := &lane{wake: make(chan struct{}, 1)}
	q.allowDirectWrites(near)
	for i := range frames {
		values := make([]uint8, size)
		values[size-1], q.lastSent = uint8(i), time.Time{}
		q.send(network.Frame{Frame: &wire.Frame{Sequence: uint64(i)}, Values: []*tensor.Tensor{tensor.Of(values)}})
	}
	expect.Equal(t, "whether a direct write was cut short", len(q.unsent) > 0, q.direct != nil)
	ended, written := make(chan struct{}), make(chan error)
	close(ended)
	go func() { written <- q.write(near, ended) }()
	r := bufio.NewReaderSize(far, bufferSize)
	for i := range frames {
		frame, err := readFrame(r, new(tensor.Pool))
		expect.OK(t, err)
		expect.Equal(t, "number and last byte", []any{frame.GetSequence(), frame.Values[0].At(size - 1)}, []any{uint64(i), uint8(i)})
	}
	expect.OK(t, <-written)
}

func TestASendAfterTheLinkHasEndedDoesNotWait(t *testing.T) {
	near, far := net.Pipe()
	far.Close()
	ended := make(chan struct{})
	close(ended)
	for range 20 { // The writer may see either its summons or the end first.
		q := &lane{wake: make(chan struct{}, 1)}
		q.send(network.Frame{Frame: &wire.Frame{}})
		expect.Error(t, q.write(near, ended), codes.Unknown, "closed")
		q.send(network.Frame{Frame: &wire.Frame{}})
		expect.Equal(t, "the frames left", len(q.queued), 1)
	}
}

func TestATensorOfStringsThatOverstatesItsSizeIsRefusedBeforeItIsMade(t *testing.T) {
	huge := &tfpb.TensorProto{Dtype: tfpb.DataType_DT_STRING, TensorShape: tensor.Ranked(1 << 29).Proto()}
	boxed := &tfpb.TensorProto{Dtype: tfpb.DataType_DT_VARIANT, VariantVal: []*tfpb.VariantTensorDataProto{{TypeName: "x", Tensors: []*tfpb.TensorProto{huge}}}}
	for _, head := range []*tfpb.TensorProto{huge, boxed} {
		_, err := readTensor(nil, head, nil)
		expect.Error(t, err, codes.Unknown, "fewer elements")
	}
}
