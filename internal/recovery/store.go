package recovery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Store is the root package's CheckpointStore.
type Store interface {
	ReadFile(ctx context.Context, name string) ([]byte, error)
	WriteFile(ctx context.Context, name string, data []byte) error
}

var fileNames = [2]string{"a.checkpoint", "b.checkpoint"}

// Until there is a second snapshot, the second file says whether the first was ever written whole.
const (
	firstUnfinished = "writing a.checkpoint\n"
	firstFinished   = "a.checkpoint is the only checkpoint so far\n"
)

// snapshotFiles never writes to the file that holds a store's newest snapshot.
type snapshotFiles struct {
	store        Store // may be nil
	memory       *tensor.Pool
	spare        int // which file to write next
	hasSnapshot  bool
	isUnfinished bool // the second file holds firstUnfinished
}

// newest returns nil if no snapshot was ever written whole.
func (s *snapshotFiles) newest(ctx context.Context) (newest *snapshot, _ error) {
	var damaged []string
	for i, name := range fileNames {
		var c *snapshot
		data, err := s.store.ReadFile(ctx, name)
		if err == nil {
			c, err = decodeSnapshot(data, s.memory)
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
			newest, s.spare, s.hasSnapshot = c, 1-i, true
		}
	}
	if newest == nil && len(damaged) > 0 && !s.isUnfinished {
		return nil, errs.New(codes.DataLoss, "the store's checkpoints are damaged or missing: to start again, remove %s", wording.Choices(damaged))
	}
	return newest, nil
}

func (s *snapshotFiles) put(ctx context.Context, c *snapshot) error {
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
	s.spare, s.hasSnapshot = 1-s.spare, true
	return nil
}

func (s *snapshotFiles) write(ctx context.Context, data []byte) error {
	if s.hasSnapshot {
		return s.store.WriteFile(ctx, fileNames[s.spare], data)
	}
	if !s.isUnfinished {
		if err := s.store.WriteFile(ctx, fileNames[1], []byte(firstUnfinished)); err != nil {
			return err
		}
		s.isUnfinished = true
	}
	if err := s.store.WriteFile(ctx, fileNames[0], data); err != nil {
		return err
	}
	return s.markFinished(ctx)
}

// markFinished notes that the first snapshot is whole, so that later damage can't pass for a torn write.
func (s *snapshotFiles) markFinished(ctx context.Context) error {
	if !s.isUnfinished {
		return nil
	}
	s.isUnfinished = false
	return s.store.WriteFile(ctx, fileNames[1], []byte(firstFinished))
}
