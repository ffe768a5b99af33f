package checkpoint

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/table"
	"github.com/syndtr/goleveldb/leveldb/util"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Item is a tensor to be saved, or one slice of it.
type Item struct {
	Name  string
	Slice *Slice // nil for all of it
	Value *tensor.Tensor
}

// Write saves items as a checkpoint of one shard. Its files are written beside any
// earlier ones, and take their names only when both are on the disk. If aborted
// becomes true it returns [op.ErrAborted].
func Write(files op.Files, prefix string, items []Item, aborted *atomic.Bool) error {
	index, stored := entries{}, make([]*tfpb.BundleEntryProto, len(items))
	for i, item := range items {
		var err error
		if stored[i], err = index.addItem(item); err != nil {
			return err
		}
	}
	data, err := writeBeside(files, shardPath(prefix, 0, 1), func(w io.Writer) error {
		var offset int64
		for i, item := range items {
			stored[i].Offset = offset
			if err := writeTensor(w, stored[i], item.Value, aborted); err != nil {
				return err
			}
			offset += stored[i].GetSize()
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err = commit(files, prefix, index, []string{data}); err != nil {
		_ = files.Remove(data) // It may have been renamed already.
	}
	return err
}

// entries are an index that is being built, by key.
type entries map[string]*tfpb.BundleEntryProto

// addItem returns the entry that is to say where an item's bytes are.
func (index entries) addItem(item Item) (*tfpb.BundleEntryProto, error) {
	dtype, shape, slice := item.Value.DType(), item.Value.Shape(), item.Slice
	switch {
	case item.Name == headerKey || strings.HasPrefix(item.Name, sliceKeyPrefix):
		return nil, errs.Invalid("%q can't be the name of a tensor in a checkpoint", item.Name)
	case !dtype.IsPlain() && dtype != tensor.String:
		return nil, errs.New(codes.Unimplemented, "tensor %q is of type %v, which can't be written to a checkpoint", item.Name, dtype)
	case slice != nil && !slice.shape.Equal(shape):
		return nil, errs.Invalid("the slice of %q has shape %v, but its value has shape %v", item.Name, slice.shape, shape)
	}
	key, stored := item.Name, &tfpb.BundleEntryProto{Dtype: tfpb.DataType(dtype), Shape: shape.Partial().Proto()}
	if slice != nil && !slice.whole.Equal(shape) {
		key = sliceKey(item.Name, slice.extents)
		whole := &tfpb.BundleEntryProto{Dtype: stored.GetDtype(), Shape: slice.whole.Partial().Proto(), Slices: []*tfpb.TensorSliceProto{slice.extents}}
		if err := index.add(item.Name, whole); err != nil {
			return nil, err
		}
	}
	return stored, index.add(key, stored)
}

// add adds an entry. Two can share a key only if they list slices of the same tensor.
func (index entries) add(key string, entry *tfpb.BundleEntryProto) error {
	earlier := index[key]
	switch {
	case earlier == nil:
		index[key] = entry
	case len(earlier.GetSlices()) == 0 || len(entry.GetSlices()) == 0:
		return errs.Invalid("tensor %q is saved twice", key)
	case earlier.GetDtype() != entry.GetDtype() || !proto.Equal(earlier.GetShape(), entry.GetShape()):
		return errs.Invalid("the slices of %q disagree on its type or shape", key)
	default:
		earlier.Slices = append(earlier.Slices, entry.GetSlices()...)
	}
	return nil
}

// writeTensor writes a tensor's bytes, and notes their size and checksum in its entry.
func writeTensor(w io.Writer, entry *tfpb.BundleEntryProto, t *tensor.Tensor, aborted *atomic.Bool) error {
	data, isText := t.Bytes(), t.DType() == tensor.String
	var sum util.CRC
	if isText {
		data, sum = encodeStrings(tensor.MustData[string](t))
	}
	for chunk := range slices.Chunk(data, chunkBytes) {
		if aborted.Load() {
			return op.ErrAborted
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		if !isText {
			sum = sum.Update(chunk)
		}
	}
	entry.Size, entry.Crc32C = int64(len(data)), sum.Value()
	return nil
}

// encodeStrings is the inverse of [decodeStrings].
func encodeStrings(values []string) (data []byte, sum util.CRC) {
	var fixed []byte
	for _, value := range values {
		data, fixed = binary.AppendUvarint(data, uint64(len(value))), appendFixed(fixed, uint64(len(value)))
	}
	sum, varints := util.NewCRC(fixed), len(data)
	data = binary.LittleEndian.AppendUint32(data, sum.Value())
	for _, value := range values {
		data = append(data, value...)
	}
	return data, sum.Update(data[varints:])
}

// writeBeside writes a new file whose name starts with path, and returns that name. A failure leaves no file.
func writeBeside(files op.Files, path string, write func(io.Writer) error) (string, error) {
	temporary := path + ".temp" + rand.Text()[:8]
	file, err := files.Create(temporary)
	if err != nil {
		return "", fmt.Errorf("can't write %s: %w", path, err)
	}
	buffer := bufio.NewWriterSize(file, chunkBytes)
	if err = write(buffer); err == nil {
		err = buffer.Flush()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = files.Remove(temporary) // The first failure is the one to report.
		return "", fmt.Errorf("can't write %s: %w", path, err)
	}
	return temporary, nil
}

// commit makes files the shards of a checkpoint. It renames nothing until all that
// needs space has been written, and the index last.
func commit(files op.Files, prefix string, index entries, shards []string) (err error) {
	temporary, err := writeBeside(files, prefix+IndexSuffix, func(w io.Writer) error { return index.write(w, len(shards)) })
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = files.Remove(temporary)
		}
	}()
	for id, shard := range shards {
		if err := files.Rename(shard, shardPath(prefix, id, len(shards))); err != nil {
			return err
		}
	}
	return files.Rename(temporary, prefix+IndexSuffix)
}

func (index entries) write(w io.Writer, shards int) error {
	values := map[string]proto.Message{headerKey: &tfpb.BundleHeaderProto{NumShards: int32(shards), Version: &tfpb.VersionDef{Producer: formatVersion}}}
	for key, entry := range index {
		values[key] = entry
	}
	writer := table.NewWriter(w, &opt.Options{Compression: opt.NoCompression})
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value, err := proto.Marshal(values[key])
		if err != nil {
			return err
		}
		if err := writer.Append([]byte(key), value); err != nil {
			return err
		}
	}
	return writer.Close()
}

// Merge makes one checkpoint of several, by moving their shards and joining their indexes. It closes them.
func Merge(files op.Files, parts []*Reader, prefix string) error {
	index := entries{}
	var shards []string
	for _, part := range parts {
		defer part.Close()
		first, count := len(shards), int(part.header.GetNumShards())
		for id := range count {
			if _, err := part.shard(int32(id)); err != nil { // Find out before any has moved.
				return fmt.Errorf("can't merge checkpoint %q: %w", part.prefix, err)
			}
			shards = append(shards, shardPath(part.prefix, id, count))
		}
		if err := errors.Join(part.Close(), index.addAll(part, first)); err != nil {
			return err
		}
	}
	if err := commit(files, prefix, index, shards); err != nil {
		return err
	}
	for _, part := range parts {
		if filepath.Clean(part.prefix) != filepath.Clean(prefix) {
			_ = files.Remove(part.indexPath()) // The merge is complete without this.
		}
	}
	return nil
}

func (index entries) addAll(part *Reader, firstShard int) error {
	for _, key := range slices.Sorted(maps.Keys(part.index)) {
		if key == headerKey {
			continue
		}
		entry, _, err := part.entry(key, key)
		if err != nil {
			return err
		}
		if len(entry.GetSlices()) == 0 {
			entry.ShardId += int32(firstShard)
		}
		if err := index.add(key, entry); err != nil {
			return err
		}
	}
	return nil
}
