package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync/atomic"

	"github.com/syndtr/goleveldb/leveldb/util"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// chunkBytes are read at a time, so that they are still in cache for the checksum.
const chunkBytes = 256 << 10

// Stored is a tensor, or a slice of one, that [Reader.Find] has located.
type Stored struct {
	name   string
	dtype  tensor.DType
	slice  Slice
	pieces []piece // which together cover the slice
}

// piece is a slice as it was saved: consecutive bytes with one checksum.
type piece struct {
	slice Slice
	shard *shard
	entry *tfpb.BundleEntryProto
}

// DType returns the type of the elements.
func (s *Stored) DType() tensor.DType { return s.dtype }

// Shape returns the shape of the tensor or slice.
func (s *Stored) Shape() tensor.Shape { return s.slice.shape }

// ReadInto fills dst, which must have the same type and shape, and verifies the
// checksums. If aborted becomes true it returns [op.ErrAborted].
func (s *Stored) ReadInto(dst *tensor.Tensor, aborted *atomic.Bool) error {
	for _, p := range s.pieces {
		inPlace := p.isOneRunOf(s.slice)
		var values *tensor.Tensor
		var err error
		if inPlace {
			values, err = dst.View(s.slice.offsetOf(p.slice.start), p.slice.shape)
		} else { // A checksum covers a whole piece, so all of it must be read.
			values, err = tensor.New(s.dtype, p.slice.shape)
		}
		if err != nil {
			return err
		}
		if err := s.readPiece(values, p, aborted); err != nil {
			return err
		}
		if !inPlace {
			copyShared(dst, s.slice, values, p.slice)
		}
	}
	return nil
}

// Likeness is equal for tensors that are very likely equal. It is zero if the index can't tell.
type Likeness struct {
	dtype    tensor.DType
	shape    string
	checksum uint32
}

// Likeness returns what the index says of the tensor's value.
func (s *Stored) Likeness() Likeness {
	if len(s.pieces) != 1 || !s.dtype.IsPlain() || !s.pieces[0].slice.shape.Equal(s.slice.shape) {
		return Likeness{}
	}
	return Likeness{s.dtype, s.slice.shape.String(), s.pieces[0].entry.GetCrc32C()}
}

// Repeats reports whether the stored bytes are those of value, which was read from a tensor
// of the same [Likeness]. If they can't be read it says no, and [Stored.ReadInto] says why.
func (s *Stored) Repeats(value *tensor.Tensor, buffer []byte, aborted *atomic.Bool) bool {
	p := s.pieces[0]
	source := io.NewSectionReader(p.shard, p.entry.GetOffset(), p.entry.GetSize())
	for want := range slices.Chunk(value.Bytes(), len(buffer)) {
		got := buffer[:len(want)]
		if _, err := io.ReadFull(source, got); err != nil || aborted.Load() || !bytes.Equal(got, want) {
			return false
		}
	}
	return true
}

func (p piece) isOneRunOf(wanted Slice) bool {
	_, length := runs(wanted.intersect(p.slice), wanted, p.slice)
	return length == p.slice.shape.Size()
}

func (s *Stored) readPiece(dst *tensor.Tensor, p piece, aborted *atomic.Bool) error {
	data := dst.Bytes()
	if s.dtype == tensor.String {
		data = make([]byte, p.entry.GetSize())
	}
	var sum util.CRC
	source := io.NewSectionReader(p.shard, p.entry.GetOffset(), p.entry.GetSize())
	for chunk := range slices.Chunk(data, chunkBytes) {
		if aborted.Load() {
			return op.ErrAborted
		}
		if _, err := io.ReadFull(source, chunk); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return damaged(p.shard.path, s.name, "the file is truncated")
		} else if err != nil {
			return fmt.Errorf("can't read tensor %q: %w", s.name, err)
		}
		sum = sum.Update(chunk)
	}
	if s.dtype == tensor.String {
		var ok bool
		if sum, ok = decodeStrings(tensor.MustData[string](dst), data); !ok {
			return damaged(p.shard.path, s.name, "the lengths of its strings are wrong")
		}
	}
	if sum.Value() != p.entry.GetCrc32C() {
		return damaged(p.shard.path, s.name, "its checksum is %#08x, but the index says %#08x", sum.Value(), p.entry.GetCrc32C())
	}
	return nil
}

// decodeStrings reads the strings' lengths as varints, a checksum of those, and then
// the strings. It returns the checksum of it all, in which lengths have a fixed width.
func decodeStrings(to []string, data []byte) (sum util.CRC, ok bool) {
	fields, lengths := &cursor{rest: data}, make([]uint64, len(to))
	fixed := make([]byte, 0, 4*len(to))
	for i := range lengths {
		lengths[i] = fields.varint()
		fixed = appendFixed(fixed, lengths[i])
	}
	sum = util.NewCRC(fixed).Update(fields.rest)
	fields.take(4) // The sum covers these bytes and the lengths, so it vouches for both.
	for i, length := range lengths {
		to[i] = string(fields.take(length))
	}
	return sum, !fields.failed && len(fields.rest) == 0
}

func appendFixed(fixed []byte, length uint64) []byte {
	if length > math.MaxUint32 {
		return binary.LittleEndian.AppendUint64(fixed, length)
	}
	return binary.LittleEndian.AppendUint32(fixed, uint32(length))
}
