package npy

import (
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	magic = "\x93NUMPY"
	// maxHeaderBytes is all that version 1 allows. Only records, which no tensor holds, need more.
	maxHeaderBytes = 1<<16 - 1
	dataAlignment  = 64
)

// numericCodes are NumPy's names for types, without the byte order.
var numericCodes = map[tensor.DType]string{
	tensor.Bool: "b1",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
	tensor.Complex64: "c8", tensor.Complex128: "c16",
}

// A header is a Python dict with these three entries, in any order.
var (
	descrEntry = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([^'"]*)['"]|\[)`)
	orderEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^()]*)\)`)
	stringCode = regexp.MustCompile(`^([SU])(\d{1,9})$`)
)

// header describes the array that follows it.
type header struct {
	dtype     tensor.DType
	shape     tensor.Shape
	width     int  // the bytes of an element in the file
	unicode   bool // strings are UTF-32, not bytes
	bigEndian bool
	fortran   bool // the first axis varies fastest
}

func readHeader(r io.Reader) (header, error) {
	start, err := readHeaderBytes(r, len(magic)+2)
	if err != nil {
		return header{}, err
	}
	if string(start[:len(magic)]) != magic {
		return header{}, errs.Invalid("this is not a .npy file: it starts with %q, not %q", start[:len(magic)], magic)
	}
	lengthBytes := 4
	if version := start[len(magic)]; version == 1 {
		lengthBytes = 2
	} else if version != 2 && version != 3 {
		return header{}, errs.New(codes.Unimplemented, "version %d of the .npy format is not supported, only 1 to 3", version)
	}
	field, err := readHeaderBytes(r, lengthBytes)
	if err != nil {
		return header{}, err
	}
	length := binary.LittleEndian.Uint32(append(field, 0, 0))
	if length > maxHeaderBytes {
		return header{}, errs.Invalid("a .npy header of %d bytes is over the limit of %d", length, maxHeaderBytes)
	}
	text, err := readHeaderBytes(r, int(length))
	if err != nil {
		return header{}, err
	}
	return parseHeader(strings.TrimSpace(string(text)))
}

func readHeaderBytes(r io.Reader, count int) ([]byte, error) {
	data := make([]byte, count)
	return data, readFull(r, data, count, "header")
}

func parseHeader(text string) (header, error) {
	descr, order, shape := descrEntry.FindStringSubmatch(text), orderEntry.FindStringSubmatch(text), shapeEntry.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return header{}, errs.Invalid("the .npy header must give descr, fortran_order and shape, but is %.200q", text)
	}
	h := header{bigEndian: descr[1] == ">", fortran: order[1] == "True"}
	if err := h.setType(descr[2]); err != nil {
		return header{}, err
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(shape[1], ",", " ")) {
		dim, err := strconv.Atoi(strings.TrimSuffix(word, "L")) // Python 2 wrote 3 as 3L.
		if err != nil {
			return header{}, errs.Invalid("the .npy header's shape has %.40q for a size", word)
		}
		h.shape = append(h.shape, dim)
	}
	if err := h.shape.Check(); err != nil {
		return header{}, err
	}
	if h.shape.Size() > tensor.MaxBytes/max(h.width, h.dtype.Size()) {
		return header{}, errs.New(codes.ResourceExhausted, "an array of %v%v is over the limit of %d GiB", h.dtype, h.shape, tensor.MaxBytes>>30)
	}
	if h.width == 0 && h.shape.Size() > 0 { // No data would bound the number of strings.
		return header{}, errs.Invalid("the array's strings have a width of 0, but NumPy's minimum is 1")
	}
	return h, nil
}

func (h *header) setType(code string) error {
	for dtype, numeric := range numericCodes {
		if code == numeric {
			h.dtype, h.width = dtype, dtype.Size()
			return nil
		}
	}
	if match := stringCode.FindStringSubmatch(code); match != nil {
		h.dtype, h.unicode = tensor.String, match[1] == "U"
		h.width, _ = strconv.Atoi(match[2]) // Nine digits always fit.
		if h.unicode {
			h.width *= 4
		}
		return nil
	}
	switch {
	case code == "":
		return errs.New(codes.Unimplemented, "the array holds records: save each field as an array of its own")
	case code[0] == 'O':
		return errs.New(codes.Unimplemented, "the array holds pickled Python objects: save numbers, or strings with astype('S') or astype('U')")
	}
	return errs.New(codes.Unimplemented, "no tensor holds NumPy's type %.40q: use bool, a string, or an int, uint, float or complex of up to 64 bits a part", code)
}

// encode returns a header of version 1 for a little-endian array in row-major order.
func (h header) encode() []byte {
	order, code := "<", numericCodes[h.dtype]
	if h.dtype == tensor.String {
		code = "S" + strconv.Itoa(h.width)
	}
	if h.dtype == tensor.String || h.width == 1 {
		order = "|"
	}
	dims := strings.ReplaceAll(strings.Trim(h.shape.String(), "[]"), ",", ", ")
	if len(h.shape) == 1 {
		dims += ","
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, code, dims)
	start := []byte(magic + "\x01\x00")
	unpadded := len(start) + 2 + len(text) + 1
	text += strings.Repeat(" ", -unpadded&(dataAlignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...)
}
