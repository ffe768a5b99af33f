package tcp

import (
	"bufio"
	"bytes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
)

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
