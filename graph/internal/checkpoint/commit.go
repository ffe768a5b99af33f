package checkpoint

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/messages/errs"
)

// lockPause is the time between tries for a prefix that another save is writing.
const lockPause = 2 * time.Millisecond

// destination is the prefix that a checkpoint is being written to.
type destination struct {
	Guard
	files  op.Files
	prefix string
}

// commit replaces the checkpoint, so that a crash at any moment leaves the old one or the new one.
// It calls place to make each shard at a path.
//
// Only the rename of the index changes which checkpoint is there, so the shards that the current
// index names must not be touched. A shard's name has the number of shards in it. If that number
// would stay the same, the new checkpoint is first committed with one more shard, which no tensor is in,
// and then again under the usual names. TensorFlow can read each of these states.
func (d destination) commit(index entries, shards int, place func(id int, path string) error) error {
	unlock, err := d.lock()
	if err != nil {
		return fmt.Errorf("can't write checkpoint %q: %w", d.prefix, err)
	}
	defer unlock()
	current := 0 // stays so if there is no checkpoint to protect
	if earlier, err := readIndex(d.files, d.prefix, d.Guard); err == nil {
		current = int(earlier.header.GetNumShards())
	} else if !errors.Is(err, fs.ErrNotExist) && errs.Code(err) != codes.DataLoss {
		return err
	}
	if current != shards {
		return d.publish(index, current, shards, place)
	}
	if err := d.publish(index, current, shards+1, func(id int, path string) error {
		switch {
		case id < shards:
			return place(id, path)
		case d.files.Link(shardPath(d.prefix, 0, shards+1), path) == nil: // A link saves the sync of an empty file.
			return nil
		}
		return d.create(path, func(io.Writer) error { return nil })
	}); err != nil {
		return err
	}
	// The checkpoint is saved, whether or not it gets the usual names.
	_ = d.publish(index, shards+1, shards, func(id int, path string) error { return d.link(shardPath(d.prefix, id, shards+1), path) })
	return nil
}

// lock makes saves to one prefix take turns. They can then reuse, and so clear, the names that a killed one left.
func (d destination) lock() (unlock func(), err error) {
	for {
		switch unlock, err := d.files.Lock(d.prefix + IndexSuffix + ".lock"); {
		case errors.Is(err, errors.ErrUnsupported):
			return func() {}, nil
		case !errors.Is(err, files.ErrLocked):
			return unlock, err
		}
		if err := d.poll(); err != nil {
			return nil, err
		}
		time.Sleep(lockPause)
	}
}

// publish replaces a checkpoint of so many shards by one of another number.
func (d destination) publish(index entries, current, shards int, place func(id int, path string) error) (err error) {
	temporary := d.prefix + IndexSuffix + ".temp"
	for id := 0; id < shards && err == nil; id++ {
		path := shardPath(d.prefix, id, shards)
		_ = d.files.Remove(path) // If one stays, place says so.
		err = place(id, path)
	}
	if err == nil {
		_ = d.files.Remove(temporary)
		err = d.create(temporary, func(w io.Writer) error { return index.write(w, shards) })
	}
	if err != nil {
		removeShards(d.files, d.prefix, shards)
		return err
	}
	if err := d.files.Rename(temporary, d.prefix+IndexSuffix); err != nil {
		if d.files.Remove(temporary) == nil { // Otherwise the rename may have happened, and only its sync failed.
			removeShards(d.files, d.prefix, shards)
		}
		return err
	}
	removeShards(d.files, d.prefix, current)
	return nil
}

// removeShards removes shards that no index names, up to the first that is missing.
func removeShards(files op.Files, prefix string, shards int) {
	for id := range shards {
		if files.Remove(shardPath(prefix, id, shards)) != nil {
			return
		}
	}
}

// create writes a new file. A failure leaves none.
func (d destination) create(path string, write func(io.Writer) error) error {
	file, err := d.files.Create(path)
	if err != nil {
		return fmt.Errorf("can't write %s: %w", path, err)
	}
	buffer := bufio.NewWriterSize(files.PollingWriter{W: file, Poll: d.poll}, chunkBytes)
	if err = write(buffer); err == nil {
		err = buffer.Flush()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = d.files.Remove(path) // The first failure is the one to report.
		return fmt.Errorf("can't write %s: %w", path, err)
	}
	return nil
}

// link gives a file a second name, or copies it where the file system can't.
func (d destination) link(from, to string) error {
	if d.files.Link(from, to) == nil {
		return nil
	}
	file, err := d.files.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return d.create(to, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}
