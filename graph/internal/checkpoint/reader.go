// Package checkpoint reads and writes TensorFlow's V2 checkpoints, which it calls tensor bundles.
//
// A checkpoint is the files that share a prefix. PREFIX.index is a LevelDB table that
// says where each tensor is, and shards such as PREFIX.data-00000-of-00002 hold the
// bytes. A tensor is stored whole, or as slices that may be in different shards.
package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/protofile"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// IndexSuffix follows the prefix in the name of a checkpoint's index.
const IndexSuffix = ".index"

const formatVersion = 1

// Reader finds the tensors of one checkpoint. It is not safe for concurrent use,
// but what it finds may be read concurrently.
type Reader struct {
	files  fs.FS
	prefix string
	guard  Guard
	header tfpb.BundleHeaderProto
	index  map[string][]byte
	shards map[int32]*shard // those that have been opened
}

type shard struct {
	io.ReaderAt
	io.Closer
	path string
	size int64
}

// Open reads the index of the checkpoint with this prefix.
func Open(files fs.FS, prefix string, guard Guard) (*Reader, error) {
	r, err := readIndex(files, prefix, guard)
	if err != nil {
		return nil, err
	}
	if r.header.GetEndianness() != tfpb.BundleHeaderProto_LITTLE {
		return nil, errs.New(codes.Unimplemented, "checkpoint %q is big-endian: save it again on a little-endian machine", prefix)
	}
	if version := r.header.GetVersion(); version.GetMinConsumer() > formatVersion || slices.Contains(version.GetBadConsumers(), formatVersion) {
		return nil, errs.Invalid("checkpoint %q needs a reader newer than version %d of the format", prefix, formatVersion)
	}
	return r, nil
}

func readIndex(files fs.FS, prefix string, guard Guard) (*Reader, error) {
	r := &Reader{files: files, prefix: prefix, guard: guard, shards: map[int32]*shard{}}
	contents, err := protofile.Read(files, r.indexPath(), guard.take)
	if err == nil {
		r.index, err = parseIndex(contents, guard)
	}
	if bad, ok := errors.AsType[malformed](err); ok {
		return nil, errs.New(codes.DataLoss, "%s is damaged: %w", r.indexPath(), bad.error)
	} else if err != nil {
		return nil, fmt.Errorf("can't read checkpoint %q: %w", prefix, err)
	}
	if proto.Unmarshal(r.index[headerKey], &r.header) != nil || r.header.GetNumShards() < 1 {
		return nil, errs.New(codes.DataLoss, "%s is damaged: the index has no valid header", r.indexPath())
	}
	return r, nil
}

func (r *Reader) indexPath() string { return r.prefix + IndexSuffix }

// Close closes the shards, after which nothing that was found can be read.
func (r *Reader) Close() (err error) {
	for _, s := range r.shards {
		err = errors.Join(err, s.Close())
	}
	clear(r.shards)
	return err
}

// Specs returns the type and shape of every tensor, by name.
func (r *Reader) Specs() (map[string]tensor.Spec, error) {
	specs := map[string]tensor.Spec{}
	for _, name := range r.names() {
		entry, shape, err := r.entry(name, name)
		if err != nil {
			return nil, err
		}
		specs[name] = tensor.Spec{DType: tensor.DType(entry.GetDtype()), Shape: shape.Partial()}
	}
	return specs, nil
}

func (r *Reader) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.index)), func(key string) bool { return key == headerKey || strings.HasPrefix(key, sliceKeyPrefix) })
}

// entry returns what the index says under one of a tensor's keys.
func (r *Reader) entry(name, key string) (*tfpb.BundleEntryProto, tensor.Shape, error) {
	entry := &tfpb.BundleEntryProto{}
	if value, ok := r.index[key]; !ok || proto.Unmarshal(value, entry) != nil {
		return nil, nil, damaged(r.indexPath(), name, "an entry is missing or malformed")
	}
	shape, ok := tensor.ShapeFromProto(entry.GetShape()).Full()
	if !ok || shape.Check() != nil {
		return nil, nil, damaged(r.indexPath(), name, "the shape is invalid")
	}
	return entry, shape, nil
}

// Agrees reports whether another checkpoint has a tensor of this one's, with the same type, shape and checksums.
func (r *Reader) Agrees(other *Reader, name string) bool {
	agreesAt := func(key string) (*tfpb.BundleEntryProto, bool) {
		ours, _, err := r.entry(name, key)
		theirs, _, otherErr := other.entry(name, key)
		return ours, err == nil && otherErr == nil && ours.GetDtype() == theirs.GetDtype() && proto.Equal(ours.GetShape(), theirs.GetShape()) &&
			ours.GetCrc32C() == theirs.GetCrc32C() && len(ours.GetSlices()) == len(theirs.GetSlices())
	}
	entry, ok := agreesAt(name)
	for i := 0; ok && i < len(entry.GetSlices()); i++ {
		_, ok = agreesAt(sliceKey(name, entry.GetSlices()[i]))
	}
	return ok
}

func damaged(path, name, format string, args ...any) error {
	return errs.New(codes.DataLoss, "%s is damaged at tensor %q: %s", path, name, fmt.Sprintf(format, args...))
}

// Find locates a slice of a tensor, or all of it if the slice is nil. It checks
// that the shards are large enough to hold it, so its shape is safe to allocate.
func (r *Reader) Find(name string, slice *Slice) (*Stored, error) {
	if _, ok := r.index[name]; !ok || name == headerKey {
		return nil, errs.New(codes.NotFound, "checkpoint %q has no tensor %q; it has %s", r.prefix, name, wording.Choices(r.names()))
	}
	entry, whole, err := r.entry(name, name)
	if err != nil {
		return nil, err
	}
	stored := &Stored{guard: r.guard, name: name, dtype: tensor.DType(entry.GetDtype()), slice: allOf(whole)}
	if !stored.dtype.IsPlain() && stored.dtype != tensor.String {
		return nil, errs.New(codes.Unimplemented, "tensor %q is of type %v, which can't be read from a checkpoint", name, stored.dtype)
	}
	if slice != nil {
		if !slice.whole.Equal(whole) {
			return nil, errs.Invalid("the slice is of a tensor of shape %v, but %q was saved with shape %v", slice.whole, name, whole)
		}
		stored.slice = *slice
	}
	if len(entry.GetSlices()) == 0 {
		return stored, r.addPiece(stored, name, allOf(whole))
	}
	return stored, r.addSlices(stored, entry.GetSlices())
}

// addSlices adds the saved slices, which must cover what is wanted exactly once.
func (r *Reader) addSlices(stored *Stored, saved []*tfpb.TensorSliceProto) error {
	for _, extents := range saved {
		if err := r.guard.poll(); err != nil {
			return err
		}
		slice, ok := sliceFromProto(stored.slice.whole, extents)
		if !ok || slices.ContainsFunc(stored.pieces, func(p piece) bool { return p.slice.overlaps(slice) }) {
			return damaged(r.indexPath(), stored.name, "the slices overlap, or lie outside the tensor")
		}
		if err := r.addPiece(stored, sliceKey(stored.name, extents), slice); err != nil {
			return err
		}
	}
	missing := stored.Shape().Size()
	for _, p := range stored.pieces {
		missing -= p.slice.intersect(stored.slice).shape.Size()
	}
	if missing > 0 {
		return errs.Invalid("checkpoint %q has only some slices of %q, and lacks %d of the elements wanted", r.prefix, stored.name, missing)
	}
	return nil
}

// addPiece adds the slice that is saved under a key, if any of it is wanted.
func (r *Reader) addPiece(stored *Stored, key string, slice Slice) error {
	if !slice.overlaps(stored.slice) {
		return nil
	}
	entry, shape, err := r.entry(stored.name, key)
	if err != nil {
		return err
	}
	if tensor.DType(entry.GetDtype()) != stored.dtype || !shape.Equal(slice.shape) || !fits(stored.dtype, shape, entry.GetSize()) {
		return damaged(r.indexPath(), stored.name, "the entry of %d bytes doesn't hold %v%v", entry.GetSize(), stored.dtype, slice.shape)
	}
	if entry.GetShardId() < 0 || entry.GetShardId() >= r.header.GetNumShards() || entry.GetOffset() < 0 {
		return damaged(r.indexPath(), stored.name, "there is no offset %d in shard %d of %d", entry.GetOffset(), entry.GetShardId(), r.header.GetNumShards())
	}
	s, err := r.shard(entry.GetShardId())
	if err != nil {
		return fmt.Errorf("can't read tensor %q: %w", stored.name, err)
	}
	if entry.GetSize() > s.size-entry.GetOffset() {
		return damaged(s.path, stored.name, "the file is truncated: it has %d bytes, but the tensor takes %d from offset %d", s.size, entry.GetSize(), entry.GetOffset())
	}
	stored.pieces = append(stored.pieces, piece{slice: slice, shard: s, entry: entry})
	return nil
}

// fits reports whether a tensor can be stored in so many bytes.
func fits(dtype tensor.DType, shape tensor.Shape, bytes int64) bool {
	elements, width := int64(shape.Size()), int64(dtype.Size())
	if dtype == tensor.String {
		return elements < bytes
	}
	return bytes%width == 0 && bytes/width == elements
}

func shardPath(prefix string, id, shards int) string {
	return fmt.Sprintf("%s.data-%05d-of-%05d", prefix, id, shards)
}

func (r *Reader) shard(id int32) (*shard, error) {
	if s := r.shards[id]; s != nil {
		return s, nil
	}
	path := shardPath(r.prefix, int(id), int(r.header.GetNumShards()))
	file, err := r.files.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	readerAt, ok := file.(io.ReaderAt)
	if err == nil && !ok {
		err = errs.New(codes.Unimplemented, "%s is in a file system whose files lack io.ReaderAt: copy the checkpoint to a folder, or embed it", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	r.shards[id] = &shard{ReaderAt: readerAt, Closer: file, path: path, size: info.Size()}
	return r.shards[id], nil
}
