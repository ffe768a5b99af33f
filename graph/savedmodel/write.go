package savedmodel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/checkpoint"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Write writes the model, with the files that [Model.Pin] noted, into an empty folder, which graphs
// know as dir. It calls run with the step that saves the variables there, if the model has any.
func (m *Model) Write(ctx context.Context, folder op.Files, dir string, run func(Step) error) error {
	guard, stop := m.guard(ctx)
	defer stop()
	if err := m.copyFiles(folder); err != nil {
		return err
	}
	if m.saver.GetSaveTensorName() == "" {
		if slices.ContainsFunc(m.Graph.GetNode(), isVariable) {
			return errs.New(codes.FailedPrecondition, "the SavedModel has variables, but nothing that saves them: export it with a saver")
		}
		return m.keepOtherGraphsTensors(folder, guard)
	}
	node, _, _ := strings.Cut(m.saver.GetSaveTensorName(), ":")
	feeds := map[string]*tensor.Tensor{m.saver.GetFilenameTensorName(): tensor.Scalar(dir + "/" + checkpointPrefix)}
	if err := run(Step{Feeds: feeds, Targets: []string{node}}); err != nil {
		return err
	}
	if _, err := fs.Stat(folder, indexFile); err != nil {
		return errs.New(codes.FailedPrecondition, "the SavedModel's saver %q wrote no checkpoint: %w", node, err)
	}
	return m.keepOtherGraphsTensors(folder, guard)
}

func (m *Model) copyFiles(folder op.Files) error {
	if err := writeFile(folder, m.file.name, m.file.contents); err != nil {
		return err
	}
	if err := m.pinned.readErr; err != nil {
		return fmt.Errorf("one of the model's files couldn't be read when the model was loaded: %w", err)
	}
	for _, file := range m.pinned.companions {
		if err := file.write(folder, m.fsys); err != nil {
			return err
		}
	}
	for _, name := range m.assets {
		if _, err := fs.Stat(folder, path.Join(assetsFolder, name)); err != nil {
			return errs.New(codes.NotFound, "asset %q was not in the folder that the model was loaded from", name)
		}
	}
	return nil
}

func writeFile(folder op.Files, name string, contents []byte) error {
	file, err := folder.Create(name)
	if err != nil {
		return err
	}
	_, err = file.Write(contents)
	return errors.Join(err, file.Close())
}

// keepOtherGraphsTensors adds to the new checkpoint what only the earlier one has.
// A SavedModel's graphs share a checkpoint, and one for training needs more of it than one for serving.
func (m *Model) keepOtherGraphsTensors(folder op.Files, guard checkpoint.Guard) error {
	if m.pinned.shared == nil {
		return nil
	}
	var parts []*checkpoint.Reader
	var saved map[string]tensor.Spec
	if m.saver.GetSaveTensorName() != "" {
		fresh, err := checkpoint.Open(folder, checkpointPrefix, guard)
		if err != nil {
			return err
		}
		if saved, err = fresh.Specs(); err != nil {
			return err
		}
		parts = append(parts, fresh)
	}
	items, err := m.tensorsBeyond(saved, guard)
	if err != nil {
		return fmt.Errorf("the tensors of the SavedModel's other graphs: %w", err)
	}
	if len(items) == 0 {
		return nil
	}
	const keptPrefix = checkpointPrefix + "_kept"
	if err := checkpoint.Write(folder, keptPrefix, items, guard); err != nil {
		return err
	}
	kept, err := checkpoint.Open(folder, keptPrefix, guard)
	if err != nil {
		return err
	}
	return checkpoint.Merge(folder, append(parts, kept), checkpointPrefix, guard)
}

// tensorsBeyond reads the tensors of the model's checkpoint that are not among those saved.
func (m *Model) tensorsBeyond(saved map[string]tensor.Spec, guard checkpoint.Guard) (items []checkpoint.Item, err error) {
	specs, err := m.pinned.shared.Specs()
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(specs, func(name string, _ tensor.Spec) bool { _, ok := saved[name]; return ok })
	if len(specs) == 0 {
		return nil, nil
	}
	earlier, err := checkpoint.Open(m.fsys, checkpointPrefix, guard)
	if err != nil {
		return nil, err
	}
	defer earlier.Close()
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		if !m.pinned.shared.Agrees(earlier, name) {
			return nil, changedSinceLoading("tensor", name)
		}
		stored, err := earlier.Find(name, nil)
		if err != nil {
			return nil, err
		}
		value, err := stored.Read()
		if err != nil {
			return nil, err
		}
		items = append(items, checkpoint.Item{Name: name, Value: value})
	}
	return items, nil
}
