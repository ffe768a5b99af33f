package troupe

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/model"
	"github.com/tensortroupe/troupe/internal/recovery"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Sequence is numbered steps for [Model.Supervise] to run in order.
type Sequence struct {
	// ID says what the steps are, such as a name for the data and the settings. A checkpoint with another is refused.
	ID string
	// Steps is how many there are. A later run may have more, and goes on from where this one ended.
	Steps int
	// Step returns step i, from 0. It is asked again for a step that is replayed, and must give the same.
	Step func(i int) (Step, error)
	// Done, if set, gets each step's results: in order, once, and before any checkpoint that includes the step.
	Done func(i int, results Tensors) error
	// Timeout, if set, is a deadline for each try at a step.
	Timeout time.Duration
}

// Recovery is how [Model.Supervise] survives the loss of a task. The zero value is ready to use.
type Recovery struct {
	// Store keeps checkpoints for a later run to resume from. Without one they are only in memory.
	Store CheckpointStore
	// Every is how many steps lie between checkpoints. The default is 100.
	Every int
	// Patience is how long to wait for lost tasks, in all, without getting further. The default is two minutes.
	Patience time.Duration

	// OnLoss, if set, is told of each failure that will be waited out.
	OnLoss func(cause error)
	// OnRestore, if set, is told which step comes next, once a checkpoint is back in place.
	OnRestore func(step int)
}

// Supervise runs a sequence so that each step takes effect exactly once, though tasks
// are lost on the way. It waits for a lost task or device to come back, restores the
// last checkpoint on every task, and goes on from there. A step that changes no state
// is just tried again. Any other error ends the run at once.
//
// If the store has a checkpoint, the run starts from that, and otherwise from the
// model as it is. A checkpoint holds all the model's variables and tables, and the
// counters of its seeded random ops. Other callers may run steps that change none.
//
// It calls the sequence's and the recovery's functions on the caller's goroutine.
// Closing the model ends it with CANCELLED.
func (m *Model) Supervise(ctx context.Context, steps Sequence, r Recovery) error {
	if steps.Step == nil {
		return errs.Invalid("the sequence needs a Step function")
	}
	if steps.Steps < 0 || steps.Timeout < 0 || r.Every < 0 || r.Patience < 0 {
		return errs.Invalid("Steps, Timeout, Every and Patience can't be negative")
	}
	return recovery.Run(ctx, m.impl, recovery.Config{
		ID: steps.ID, Steps: steps.Steps, Timeout: steps.Timeout,
		Store: r.Store, Every: r.Every, Patience: r.Patience, OnLoss: r.OnLoss, OnRestore: r.OnRestore,
		Memory: m.runtime.eagerSession.Memory(),
		Step: func(i int) (model.Step, error) {
			step, err := steps.Step(i)
			return step.internal(), err
		},
		Done: func(i int, results model.Tensors) error {
			if steps.Done == nil {
				return nil
			}
			return steps.Done(i, results)
		},
	})
}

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
