package tcp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
	"github.com/tensortroupe/troupe/messages/wire"
)

func valueFrame(values ...*tensor.Tensor) network.Frame {
	return network.Frame{Frame: &wire.Frame{Step: 3, Body: &wire.Frame_Value{Value: &wire.Value{Key: "edge"}}}, Values: values}
}

func encode(t *testing.T, frames ...network.Frame) []byte {
	t.Helper()
	var stream bytes.Buffer
	w := bufio.NewWriterSize(&stream, bufferSize)
	for _, frame := range frames {
		expect.OK(t, writeFrame(w, frame))
	}
	expect.OK(t, w.Flush())
	return stream.Bytes()
}

// sealed gives any bytes the head of a frame.
func sealed(message []byte) []byte {
	head := binary.LittleEndian.AppendUint32(nil, uint32(len(message)))
	return append(binary.LittleEndian.AppendUint32(head, checksum(0, message)), message...)
}

func readerOf(data []byte) *bufio.Reader {
	return bufio.NewReaderSize(bytes.NewReader(data), bufferSize)
}

func TestFramesSurviveTheirEncoding(t *testing.T) {
	large := make([]int64, bufferSize)
	for i := range large {
		large[i] = int64(i)
	}
	sent := [][]*tensor.Tensor{
		nil,
		{tensor.Scalar(true), tensor.Of([]float32{}, 0, 3), tensor.Of([]complex128{1i, 2}, 2, 1)},
		{tensor.Of([]string{"\xff", ""}), tensor.Of(large, 2, bufferSize/2), tensor.Scalar(strings.Repeat("long", bufferSize))},
		{tensor.Scalar[uint8](7)},
	}
	var frames []network.Frame
	for _, values := range sent {
		frames = append(frames, valueFrame(values...))
	}
	r, pool := readerOf(encode(t, frames...)), new(tensor.Pool)
	for _, values := range sent {
		got, err := readFrame(r, pool)
		expect.OK(t, err)
		if !proto.Equal(got.Frame, valueFrame().Frame) || len(got.Values) != len(values) {
			t.Fatalf("got %v with %d tensors, want %d", got.Frame, len(got.Values), len(values))
		}
		for i, want := range values {
			if !proto.Equal(got.Values[i].Proto(), want.Proto()) {
				t.Errorf("got %.100v, want %.100v", got.Values[i], want)
			}
		}
	}
	if _, err := readFrame(r, pool); !errors.Is(err, io.EOF) {
		t.Errorf("got %v after the last frame", err)
	}
}

func TestAFrameCutAnywhereIsAnEndOfFile(t *testing.T) {
	whole := encode(t, valueFrame(tensor.Scalar("text"), tensor.Of([]int32{1, 2, 3})))
	for length := range whole {
		if _, err := readFrame(readerOf(whole[:length]), new(tensor.Pool)); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("got %v for %d bytes of %d", err, length, len(whole))
		}
	}
}

func TestADamagedFrameIsAnError(t *testing.T) {
	claiming := func(dtype tfpb.DataType, dims ...int) []byte {
		return encode(t, network.Frame{Frame: &wire.Frame{Tensors: []*tfpb.TensorProto{{Dtype: dtype, TensorShape: tensor.Ranked(dims...).Proto()}}}})
	}
	for want, data := range map[string][]byte{
		"claims to have 4294967295 bytes": {0xff, 0xff, 0xff, 0xff},
		"EOF":                             binary.LittleEndian.AppendUint32(nil, maxFrame),
		"cannot parse":                    sealed([]byte{0xff, 0xff}),
		"over the limit":                  claiming(tfpb.DataType_DT_FLOAT, 1<<20, 1<<20),
		"negative":                        claiming(tfpb.DataType_DT_FLOAT, -1),
		"not supported":                   claiming(99),
	} {
		if _, err := readFrame(readerOf(data), new(tensor.Pool)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnyFlippedBitIsAnError(t *testing.T) {
	var codec Codec
	for _, bulk := range []bool{false, true} {
		frame := valueFrame(tensor.Scalar("text"), tensor.Of([]int32{1, 2, 3}))
		frame.Bulk = bulk
		data, err := codec.Encode(frame)
		expect.OK(t, err)
		for bit := range 8 * len(data) {
			data[bit/8] ^= 1 << (bit % 8)
			if _, err := codec.Decode(data); err == nil {
				t.Errorf("bit %d of a frame was flipped unnoticed", bit)
			}
			data[bit/8] ^= 1 << (bit % 8)
		}
		_, err = codec.Decode(data)
		expect.OK(t, err)
	}
}
