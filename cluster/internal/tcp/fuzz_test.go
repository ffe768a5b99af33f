package tcp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/wire"
)

func FuzzAFrameThatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	write := func(tb testing.TB, frame network.Frame) []byte {
		var data bytes.Buffer
		w := bufio.NewWriter(&data)
		expect.OK(tb, writeFrame(w, frame))
		expect.OK(tb, w.Flush())
		return data.Bytes()
	}
	boxed := tensor.Scalar(tensor.Box{Value: &tensor.Encoded{Type: "box", Tensors: []*tensor.Tensor{tensor.Scalar(1.5)}}})
	for _, value := range []*tensor.Tensor{tensor.Of([]int32{1, 2}, 2, 1), tensor.Of([]string{"a", ""}), tensor.Scalar(tensor.Handle{Name: "v"}), boxed} {
		f.Add(write(f, network.Frame{Frame: &wire.Frame{Bulk: true, Body: &wire.Frame_Run{Run: &wire.Run{}}}, Values: []*tensor.Tensor{value}}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) >= headBytes { // A stranger can get the checksum right.
			end := min(headBytes+int(binary.LittleEndian.Uint32(data)), len(data))
			data = append(sealed(data[headBytes:end]), data[end:]...)
		}
		var pool tensor.Pool
		frame, err := readFrame(bufio.NewReader(bytes.NewReader(data)), &pool)
		if err != nil {
			return
		}
		again, err := readFrame(bufio.NewReader(bytes.NewReader(write(t, frame))), &pool)
		expect.OK(t, err)
		expect.Equal(t, "how many tensors", len(again.Values), len(frame.Values))
		for i, value := range again.Values {
			expect.Equal(t, "a tensor", value.String(), frame.Values[i].String())
		}
	})
}
