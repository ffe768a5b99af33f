package png

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Encode returns the file of an image of shape [height, width, 1 to 4], at one of zlib's levels.
// The samples are a tensor's bytes: one for each, or two in little-endian order.
func Encode(c *op.Context, shape tensor.Shape, samples []byte, level int) string {
	const piece = 1 << 14 // is compressed between two polls
	height, width, channels := shape[0], shape[1], shape[2]
	line := len(samples) / height
	step := line / width
	// Noise doesn't shrink, and a growing buffer and the file may all hold it.
	c.Reserve(len(samples)+height, 3)
	var data bytes.Buffer
	compressor, _ := zlib.NewWriterLevel(&data, level) // The level was checked, and a buffer takes every write.
	filtered := make([]byte, 1+min(line, piece))
	filtered[0] = filterLeft
	for row := range slices.Chunk(samples, line) {
		for first := 0; first < line; first += piece {
			c.Poll()
			n := min(line-first, piece)
			subtractLeft(filtered[1:1+n], row, first, step, step/channels)
			_, _ = compressor.Write(filtered[min(first, 1) : 1+n]) // Only a row's first piece has its filter.
		}
	}
	_ = compressor.Close()
	var file strings.Builder
	file.Grow(data.Len() + 64)
	file.WriteString(Magic)
	size := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(width)), uint32(height))
	writeChunk(&file, "IHDR", append(size, byte(8*step/channels), []byte{gray, grayAlpha, rgb, rgbAlpha}[channels-1], 0, 0, 0))
	for part := range slices.Chunk(data.Bytes(), math.MaxInt32) {
		writeChunk(&file, "IDAT", part)
	}
	writeChunk(&file, "IEND", nil)
	return file.String()
}

// subtractLeft filters the bytes of a row from the first, and makes samples of two bytes big-endian.
func subtractLeft(out, row []byte, first, step, sampleSize int) {
	edge := min(max(step-first, 0), len(out))
	copy(out[:edge], row[first:])
	rest := out[edge:]
	if len(rest) > 0 {
		own, left := row[first+edge:][:len(rest)], row[first+edge-step:][:len(rest)]
		for i := range rest {
			rest[i] = own[i] - left[i]
		}
	}
	for i := 0; sampleSize == 2 && i < len(out); i += 2 {
		out[i], out[i+1] = out[i+1], out[i]
	}
}

func writeChunk(file *strings.Builder, kind string, body []byte) {
	file.Write(binary.BigEndian.AppendUint32(nil, uint32(len(body))))
	file.WriteString(kind)
	file.Write(body)
	file.Write(binary.BigEndian.AppendUint32(nil, checksum(kind, body)))
}

func checksum(kind string, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(kind)), crc32.IEEETable, body)
}
