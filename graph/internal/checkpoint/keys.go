package checkpoint

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/tensortroupe/troupe/messages/tfpb"
)

// The index has the header under the empty key, each tensor under its name, and each
// slice under a key in "ordered code", whose bytes sort as the values in them do.
const (
	headerKey      = ""
	sliceKeyPrefix = "\x00" // the number 0
	wholeAxis      = -1     // the length of an extent that has none
)

var nameEscaper = strings.NewReplacer("\x00", "\x00\xff", "\xff", "\xff\x00")

// sliceKey returns the key of one slice of a tensor.
func sliceKey(name string, slice *tfpb.TensorSliceProto) string {
	key := []byte(sliceKeyPrefix + nameEscaper.Replace(name) + "\x00\x01")
	key = appendUnsigned(key, uint64(len(slice.GetExtent())))
	for _, extent := range slice.GetExtent() {
		key = appendSigned(appendSigned(key, extent.GetStart()), lengthOf(extent))
	}
	return string(key)
}

func lengthOf(extent *tfpb.TensorSliceProto_Extent) int64 {
	if extent.GetHasLength() == nil {
		return wholeAxis
	}
	return extent.GetLength()
}

// appendUnsigned appends a count of bytes, and then those bytes, highest first.
func appendUnsigned(key []byte, value uint64) []byte {
	width := (bits.Len64(value) + 7) / 8
	return append(append(key, byte(width)), binary.BigEndian.AppendUint64(nil, value)[8-width:]...)
}

// appendSigned appends a two's complement number, highest byte first, after a
// bit for each of its bytes that is the opposite of its sign.
func appendSigned(key []byte, value int64) []byte {
	sign := value >> 63
	width := bits.Len64(uint64(value^sign))/7 + 1
	code := binary.BigEndian.AppendUint64([]byte{byte(sign), byte(sign)}, uint64(value))[10-width:]
	for bit := range width {
		code[bit/8] ^= 0x80 >> (bit % 8)
	}
	return append(key, code...)
}
