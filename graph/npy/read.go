// Package npy reads and writes tensors in NumPy's formats: .npy for one array,
// and .npz for an archive of several.
//
// NumPy pads the strings of an array with NULs to one width, so a string loses
// any NULs at its end. Unicode arrays are read as UTF-8.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"
	"unicode/utf8"
	"unsafe"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Read reads one array in the .npy format, and nothing beyond it. The array may
// have either byte order, and C's or Fortran's order of axes.
func Read(r io.Reader) (*tensor.Tensor, error) { return read(r, sizeOf(r)) }

// sizeOf returns the size of a file or a buffer, and 0 for a stream.
func sizeOf(r io.Reader) int64 {
	switch r := r.(type) {
	case interface{ Len() int }:
		return int64(r.Len())
	case fs.File:
		if info, err := r.Stat(); err == nil {
			return info.Size()
		}
	}
	return 0
}

// read takes how many bytes r is known to have.
func read(r io.Reader, size int64) (*tensor.Tensor, error) {
	h, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	t, err := h.readData(r, size)
	if err != nil {
		return nil, err
	}
	if h.bigEndian {
		h.swapBytes(t.Bytes())
	}
	if h.dtype == tensor.Bool {
		for i, b := range t.Bytes() {
			t.Bytes()[i] = min(b, 1) // NumPy takes any other byte as true, and Go doesn't.
		}
	}
	if h.fortran && len(h.shape) > 1 && t.Size() > 0 {
		if t, err = h.toRowMajor(t); err != nil {
			return nil, err
		}
	}
	if h.dtype == tensor.String {
		return h.decodeStrings(t.Bytes())
	}
	return t.Reshape(h.shape)
}

// firstRead is how many bytes of data a header is trusted for.
const firstRead = 64 << 10

// readData returns the data as a vector of numbers, or of the strings' bytes.
// Past the size that r is known to have, memory grows only as bytes arrive.
func (h header) readData(r io.Reader, size int64) (*tensor.Tensor, error) {
	dtype, total := h.dtype, h.shape.Size()*h.width
	if dtype == tensor.String {
		dtype = tensor.Uint8
	}
	var have []byte
	for want := max(size, firstRead); ; want *= 2 {
		t, err := tensor.New(dtype, tensor.Shape{int(min(want, int64(total))) / dtype.Size()})
		if err != nil {
			return nil, err
		}
		copy(t.Bytes(), have)
		if err := readFull(r, t.Bytes()[len(have):], total-len(have), "data"); err != nil {
			return nil, err
		}
		if have = t.Bytes(); len(have) == total {
			return t, nil
		}
	}
}

// readFull fills data with the start of what is left of a part of the file.
func readFull(r io.Reader, data []byte, left int, part string) error {
	n, err := io.ReadFull(r, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errs.New(codes.DataLoss, "the .npy file is truncated: it ends %d bytes short in its %s", left-n, part)
	}
	return err
}

// swapBytes reverses each number, part of a complex number, or character.
func (h header) swapBytes(data []byte) {
	unit := h.width
	switch {
	case h.unicode:
		unit = 4
	case h.dtype == tensor.String:
		return
	case h.dtype == tensor.Complex64 || h.dtype == tensor.Complex128:
		unit /= 2
	}
	for number := range slices.Chunk(data, unit) {
		slices.Reverse(number)
	}
}

// toRowMajor reorders elements whose first axis varies fastest.
func (h header) toRowMajor(t *tensor.Tensor) (*tensor.Tensor, error) {
	ordered, err := tensor.New(t.DType(), t.Shape())
	if err != nil {
		return nil, err
	}
	from, to := t.Bytes(), ordered.Bytes()
	var walk func(shape tensor.Shape, offset, stride int)
	walk = func(shape tensor.Shape, offset, stride int) {
		if len(shape) == 0 {
			to = to[copy(to, from[offset:offset+h.width]):]
			return
		}
		for i := range shape[0] {
			walk(shape[1:], offset+i*stride, stride*shape[0])
		}
	}
	walk(h.shape, 0, h.width)
	return ordered, nil
}

// decodeStrings overwrites data, since no character is longer in UTF-8 than in UTF-32. The strings share its memory.
func (h header) decodeStrings(data []byte) (*tensor.Tensor, error) {
	t, err := tensor.New(tensor.String, h.shape)
	if err != nil {
		return nil, err
	}
	for i := range t.Size() {
		padded := data[i*h.width : (i+1)*h.width]
		text := padded
		if h.unicode {
			text = padded[:0]
			for unit := range slices.Chunk(padded, 4) {
				c := binary.LittleEndian.Uint32(unit)
				if !utf8.ValidRune(rune(c)) {
					return nil, errs.Invalid("string %d has U+%04X, which is not a character that UTF-8 can encode", i, c)
				}
				text = utf8.AppendRune(text, rune(c))
			}
		}
		text = bytes.TrimRight(text, "\x00")
		tensor.MustData[string](t)[i] = unsafe.String(unsafe.SliceData(text), len(text))
	}
	return t, nil
}
