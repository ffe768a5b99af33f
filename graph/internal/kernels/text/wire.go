package text

import (
	"encoding/binary"
	"errors"
	"math"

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

// findFeatures sets found[slots[key]] for each key.
func findFeatures(c *op.Context, record string, slots map[string]int, found []foundFeature) error {
	clear(found)
	example := fields{rest: bytesOf(record)}
	for example.next(c) {
		if !example.holdsBytes(1) {
			continue
		}
		features := fields{rest: example.value}
		for features.next(c) {
			if !features.holdsBytes(1) {
				continue
			}
			key, feature, err := readEntry(c, features.value)
			if err != nil {
				return err
			}
			if slot, wanted := slots[string(key)]; wanted && len(feature) > 0 {
				found[slot] = foundFeature{feature: feature}
			} else if wanted {
				found[slot].cleared = true
			}
		}
		if features.err != nil {
			return features.err
		}
	}
	return example.err
}

func readEntry(c *op.Context, entry []byte) (key, feature []byte, err error) {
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

func decodeStrings(c *op.Context, to []string, kind protowire.Type, value []byte) ([]string, bool) {
	return kernelutil.Append(c, to, string(value)), kind == protowire.BytesType
}

func decodeFloats(c *op.Context, to []float32, kind protowire.Type, value []byte) ([]float32, bool) {
	for to = kernelutil.Grow(c, to, len(value)/4); len(value) >= 4; value = value[4:] {
		c.Poll()
		to = append(to, math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return to, len(value) == 0 && (kind == protowire.BytesType || kind == protowire.Fixed32Type)
}

func decodeInts(c *op.Context, to []int64, kind protowire.Type, value []byte) ([]int64, bool) {
	for len(value) > 0 {
		number, size := protowire.ConsumeVarint(value)
		if c.Poll(); size < 0 {
			return to, false
		}
		to, value = kernelutil.Append(c, to, int64(number)), value[size:]
	}
	return to, kind == protowire.BytesType || kind == protowire.VarintType
}
