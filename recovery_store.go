package troupe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// CheckpointStore keeps the two files that checkpoints are written to in turn.
// A write needn't be atomic: one that fails or is torn spoils only the older checkpoint.
type CheckpointStore interface {
	// ReadFile returns a file's contents, or an error that matches [fs.ErrNotExist].
	ReadFile(ctx context.Context, name string) ([]byte, error)
	// WriteFile makes or replaces a file, and returns once it would survive a crash. It may keep the data.
	WriteFile(ctx context.Context, name string, data []byte) error
}

// CheckpointDir is a [CheckpointStore] in a folder, which is made when it is first written to.
type CheckpointDir string

// ReadFile implements [CheckpointStore].
func (dir CheckpointDir) ReadFile(_ context.Context, name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(string(dir), name))
}

// WriteFile implements [CheckpointStore].
func (dir CheckpointDir) WriteFile(ctx context.Context, name string, data []byte) error {
	if err := os.MkdirAll(string(dir), 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return err
	}
	defer root.Close()
	folder := files.Interruptible(ctx, files.Folder(root))
	if err := folder.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := folder.Create(name)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

var checkpointFiles = [2]string{"a.checkpoint", "b.checkpoint"}

// Until there is a second checkpoint, the second file says whether the first was ever written whole.
const (
	firstUnfinished = "writing a.checkpoint\n"
	firstFinished   = "a.checkpoint is the only checkpoint so far\n"
)

// snapshotFiles never writes to the file that holds a store's newest checkpoint.
type snapshotFiles struct {
	store         CheckpointStore // may be nil
	memory        *tensor.Pool
	spare         int // which file to write next
	hasCheckpoint bool
	isUnfinished  bool // the second file holds firstUnfinished
}

// newest returns nil if no checkpoint was ever written whole.
func (s *snapshotFiles) newest(ctx context.Context) (newest *checkpoint, _ error) {
	var damaged []string
	for i, name := range checkpointFiles {
		var c *checkpoint
		data, err := s.store.ReadFile(ctx, name)
		if err == nil {
			c, err = decodeCheckpoint(data, s.memory)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, errTorn) && i == 1 && len(data) <= len(firstUnfinished) && strings.HasPrefix(firstUnfinished, string(data)):
			s.isUnfinished = len(data) == len(firstUnfinished)
		case errors.Is(err, errTorn):
			damaged = append(damaged, name)
		case err != nil:
			return nil, fmt.Errorf("can't read checkpoint %q: %w", name, errs.From(err))
		case newest == nil || c.Step > newest.Step:
			newest, s.spare, s.hasCheckpoint = c, 1-i, true
		}
	}
	if newest == nil && len(damaged) > 0 && !s.isUnfinished {
		return nil, errs.New(codes.DataLoss, "the store's checkpoints are damaged or missing: to start again, remove %s", wording.Choices(damaged))
	}
	return newest, nil
}

func (s *snapshotFiles) put(ctx context.Context, c *checkpoint) error {
	if s.store == nil {
		return nil
	}
	data, err := c.encode(s.memory)
	if err == nil {
		err = s.write(ctx, data)
	}
	if err != nil {
		return fmt.Errorf("can't write the checkpoint after %d steps: %w", c.Step, errs.From(err))
	}
	s.spare, s.hasCheckpoint = 1-s.spare, true
	return nil
}

func (s *snapshotFiles) write(ctx context.Context, data []byte) error {
	if s.hasCheckpoint {
		return s.store.WriteFile(ctx, checkpointFiles[s.spare], data)
	}
	if !s.isUnfinished {
		if err := s.store.WriteFile(ctx, checkpointFiles[1], []byte(firstUnfinished)); err != nil {
			return err
		}
		s.isUnfinished = true
	}
	if err := s.store.WriteFile(ctx, checkpointFiles[0], data); err != nil {
		return err
	}
	return s.markFinished(ctx)
}

// markFinished notes that the first checkpoint is whole, so that later damage can't pass for a torn write.
func (s *snapshotFiles) markFinished(ctx context.Context) error {
	if !s.isUnfinished {
		return nil
	}
	s.isUnfinished = false
	return s.store.WriteFile(ctx, checkpointFiles[1], []byte(firstFinished))
}
