package checkpoint

import (
	"bytes"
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

var errBadBlock = errors.New("it is truncated, or its blocks are not where it says")

// parseIndex returns the keys and values of a LevelDB table.
func parseIndex(file []byte) (values map[string][]byte, err error) {
	defer func() {
		if value := recover(); value != nil { // goleveldb trusts the lengths in a block whose checksum is right.
			err = fmt.Errorf("a block is malformed: %v", value)
		}
	}()
	if err := checkBlocks(file); err != nil {
		return nil, err
	}
	reader, err := table.NewReader(bytes.NewReader(file), int64(len(file)), storage.FileDesc{}, nil, nil, &opt.Options{Strict: opt.StrictAll})
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	entries := reader.NewIterator(nil, nil)
	defer entries.Release()
	values = map[string][]byte{}
	for entries.Next() {
		values[string(entries.Key())] = bytes.Clone(entries.Value())
	}
	return values, entries.Error()
}

// checkBlocks checks the size of each block of a table, since goleveldb
// allocates whatever the file asks for.
func checkBlocks(file []byte) error {
	if len(file) < footerBytes {
		return errBadBlock
	}
	footer := &cursor{rest: file[len(file)-footerBytes:]}
	footer.block(file) // the metadata
	directory := footer.block(file)
	if footer.failed || len(directory) < 4 {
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
		if handle.block(file); handle.failed {
			return errBadBlock
		}
	}
	return nil
}

// cursor reads fields from the front of some bytes. After a failure it has no more.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() []byte {
	c.rest, c.failed = nil, true
	return nil
}

func (c *cursor) varint() uint64 {
	value, width := binary.Uvarint(c.rest)
	if width <= 0 {
		c.fail()
		return 0
	}
	c.rest = c.rest[width:]
	return value
}

func (c *cursor) take(count uint64) []byte {
	if count > uint64(len(c.rest)) {
		return c.fail()
	}
	taken := c.rest[:count]
	c.rest = c.rest[count:]
	return taken
}

// block reads an offset and a length, and returns the contents of that block of file.
func (c *cursor) block(file []byte) []byte {
	within := &cursor{rest: file}
	within.take(c.varint())
	contents, trailer := within.take(c.varint()), within.take(blockTrailerBytes)
	if within.failed {
		return c.fail()
	}
	if trailer[0] != snappyBlock {
		return contents
	}
	if size, err := snappy.DecodedLen(contents); err != nil || size > maxSnappyRatio*len(contents) {
		return c.fail()
	}
	contents, err := snappy.Decode(nil, contents)
	if err != nil {
		return c.fail()
	}
	return contents
}
