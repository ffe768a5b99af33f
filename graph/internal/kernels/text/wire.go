package text

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// An Example is read straight from its wire form. That skips the features that
// nobody asked for, and builds no message or map for the rest.

// The fields of a Feature, each a list of one type.
const (
	bytesList protowire.Number = 1
	floatList protowire.Number = 2
	int64List protowire.Number = 3
)

var errMalformed = errors.New("the bytes are not a serialized Example")

// fields steps through the fields of a message.
type fields struct {
	rest   []byte
	number protowire.Number
	kind   protowire.Type
	value  []byte // without its tag or length
	err    error
}

// cutShort returns the value of a message's first field and the fields after it, if that field has a
// number and holds under 128 bytes. Most do, and this is several times faster than [fields.next].
func cutShort(message []byte, number protowire.Number) (value, rest []byte, ok bool) {
	if len(message) < 2 || message[0] != byte(number<<3)|byte(protowire.BytesType) {
		return nil, message, false
	}
	end := 2 + int(message[1])
	if message[1] >= 0x80 || end > len(message) {
		return nil, message, false
	}
	return message[2:end], message[end:], true
}

func (f *fields) next(c *op.Context) bool {
	if c.Poll(); len(f.rest) == 0 {
		return false
	}
	var tag, size int
	if f.number, f.kind, tag = protowire.ConsumeTag(f.rest); tag < 0 {
		f.err = errMalformed
		return false
	}
	body := f.rest[tag:]
	if f.kind == protowire.BytesType {
		f.value, size = protowire.ConsumeBytes(body)
	} else {
		size = protowire.ConsumeFieldValue(f.number, f.kind, body)
		f.value = body[:max(size, 0)]
	}
	if size < 0 {
		f.err = errMalformed
		return false
	}
	f.rest = body[size:]
	return true
}

// holdsBytes reports whether the field has this number, and is a message, a string or a packed list.
func (f *fields) holdsBytes(number protowire.Number) bool {
	return f.number == number && f.kind == protowire.BytesType
}

// foundFeature is what a record has for a key. Records may be concatenated, so it may have several Features.
type foundFeature struct {
	feature []byte // the last that holds a list, or nil
	cleared bool   // whether one that holds none follows it
}

// finder finds the wanted features of one record after another.
type finder struct {
	slots map[string]int
	found []foundFeature // by slot

	// The first keys of the last record, in order. The next usually has the same, which saves hashing them.
	order []placedKey
}

type placedKey struct {
	key  []byte
	slot int // or unwanted
}

const (
	unwanted      = -1
	maxPlacedKeys = 1 << 10
)

// slotOf returns the slot of a record's key, which has a position among its keys.
func (f *finder) slotOf(key []byte, position int) int {
	if position < len(f.order) && bytes.Equal(f.order[position].key, key) {
		return f.order[position].slot
	}
	slot, wanted := f.slots[string(key)]
	if !wanted {
		slot = unwanted
	}
	if position < len(f.order) {
		f.order[position] = placedKey{key, slot}
	} else if position < maxPlacedKeys {
		f.order = append(f.order, placedKey{key, slot})
	}
	return slot
}

// find sets f.found[f.slots[key]] for each key.
func (f *finder) find(c *op.Context, record string) error {
	clear(f.found)
	example := fields{rest: bytesOf(record)}
	for example.next(c) {
		if example.holdsBytes(1) {
			if err := f.findAmong(c, example.value); err != nil {
				return err
			}
		}
	}
	return example.err
}

func (f *finder) findAmong(c *op.Context, features []byte) error {
	for position := 0; len(features) > 0; {
		c.Poll()
		entry, rest, isEntry := cutShort(features, 1)
		if !isEntry {
			field := fields{rest: features}
			if !field.next(c) {
				return field.err
			}
			entry, rest, isEntry = field.value, field.rest, field.holdsBytes(1)
		}
		if features = rest; !isEntry {
			continue
		}
		key, feature, err := readEntry(c, entry)
		if err != nil {
			return err
		}
		if slot := f.slotOf(key, position); slot != unwanted && len(feature) > 0 {
			f.found[slot] = foundFeature{feature: feature}
		} else if slot != unwanted {
			f.found[slot].cleared = true
		}
		position++
	}
	return nil
}

func readEntry(c *op.Context, entry []byte) (key, feature []byte, err error) {
	key, entry, _ = cutShort(entry, 1)
	if feature, entry, _ = cutShort(entry, 2); len(entry) == 0 {
		return key, feature, nil
	}
	f := fields{rest: entry}
	for f.next(c) {
		if f.holdsBytes(1) {
			key = f.value
		} else if f.holdsBytes(2) {
			feature = f.value
		}
	}
	return key, feature, f.err
}

// The decoders append what one field of a list holds: one value, or several that are packed.

func decodeStrings(b *builder, to []string, kind protowire.Type, value []byte) ([]string, bool) {
	return kernelutil.Append(b.Context, to, b.copyOf(value)), kind == protowire.BytesType
}

func decodeFloats(b *builder, to []float32, kind protowire.Type, value []byte) ([]float32, bool) {
	if count := len(value) / 4; count > 0 { // Troupe builds only for little-endian processors.
		to = kernelutil.Grow(b.Context, to, count)[:len(to)+count]
		kernelutil.Copy(b.Context, unsafe.Slice((*byte)(unsafe.Pointer(&to[len(to)-count])), 4*count), value)
	}
	return to, len(value)%4 == 0 && (kind == protowire.BytesType || kind == protowire.Fixed32Type)
}

func decodeInts(b *builder, to []int64, kind protowire.Type, value []byte) ([]int64, bool) {
	for len(value) > 0 {
		b.Poll()
		piece := min(len(value), 64)
		to = kernelutil.Grow(b.Context, to, piece)
		for left := len(value) - piece; len(value) > left; {
			number, size := shortVarint(value)
			if size > min(len(value), 8) {
				if number, size = protowire.ConsumeVarint(value); size < 0 {
					return to, false
				}
			}
			to, value = append(to, int64(number)), value[size:]
		}
	}
	return to, kind == protowire.BytesType || kind == protowire.VarintType
}

// shortVarint decodes a varint of up to 8 bytes without branching on its size, which is seldom predictable.
// It looks at 8 bytes of the slice's capacity, and gives a size above 8 if it can't.
func shortVarint(data []byte) (number uint64, size int) {
	if cap(data) < 8 {
		return 0, 9
	}
	word := binary.LittleEndian.Uint64(data[:8])
	ends := ^word & highBits
	word &= (ends ^ (ends - 1)) &^ highBits
	word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
	word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
	return word&0x0fffffff | word>>32<<28, bits.TrailingZeros64(ends)/8 + 1
}
