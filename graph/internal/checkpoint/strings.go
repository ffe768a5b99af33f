package checkpoint

import (
	"encoding/binary"
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/syndtr/goleveldb/leveldb/util"
)

// A tensor of strings is stored as their lengths in varints, a checksum of those, and then the strings.
// Its own checksum is of all that, but with lengths of a fixed width.

func appendFixed(fixed []byte, length uint64) []byte {
	if length > math.MaxUint32 {
		return binary.LittleEndian.AppendUint64(fixed, length)
	}
	return binary.LittleEndian.AppendUint32(fixed, uint32(length))
}

// summingWriter counts and sums what it writes, a chunk at a time.
type summingWriter struct {
	w    io.Writer
	size int64
	sum  util.CRC
}

func (s *summingWriter) write(data []byte) error {
	for chunk := range slices.Chunk(data, chunkBytes) {
		if _, err := s.w.Write(chunk); err != nil {
			return err
		}
		s.size, s.sum = s.size+int64(len(chunk)), s.sum.Update(chunk)
	}
	return nil
}

func (s *summingWriter) writeStrings(values []string) error {
	var varints, fixed []byte
	for batch := range slices.Chunk(values, pollPeriod) {
		varints, fixed = varints[:0], fixed[:0]
		for _, value := range batch {
			varints, fixed = binary.AppendUvarint(varints, uint64(len(value))), appendFixed(fixed, uint64(len(value)))
		}
		if _, err := s.w.Write(varints); err != nil {
			return err
		}
		s.size, s.sum = s.size+int64(len(varints)), s.sum.Update(fixed)
	}
	err := s.write(binary.LittleEndian.AppendUint32(nil, s.sum.Value()))
	for i := 0; i < len(values) && err == nil; i++ {
		err = s.write(unsafe.Slice(unsafe.StringData(values[i]), len(values[i])))
	}
	return err
}

// decodeStrings returns the tensor's checksum, and whether the lengths fit the data. The strings share data's memory.
func decodeStrings(to []string, data []byte, guard Guard) (sum util.CRC, ok bool, err error) {
	fields := &cursor{rest: data}
	var fixed []byte
	for batch := range slices.Chunk(to, pollPeriod) {
		if err := guard.poll(); err != nil {
			return 0, false, err
		}
		fixed = fixed[:0]
		for range batch {
			fixed = appendFixed(fixed, fields.varint())
		}
		sum = sum.Update(fixed)
	}
	for chunk := range slices.Chunk(fields.rest, chunkBytes) {
		if err := guard.poll(); err != nil {
			return 0, false, err
		}
		sum = sum.Update(chunk)
	}
	fields.take(4) // The sum covers these bytes and the lengths, so it vouches for both.
	lengths := &cursor{rest: data}
	for batch := range slices.Chunk(to, pollPeriod) {
		if err := guard.poll(); err != nil {
			return 0, false, err
		}
		for i := range batch {
			value := fields.take(lengths.varint())
			batch[i] = unsafe.String(unsafe.SliceData(value), len(value))
		}
	}
	return sum, !fields.failed && len(fields.rest) == 0, nil
}
