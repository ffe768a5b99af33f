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
	swap := step/channels - 1 // exchanges the bytes of a wide sample
	// Noise doesn't shrink, and a growing buffer and the file may all hold it.
	c.Reserve(len(samples)+height, 3)
	var data bytes.Buffer
	compressor, _ := zlib.NewWriterLevel(&data, level) // The level was checked, and a buffer takes every write.
	filtered := make([]byte, 0, 1+min(line, piece))
	for row := range slices.Chunk(samples, line) {
		filtered = append(filtered, filterLeft)
		for first := 0; first < line; first, filtered = first+piece, filtered[:0] {
			c.Poll()
			for i := first; i < min(first+piece, line); i++ {
				value := row[i^swap]
				if i >= step {
					value -= row[(i-step)^swap]
				}
				filtered = append(filtered, value)
			}
			_, _ = compressor.Write(filtered)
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

func writeChunk(file *strings.Builder, kind string, body []byte) {
	file.Write(binary.BigEndian.AppendUint32(nil, uint32(len(body))))
	file.WriteString(kind)
	file.Write(body)
	file.Write(binary.BigEndian.AppendUint32(nil, checksum(kind, body)))
}

func checksum(kind string, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(kind)), crc32.IEEETable, body)
}
