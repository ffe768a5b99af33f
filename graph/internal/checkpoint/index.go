package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/golang/snappy"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/storage"
	"github.com/syndtr/goleveldb/leveldb/table"
)

// The layout of a LevelDB table.
const (
	footerBytes       = 48
	blockTrailerBytes = 5 // the kind of compression, and a checksum
	snappyBlock       = 1
	maxSnappyRatio    = 32
)

// entryOverhead is about what a map takes for an entry of the index, besides its bytes.
const entryOverhead = 64

// malformed is an error in a table's own bytes.
type malformed struct{ error }

var errBadBlock error = malformed{errors.New("the table is truncated, or a block's offset or length is wrong")}

// parseIndex returns the keys and values of a LevelDB table.
func parseIndex(file []byte, guard Guard) (values map[string][]byte, err error) {
	defer func() {
		if value := recover(); value != nil { // goleveldb trusts the lengths in a block whose checksum is right.
			err = malformed{fmt.Errorf("a block is malformed: %v", value)}
		}
	}()
	if err := checkBlocks(file, guard); err != nil {
		return nil, err
	}
	reader, err := table.NewReader(bytes.NewReader(file), int64(len(file)), storage.FileDesc{}, nil, nil, &opt.Options{Strict: opt.StrictAll})
	if err != nil {
		return nil, malformed{err}
	}
	defer reader.Release()
	entries := reader.NewIterator(nil, nil)
	defer entries.Release()
	values = map[string][]byte{}
	for room := 0; entries.Next(); {
		// Keys share their prefixes in the file, so they can take far more than its size.
		size := len(entries.Key()) + len(entries.Value()) + entryOverhead
		if size > room {
			room = max(size, chunkBytes)
			if err := cmp.Or(guard.poll(), guard.reserve(room, 1)); err != nil {
				return nil, err
			}
		}
		values[string(entries.Key())], room = bytes.Clone(entries.Value()), room-size
	}
	if err := entries.Error(); err != nil {
		return nil, malformed{err}
	}
	return values, nil
}

// checkBlocks checks the size of each block of a table, since goleveldb
// allocates whatever the file asks for.
func checkBlocks(file []byte, guard Guard) error {
	if len(file) < footerBytes {
		return errBadBlock
	}
	footer := &cursor{rest: file[len(file)-footerBytes:]}
	if _, err := footer.block(file, guard); err != nil { // the metadata
		return err
	}
	directory, err := footer.block(file, guard)
	if err != nil {
		return err
	}
	if len(directory) < 4 {
		return errBadBlock
	}
	restartBytes := 4 * (1 + uint64(binary.LittleEndian.Uint32(directory[len(directory)-4:])))
	if restartBytes > uint64(len(directory)) {
		return errBadBlock
	}
	for entries := (&cursor{rest: directory[:len(directory)-int(restartBytes)]}); len(entries.rest) > 0; {
		_, keyBytes, valueBytes := entries.varint(), entries.varint(), entries.varint()
		entries.take(keyBytes)
		handle := &cursor{rest: entries.take(valueBytes)}
		if _, err := handle.block(file, guard); err != nil {
			return err
		}
	}
	return nil
}

// cursor reads fields from the front of some bytes. After a failure it has no more.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) varint() uint64 {
	value, width := binary.Uvarint(c.rest)
	if width <= 0 {
		c.rest, c.failed = nil, true
		return 0
	}
	c.rest = c.rest[width:]
	return value
}

func (c *cursor) take(count uint64) []byte {
	if count > uint64(len(c.rest)) {
		c.rest, c.failed = nil, true
		return nil
	}
	taken := c.rest[:count]
	c.rest = c.rest[count:]
	return taken
}

// block reads an offset and a length, and returns the contents of that block of file.
func (c *cursor) block(file []byte, guard Guard) ([]byte, error) {
	within := &cursor{rest: file}
	within.take(c.varint())
	contents, trailer := within.take(c.varint()), within.take(blockTrailerBytes)
	if c.failed || within.failed {
		return nil, errBadBlock
	}
	if trailer[0] != snappyBlock {
		return contents, nil
	}
	size, err := snappy.DecodedLen(contents)
	if err != nil || size > maxSnappyRatio*len(contents) {
		return nil, errBadBlock
	}
	if err := cmp.Or(guard.poll(), guard.reserve(size, 1)); err != nil {
		return nil, err
	}
	if contents, err = snappy.Decode(nil, contents); err != nil {
		return nil, errBadBlock
	}
	return contents, nil
}
