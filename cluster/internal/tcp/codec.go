package tcp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
	"github.com/tensortroupe/troupe/messages/wire"
)

// On a connection, a frame is the length of its wire.Frame and that one's checksum, in four bytes
// each; then the wire.Frame; then the bytes of each plain tensor, and their checksum if they
// have one. Large tensors bypass the buffers, and so go straight between their own memory and the socket.
const (
	lengthBytes = 4
	headBytes   = lengthBytes + crc32.Size
	bufferSize  = 16 << 10
	maxFrame    = math.MaxInt32 // protobuf's own limit
)

var errDamaged = errors.New("a frame was damaged on its way: its checksum is wrong")

func checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// checksTensors reports whether a frame's tensors have a checksum. Large ones are spared that second pass over their bytes.
func checksTensors(frame *wire.Frame) bool {
	return len(frame.GetTensors()) > 0 && (!frame.GetBulk() || frame.GetChecked())
}

func checksumOf(values []*tensor.Tensor) (sum uint32) {
	for _, value := range values {
		sum = checksum(sum, value.Bytes())
	}
	return sum
}

func writeFrame(w *bufio.Writer, frame network.Frame) error {
	for _, value := range frame.Values {
		if value.DType().IsPlain() {
			frame.Tensors = append(frame.Tensors, &tfpb.TensorProto{Dtype: tfpb.DataType(value.DType()), TensorShape: tensor.Ranked(value.Shape()...).Proto()})
		} else if err := value.CheckProto(); err != nil {
			return fmt.Errorf("a tensor of strings is too large to send: %w", err)
		} else {
			frame.Tensors = append(frame.Tensors, value.Proto())
		}
	}
	data, err := proto.MarshalOptions{}.MarshalAppend(append(w.AvailableBuffer(), make([]byte, headBytes)...), frame.Frame)
	if err != nil {
		return err
	}
	length := len(data) - headBytes
	if length > maxFrame {
		return fmt.Errorf("%d bytes of strings or variants are too many for one message", length)
	}
	binary.LittleEndian.PutUint32(data, uint32(length))
	binary.LittleEndian.PutUint32(data[lengthBytes:], checksum(0, data[headBytes:]))
	_, err = w.Write(data)
	for _, value := range frame.Values {
		_, err = w.Write(value.Bytes()) // The writer keeps its first error.
	}
	if checksTensors(frame.Frame) {
		_, err = w.Write(binary.LittleEndian.AppendUint32(w.AvailableBuffer(), checksumOf(frame.Values)))
	}
	return err
}

func readFrame(r *bufio.Reader, pool *tensor.Pool) (network.Frame, error) {
	frame := network.Frame{Frame: new(wire.Frame)}
	if err := readMessage(r, frame.Frame); err != nil {
		return frame, err
	}
	for _, head := range frame.Tensors {
		value, err := readTensor(r, head, pool)
		if refusal, ok := errors.AsType[skippedTensor](err); ok {
			frame.Refused = refusal.error
		} else if err != nil {
			return frame, err
		} else {
			frame.Values = append(frame.Values, value)
		}
	}
	if checksTensors(frame.Frame) {
		if err := verifyTensors(r, frame); err != nil {
			return frame, err
		}
	}
	if frame.Tensors = nil; frame.Refused != nil {
		frame.Release()
		frame.Values = nil
	}
	return frame, nil
}

func verifyTensors(r *bufio.Reader, frame network.Frame) error {
	sum, err := r.Peek(crc32.Size)
	if err != nil {
		return err
	}
	if frame.Refused == nil && binary.LittleEndian.Uint32(sum) != checksumOf(frame.Values) {
		return errDamaged
	}
	_, err = r.Discard(crc32.Size)
	return err
}

// skippedTensor is why a tensor was skipped. Its step fails, but the link goes on.
type skippedTensor struct{ error }

func readMessage(r *bufio.Reader, message proto.Message) error {
	data, err := r.Peek(lengthBytes)
	if err != nil {
		return err
	}
	length := int64(binary.LittleEndian.Uint32(data))
	if length > maxFrame {
		return fmt.Errorf("a frame claims to have %d bytes", length)
	}
	total := headBytes + int(length)
	if total > r.Size() {
		var long bytes.Buffer // It grows as bytes come, whatever the length claims.
		if _, err := io.CopyN(&long, r, int64(total)); err != nil {
			return err
		}
		return unmarshal(long.Bytes(), message)
	}
	if data, err = r.Peek(total); err != nil {
		return err
	}
	if err := unmarshal(data, message); err != nil {
		return err
	}
	_, err = r.Discard(total)
	return err
}

func unmarshal(data []byte, message proto.Message) error {
	if binary.LittleEndian.Uint32(data[lengthBytes:]) != checksum(0, data[headBytes:]) {
		return errDamaged
	}
	return proto.Unmarshal(data[headBytes:], message)
}

func readTensor(r io.Reader, head *tfpb.TensorProto, pool *tensor.Pool) (*tensor.Tensor, error) {
	dtype := tensor.DType(head.GetDtype())
	if !dtype.IsPlain() {
		if dtype.Size() > 0 && !hasAllElements(head) {
			return nil, errors.New("a tensor has fewer elements than its shape claims")
		}
		value, err := tensor.FromProto(head)
		if err != nil {
			return nil, err
		}
		return value.Freeze(), nil
	}
	shape := tensor.Shape(tensor.ShapeFromProto(head.GetTensorShape()).Dims)
	value, err := pool.Get(dtype, shape)
	if errs.Code(err) == codes.ResourceExhausted && shape.Size() <= tensor.MaxBytes/dtype.Size() {
		if _, skipErr := io.CopyN(io.Discard, r, int64(shape.Size()*dtype.Size())); skipErr != nil {
			return nil, skipErr
		}
		return nil, skippedTensor{err}
	} else if err != nil {
		return nil, err
	}
	_, err = io.ReadFull(r, value.Bytes())
	return value, err
}

// hasAllElements reports whether a tensor has all its elements, as a sender's does, and so takes little more memory than its frame did.
func hasAllElements(p *tfpb.TensorProto) bool {
	shape, known := tensor.ShapeFromProto(p.GetTensorShape()).Full()
	if !known || shape.Check() != nil {
		return false
	}
	if tensor.DType(p.GetDtype()).IsPlain() {
		return shape.Size() <= len(p.GetTensorContent())
	}
	for _, variant := range p.GetVariantVal() {
		if slices.ContainsFunc(variant.GetTensors(), func(part *tfpb.TensorProto) bool { return !hasAllElements(part) }) {
			return false
		}
	}
	return len(p.GetTensorContent()) == 0 && shape.Size() == len(p.GetStringVal())+len(p.GetResourceHandleVal())+len(p.GetVariantVal())
}

// Codec turns single frames into the bytes of a connection and back, for a simulated
// network. It is not safe for concurrent use. The zero value is ready.
type Codec struct {
	writer bufio.Writer
	reader bufio.Reader
	pool   tensor.Pool
}

// Encode returns a frame's bytes, all under checksums. The frame's tensors stay the caller's.
func (c *Codec) Encode(frame network.Frame) ([]byte, error) {
	var data bytes.Buffer
	c.writer.Reset(&data)
	frame.Checked = frame.Bulk
	err := writeFrame(&c.writer, frame)
	if frame.Tensors = nil; err != nil {
		return nil, err
	}
	err = c.writer.Flush()
	return data.Bytes(), err
}

// Decode returns the frame at the start of data.
func (c *Codec) Decode(data []byte) (network.Frame, error) {
	c.reader.Reset(bytes.NewReader(data))
	return readFrame(&c.reader, &c.pool)
}
