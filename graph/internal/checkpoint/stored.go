package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/syndtr/goleveldb/leveldb/util"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// chunkBytes are read at a time, so that they are still in cache for the checksum.
const chunkBytes = 256 << 10

// Stored is a tensor, or a slice of one, that [Reader.Find] has located.
type Stored struct {
	guard  Guard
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

// Read returns the value in a new tensor.
func (s *Stored) Read() (*tensor.Tensor, error) {
	value, err := s.newTensor(s.Shape())
	if err != nil {
		return nil, err
	}
	return value, s.ReadInto(value)
}

func (s *Stored) newTensor(shape tensor.Shape) (*tensor.Tensor, error) {
	if err := s.guard.reserve(shape.Size(), s.dtype.Size()); err != nil {
		return nil, err
	}
	return tensor.New(s.dtype, shape)
}

// ReadInto fills dst, which must have the same type and shape, and verifies the
// checksums.
func (s *Stored) ReadInto(dst *tensor.Tensor) error {
	for _, p := range s.pieces {
		inPlace := p.isOneRunOf(s.slice)
		var values *tensor.Tensor
		var err error
		if inPlace {
			values, err = dst.View(s.slice.offsetOf(p.slice.start), p.slice.shape)
		} else { // A checksum covers a whole piece, so all of it must be read.
			values, err = s.newTensor(p.slice.shape)
		}
		if err != nil {
			return err
		}
		if err = s.readPiece(values, p); err == nil && !inPlace {
			err = copyShared(dst, s.slice, values, p.slice, s.guard)
		}
		if err != nil {
			return err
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
func (s *Stored) Repeats(value *tensor.Tensor, buffer []byte) bool {
	p := s.pieces[0]
	source := io.NewSectionReader(p.shard, p.entry.GetOffset(), p.entry.GetSize())
	for want := range slices.Chunk(value.Bytes(), len(buffer)) {
		got := buffer[:len(want)]
		if _, err := io.ReadFull(source, got); err != nil || s.guard.poll() != nil || !bytes.Equal(got, want) {
			return false
		}
	}
	return true
}

func (p piece) isOneRunOf(wanted Slice) bool {
	_, length := runs(wanted.intersect(p.slice), wanted, p.slice)
	return length == p.slice.shape.Size()
}

func (s *Stored) readPiece(dst *tensor.Tensor, p piece) error {
	data := dst.Bytes()
	if s.dtype == tensor.String {
		size := int(p.entry.GetSize())
		if err := s.guard.take(size, 1, func() { data = make([]byte, size) }); err != nil {
			return err
		}
	}
	var sum util.CRC
	source := io.NewSectionReader(p.shard, p.entry.GetOffset(), p.entry.GetSize())
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := s.guard.poll(); err != nil {
			return err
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
		var err error
		if sum, ok, err = decodeStrings(tensor.MustData[string](dst), data, s.guard); err != nil {
			return err
		} else if !ok {
			return damaged(p.shard.path, s.name, "the lengths of the strings are wrong")
		}
	}
	if sum.Value() != p.entry.GetCrc32C() {
		return damaged(p.shard.path, s.name, "the checksum is %#08x, but the index says %#08x", sum.Value(), p.entry.GetCrc32C())
	}
	return nil
}
