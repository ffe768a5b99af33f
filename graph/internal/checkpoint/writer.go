package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/table"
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

// Write saves items as a checkpoint of one shard. A failure or a crash leaves any earlier checkpoint whole, or else the new one.
func Write(files op.Files, prefix string, items []Item, guard Guard) error {
	index, stored := entries{}, make([]*tfpb.BundleEntryProto, len(items))
	for i, item := range items {
		var err error
		if stored[i], err = index.addItem(item); err != nil {
			return err
		}
	}
	d := destination{guard, files, prefix}
	return d.commit(index, 1, func(_ int, path string) error {
		return d.create(path, func(w io.Writer) (err error) {
			var offset int64
			for i := 0; i < len(items) && err == nil; i++ {
				stored[i].Offset, err = offset, writeTensor(w, stored[i], items[i].Value)
				offset += stored[i].GetSize()
			}
			return err
		})
	})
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
func writeTensor(w io.Writer, entry *tfpb.BundleEntryProto, t *tensor.Tensor) (err error) {
	s := summingWriter{w: w}
	if t.DType() == tensor.String {
		err = s.writeStrings(tensor.MustData[string](t))
	} else {
		err = s.write(t.Bytes())
	}
	entry.Size, entry.Crc32C = s.size, s.sum.Value()
	return err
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

// Merge makes one checkpoint of several, from their shards and their joined indexes, and then removes them. It closes them.
func Merge(files op.Files, parts []*Reader, prefix string, guard Guard) error {
	index := entries{}
	var shards []string
	for _, part := range parts {
		defer part.Close()
		first, count := len(shards), int(part.header.GetNumShards())
		for id := range count {
			if _, err := part.shard(int32(id)); err != nil {
				return fmt.Errorf("can't merge checkpoint %q: %w", part.prefix, err)
			}
			shards = append(shards, shardPath(part.prefix, id, count))
		}
		if err := errors.Join(part.Close(), index.addAll(part, first)); err != nil {
			return err
		}
	}
	d := destination{guard, files, prefix}
	others := slices.DeleteFunc(slices.Clone(parts), func(part *Reader) bool { return isSameFile(files, part.indexPath(), prefix+IndexSuffix) })
	if err := d.commit(index, len(shards), func(id int, path string) error { return d.link(shards[id], path) }); err != nil {
		return err
	}
	for _, part := range others {
		if files.Remove(part.indexPath()) == nil { // The merge is complete without this.
			removeShards(files, part.prefix, int(part.header.GetNumShards()))
		}
	}
	return nil
}

func isSameFile(files fs.FS, a, b string) bool {
	first, errA := fs.Stat(files, a)
	second, errB := fs.Stat(files, b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (index entries) addAll(part *Reader, firstShard int) error {
	for _, key := range slices.Sorted(maps.Keys(part.index)) {
		if err := part.guard.poll(); err != nil {
			return err
		}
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
