// Package npy reads and writes tensors in NumPy's formats: .npy for one array,
// and .npz for an archive of several.
//
// NumPy pads the strings of an array with NULs to one width, so a string loses
// any NULs at its end. Unicode arrays are read as UTF-8.
package npy

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode/utf32"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Read reads one array in the .npy format, and nothing beyond it. The array may
// have either byte order, and C's or Fortran's order of axes.
func Read(r io.Reader) (*tensor.Tensor, error) {
	h, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	data, err := readBytes(r, h.shape.Size()*h.width, "data")
	if err != nil {
		return nil, err
	}
	if h.bigEndian {
		h.swapBytes(data)
	}
	if h.fortran && len(h.shape) > 1 {
		data = h.toRowMajor(data)
	}
	t, err := tensor.New(h.dtype, h.shape)
	if err != nil {
		return nil, err
	}
	switch h.dtype {
	case tensor.String:
		if err := h.decodeStrings(tensor.MustData[string](t), data); err != nil {
			return nil, err
		}
	case tensor.Bool:
		for i, b := range data {
			t.Bytes()[i] = min(b, 1) // NumPy takes any other byte as true, and Go doesn't.
		}
	default:
		copy(t.Bytes(), data)
	}
	return t, nil
}

// readBytes reads a part of a file. Memory grows with the bytes that arrive, not
// with the count, which only a header vouches for.
func readBytes(r io.Reader, count int, part string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(count)))
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	if len(data) < count {
		return nil, errs.New(codes.DataLoss, "the .npy file is truncated: it ends %d bytes short in its %s", count-len(data), part)
	}
	return data, nil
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
func (h header) toRowMajor(data []byte) []byte {
	if len(data) == 0 {
		return data
	}
	ordered := make([]byte, 0, len(data))
	var walk func(shape tensor.Shape, offset, stride int)
	walk = func(shape tensor.Shape, offset, stride int) {
		if len(shape) == 0 {
			ordered = append(ordered, data[offset:offset+h.width]...)
			return
		}
		for i := range shape[0] {
			walk(shape[1:], offset+i*stride, stride*shape[0])
		}
	}
	walk(h.shape, 0, h.width)
	return ordered
}

func (h header) decodeStrings(to []string, data []byte) (err error) {
	decoder := utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM).NewDecoder()
	for i := range to {
		padded := data[i*h.width : (i+1)*h.width]
		if h.unicode {
			if padded, err = decoder.Bytes(padded); err != nil {
				return errs.Invalid("string %d is not UTF-32: %w", i, err)
			}
		}
		to[i] = string(bytes.TrimRight(padded, "\x00"))
	}
	return nil
}
