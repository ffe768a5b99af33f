package savedmodel

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/checkpoint"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/messages/errs"
)

// A save copies the companions as they are. It drops fingerprint.pb, which holds a
// hash of the earlier checkpoint, and which TensorFlow's loaders do without.
var (
	companions = []string{"assets", "assets.extra", "debug", "keras_metadata.pb"}
	ownEntries = append([]string{binaryFile, textFile, "variables", "fingerprint.pb"}, companions...)
)

// CheckDestination returns an error unless dir is a SavedModel's folder, an empty one, or nothing yet.
func CheckDestination(dir string) error {
	if dir == "" {
		return errs.Invalid("the folder has no name")
	}
	entries, err := os.ReadDir(dir)
	isGraph := func(entry fs.DirEntry) bool { return entry.Name() == binaryFile || entry.Name() == textFile }
	switch {
	case errors.Is(err, fs.ErrPermission):
		return err
	case errors.Is(err, fs.ErrNotExist), err == nil && len(entries) == 0, slices.ContainsFunc(entries, isGraph):
		return nil
	}
	return errs.New(codes.FailedPrecondition, "%s is not a SavedModel's folder, so it won't be replaced: choose a new or an empty folder", dir)
}

// Replace has write make a SavedModel in a new folder, at the given path, which
// then takes the place of dir in one step. What dir held that is no part of a SavedModel is kept.
func Replace(dir string, write func(path string, folder op.Files) error) error {
	if err := CheckDestination(dir); err != nil {
		return err
	}
	return files.Replace(dir, ownEntries, func(path string, folder files.Writable) error { return write(path, folder) })
}

// Write writes the model into an empty folder, which graphs know as dir. It calls
// run with the step that saves the variables there, if the model has any.
func (m *Model) Write(folder op.Files, dir string, run func(Step) error) error {
	if err := m.copyFiles(folder); err != nil {
		return err
	}
	if m.saver.GetSaveTensorName() == "" {
		if slices.ContainsFunc(m.Graph.GetNode(), isVariable) {
			return errs.New(codes.FailedPrecondition, "the SavedModel has variables, but nothing that saves them: export it with a saver")
		}
		return m.keepOtherGraphsTensors(folder)
	}
	node, _, _ := strings.Cut(m.saver.GetSaveTensorName(), ":")
	feeds := map[string]*tensor.Tensor{m.saver.GetFilenameTensorName(): tensor.Scalar(dir + "/" + checkpointPrefix)}
	if err := run(Step{Feeds: feeds, Targets: []string{node}}); err != nil {
		return err
	}
	if _, err := fs.Stat(folder, checkpointPrefix+checkpoint.IndexSuffix); err != nil {
		return errs.New(codes.FailedPrecondition, "the SavedModel's saver %q wrote no checkpoint: %w", node, err)
	}
	return m.keepOtherGraphsTensors(folder)
}

func (m *Model) copyFiles(folder op.Files) error {
	if err := writeFile(folder, m.file.name, bytes.NewReader(m.file.contents)); err != nil || m.fsys == nil {
		return err
	}
	for _, name := range companions {
		if _, err := fs.Stat(m.fsys, name); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := copyTree(folder, m.fsys, name); err != nil {
			return err
		}
	}
	for _, name := range m.assets {
		if _, err := fs.Stat(folder, path.Join("assets", name)); err != nil {
			return errs.New(codes.NotFound, "asset %q is no longer in the folder that the model was loaded from", name)
		}
	}
	return nil
}

// copyTree follows links, since build tools and caches make whole models of them.
func copyTree(to op.Files, from fs.FS, name string) error {
	file, err := from.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return writeFile(to, name, file)
	}
	entries, err := fs.ReadDir(from, name)
	for i := 0; err == nil && i < len(entries); i++ {
		err = copyTree(to, from, path.Join(name, entries[i].Name()))
	}
	return err
}

func writeFile(folder op.Files, name string, contents io.Reader) error {
	file, err := folder.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	return errors.Join(err, file.Close())
}

// keepOtherGraphsTensors adds to the new checkpoint what only the earlier one has.
// A SavedModel's graphs share a checkpoint, and one for training needs more of it than one for serving.
func (m *Model) keepOtherGraphsTensors(folder op.Files) error {
	if !m.hasOtherGraphs || !m.hasCheckpoint {
		return nil
	}
	var parts []*checkpoint.Reader
	var saved map[string]tensor.Spec
	if m.saver.GetSaveTensorName() != "" {
		fresh, err := checkpoint.Open(folder, checkpointPrefix)
		if err != nil {
			return err
		}
		if saved, err = fresh.Specs(); err != nil {
			return err
		}
		parts = append(parts, fresh)
	}
	items, err := m.tensorsBeyond(saved)
	if err != nil {
		return fmt.Errorf("the tensors of the SavedModel's other graphs: %w", err)
	}
	if len(items) == 0 {
		return nil
	}
	const keptPrefix = checkpointPrefix + "_kept"
	if err := checkpoint.Write(folder, keptPrefix, items, new(atomic.Bool)); err != nil {
		return err
	}
	kept, err := checkpoint.Open(folder, keptPrefix)
	if err != nil {
		return err
	}
	return checkpoint.Merge(folder, append(parts, kept), checkpointPrefix)
}

// tensorsBeyond reads the tensors of the model's checkpoint that are not among those saved.
func (m *Model) tensorsBeyond(saved map[string]tensor.Spec) (items []checkpoint.Item, err error) {
	earlier, err := checkpoint.Open(m.fsys, checkpointPrefix)
	if err != nil {
		return nil, err
	}
	defer earlier.Close()
	specs, err := earlier.Specs()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		if _, ok := saved[name]; ok {
			continue
		}
		stored, err := earlier.Find(name, nil)
		if err != nil {
			return nil, err
		}
		value, err := tensor.New(stored.DType(), stored.Shape())
		if err == nil {
			err = stored.ReadInto(value, new(atomic.Bool))
		}
		if err != nil {
			return nil, err
		}
		items = append(items, checkpoint.Item{Name: name, Value: value})
	}
	return items, nil
}
