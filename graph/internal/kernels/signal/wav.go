package signal

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func wavOps() []op.Op {
	return []op.Op{{
		Signature: "DecodeWav(contents: string) -> (audio: float32, sample_rate: int32) {desired_channels: int = -1, desired_samples: int = -1}",
		Shape: func(in *op.Inference) error {
			in.Outputs[0].Shape = tensor.Ranked(max(in.Int("desired_samples"), tensor.Unknown), max(in.Int("desired_channels"), tensor.Unknown))
			in.Outputs[1].Shape = tensor.Ranked()
			return nil
		},
		Kernel: decodeWav,
		Cost:   wavCost,
		NodeCost: func(n *op.Node) kernelutil.CostFunc {
			padded := min(max(n.Int("desired_samples"), 1), math.MaxInt32) * min(max(n.Int("desired_channels"), 1), math.MaxUint16)
			return func(inputs []*tensor.Tensor) int { return padded + wavCost(inputs) }
		},
	}}
}

func wavCost(inputs []*tensor.Tensor) int {
	contents, _ := kernelutil.Scalar[string](inputs[0], "contents") // The kernel reports the error.
	return len(contents)
}

// wavFormat is the start of a file's "fmt " chunk.
type wavFormat struct {
	Encoding, Channels   uint16
	Rate, BytesPerSecond uint32
	BytesPerFrame, Bits  uint16
}

// readWav returns the format and the samples of a file of 16-bit PCM.
func readWav(c *op.Context, file string) (format wavFormat, samples string, err error) {
	const pcm = 1
	if len(file) < 12 || file[:4] != "RIFF" || file[8:12] != "WAVE" {
		return format, "", errs.Invalid("the contents, of %d bytes, are not a WAV file", len(file))
	}
	for rest := file[12:]; len(rest) >= 8; {
		c.Poll()
		kind, size := rest[:4], int(binary.LittleEndian.Uint32([]byte(rest[4:8])))
		if rest = rest[8:]; size > len(rest) {
			return format, "", errs.Invalid("the WAV file's %q chunk claims %d bytes, but only %d are left", kind, size, len(rest))
		}
		switch kind {
		case "fmt ":
			if _, err := binary.Decode([]byte(rest[:min(size, binary.Size(format))]), binary.LittleEndian, &format); err != nil {
				return format, "", errs.Invalid("the WAV file's format is bad: %w", err)
			}
		case "data":
			if format.Encoding != pcm || format.Bits != 16 || format.Channels == 0 || int(format.BytesPerFrame) != 2*int(format.Channels) {
				return format, "", errs.Invalid("the WAV file must hold 16-bit PCM, but its format is %+v", format)
			}
			return format, rest[:size], nil
		}
		// A zero should follow a chunk of odd size. Some writers omit it, and TensorFlow reads their files.
		if rest = rest[size:]; size%2 == 1 {
			rest = strings.TrimPrefix(rest, "\x00")
		}
	}
	return format, "", errs.Invalid("the WAV file has no data chunk")
}

// decodeWav pads with silence, and repeats the last channel, to give as many of each as are desired.
func decodeWav(n *op.Node) (op.Kernel, error) {
	desired := tensor.Ranked(n.Int("desired_samples"), n.Int("desired_channels"))
	return func(c *op.Context) error {
		contents, err := kernelutil.Scalar[string](c.Inputs[0], "contents")
		if err != nil {
			return err
		}
		format, samples, err := readWav(c, contents)
		if err != nil {
			return err
		}
		frames, channels := len(samples)/int(format.BytesPerFrame), int(format.Channels)
		shape := tensor.Shape{frames, channels}
		for i, size := range desired.Dims {
			if size != tensor.Unknown {
				shape[i] = size
			}
		}
		audio := op.Output[float32](c, 0, shape)
		for first, end := range c.Chunks(len(audio), 1) {
			clear(audio[first:end])
			frame, channel := first/shape[1], first%shape[1]
			for i := first; i < end && frame < frames; i++ {
				at := 2 * (frame*channels + min(channel, channels-1))
				audio[i] = float32(int16(samples[at])|int16(samples[at+1])<<8) / (1 << 15)
				if channel++; channel == shape[1] {
					frame, channel = frame+1, 0
				}
			}
		}
		op.Output[int32](c, 1, nil)[0] = int32(format.Rate)
		return nil
	}, nil
}
