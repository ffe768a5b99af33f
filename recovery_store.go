package troupe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/files"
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
func (dir CheckpointDir) WriteFile(_ context.Context, name string, data []byte) error {
	if err := os.MkdirAll(string(dir), 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return err
	}
	defer root.Close()
	folder := files.Folder(root)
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

// shelf never writes to the file that holds a store's newest checkpoint.
type shelf struct {
	store CheckpointStore // may be nil
	spare int             // which file to write next
}

// newest returns nil if no checkpoint was ever written whole.
func (s *shelf) newest(ctx context.Context) (newest *checkpoint, _ error) {
	torn := 0
	for i, name := range checkpointFiles {
		c, err := s.read(ctx, name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, errTorn):
			torn++
		case err != nil:
			return nil, fmt.Errorf("can't read checkpoint %q: %w", name, errs.From(err))
		case newest == nil || c.Step > newest.Step:
			newest, s.spare = c, 1-i
		}
	}
	if torn == len(checkpointFiles) { // No one write does that.
		return nil, errs.New(codes.DataLoss, "both checkpoints, %q, are damaged: remove them to start again", checkpointFiles)
	}
	return newest, nil
}

func (s *shelf) read(ctx context.Context, name string) (*checkpoint, error) {
	data, err := s.store.ReadFile(ctx, name)
	if err != nil {
		return nil, err
	}
	return decodeCheckpoint(data)
}

func (s *shelf) put(ctx context.Context, c *checkpoint) error {
	if s.store == nil {
		return nil
	}
	data, err := c.encode()
	if err == nil {
		err = s.store.WriteFile(ctx, checkpointFiles[s.spare], data)
	}
	if err != nil {
		return fmt.Errorf("can't write the checkpoint after %d steps: %w", c.Step, errs.From(err))
	}
	s.spare = 1 - s.spare
	return nil
}
