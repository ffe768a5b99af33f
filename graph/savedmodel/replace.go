package savedmodel

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/messages/errs"
)

const fingerprintFile = "fingerprint.pb"

// CheckDestination returns an error unless dir is nothing yet, an empty folder, or a folder of this model:
// a copy of the one that it was read from, or an earlier save. With overwrite, any SavedModel's will do.
func (m *Model) CheckDestination(ctx context.Context, dir string, overwrite bool) error {
	if dir == "" {
		return errs.Invalid("the folder has no name")
	}
	entries, err := os.ReadDir(dir)
	isGraph := func(entry fs.DirEntry) bool { return entry.Name() == binaryFile || entry.Name() == textFile }
	switch {
	case errors.Is(err, fs.ErrPermission):
		return err
	case errors.Is(err, fs.ErrNotExist), err == nil && len(entries) == 0:
		return nil
	case !slices.ContainsFunc(entries, isGraph):
		return errs.New(codes.FailedPrecondition, "%s is not a SavedModel's folder, so it won't be replaced: choose a new or an empty folder", dir)
	case overwrite:
		return nil
	}
	name, err := m.firstDifference(ctx, os.DirFS(dir))
	if name != "" {
		return errs.New(codes.FailedPrecondition,
			"the folder holds another model, whose %s differs: choose a new folder, or replace that model with --force or WithOverwrite", name)
	}
	return err
}

// firstDifference names a file that shows a folder to hold another model. Other weights alone show that only
// in an export of TensorFlow's, which has a fingerprint: an earlier save of this model has other weights too.
func (m *Model) firstDifference(ctx context.Context, there fs.FS) (name string, err error) {
	file, err := readGraphFile(there, m.memory)
	if err != nil {
		return "", err
	}
	if !bytes.Equal(file.contents, m.file.contents) {
		return file.name, nil
	}
	compared := m.pinned.companions
	if exists(there, fingerprintFile) {
		compared = append(slices.Clip(compared), companion{name: indexFile, digest: m.pinned.index})
	}
	for _, ours := range compared {
		switch theirs, err := digestOf(ctx, there, ours.name); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", err
		case theirs != ours.digest:
			return ours.name, nil
		}
	}
	return "", nil
}

// Replace has write make the model in a new folder, at the given path, which then takes the place of dir
// in one step, if [Model.CheckDestination] allows. What dir held that is no part of its SavedModel is kept.
func (m *Model) Replace(ctx context.Context, dir string, overwrite bool, write func(path string, folder op.Files) error) error {
	if dir == "" {
		return m.CheckDestination(ctx, dir, overwrite)
	}
	return files.Replacement{
		Check: func(dir string) error { return m.CheckDestination(ctx, dir, overwrite) },
		Fill:  func(path string, folder files.Writable) error { return write(path, files.Interruptible(ctx, folder)) },
		Stale: m.staleFiles,
	}.Replace(dir)
}

// staleFiles lists what is part of an earlier SavedModel, and those of its companions that the current one has too.
// That drops fingerprint.pb, which holds a hash of the earlier checkpoint, and which TensorFlow's loaders do without.
func (m *Model) staleFiles(earlier, current fs.FS) []string {
	names, _ := fs.Glob(earlier, checkpointPrefix+".data-?????-of-?????") // What can't be listed is kept.
	names = append(names, m.declaredAssets(earlier)...)
	_ = walkCompanions(current, func(name string, _ int64) error {
		names = append(names, name)
		return nil
	})
	names = append(names, binaryFile, textFile, indexFile, fingerprintFile, kerasFile, "debug/saved_model_debug_info.pb")
	return slices.DeleteFunc(names, func(name string) bool { return !exists(earlier, name) })
}

// declaredAssets lists the assets of all a SavedModel's graphs, as far as they can be read.
func (m *Model) declaredAssets(fsys fs.FS) (names []string) {
	if entries, _ := fs.ReadDir(fsys, assetsFolder); len(entries) == 0 {
		return nil
	}
	file, err := readGraphFile(fsys, m.memory)
	if err != nil {
		return nil
	}
	saved, _ := file.parse()
	for _, meta := range saved.GetMetaGraphs() {
		assets, _ := assetsOf(meta)
		for _, name := range assets {
			if fs.ValidPath(name) {
				names = append(names, path.Join(assetsFolder, name))
			}
		}
	}
	return names
}
