package savedmodel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	assetsFolder = "assets"
	kerasFile    = "keras_metadata.pb"

	// maxKeptBytes of a model's companions stay in memory, so that most saves don't need its folder.
	maxKeptBytes = 16 << 20
)

var companionRoots = []string{assetsFolder, "assets.extra", "debug", kerasFile}

// companions are the files that a save copies, as they were when the model was loaded.
type companions struct {
	files     []companion
	keptBytes int64
	err       error // why one couldn't be read, which matters only to a save
}

type companion struct {
	name     string
	digest   digest
	contents *bytes.Buffer // nil if it is too large to keep
}

// digest tells one version of a file from another. It is a writer of the contents.
type digest struct {
	size int64
	sum  uint32
}

func (d *digest) Write(data []byte) (int, error) {
	d.size, d.sum = d.size+int64(len(data)), crc32.Update(d.sum, crc32.IEEETable, data)
	return len(data), nil
}

// copyFile copies a file's contents to w, and returns their digest.
func copyFile(w io.Writer, fsys fs.FS, name string) (d digest, err error) {
	file, err := fsys.Open(name)
	if err != nil {
		return d, err
	}
	defer file.Close()
	_, err = io.Copy(io.MultiWriter(w, &d), file)
	return d, err
}

func digestOf(ctx context.Context, fsys fs.FS, name string) (digest, error) {
	return copyFile(files.PollingWriter{W: io.Discard, Poll: ctx.Err}, fsys, name)
}

func readCompanions(ctx context.Context, fsys fs.FS) (c companions) {
	c.err = walkCompanions(fsys, func(name string, size int64) (err error) {
		file, w := companion{name: name}, io.Discard
		if c.keptBytes+size <= maxKeptBytes {
			file.contents = bytes.NewBuffer(make([]byte, 0, size))
			w, c.keptBytes = file.contents, c.keptBytes+size
		}
		file.digest, err = copyFile(files.PollingWriter{W: w, Poll: ctx.Err}, fsys, name)
		c.files = append(c.files, file)
		return err
	})
	return c
}

// walkCompanions follows links, since build tools and caches make whole models of them.
func walkCompanions(fsys fs.FS, visit func(name string, size int64) error) error {
	var walk func(name string, above []fs.FileInfo) error
	walk = func(name string, above []fs.FileInfo) error {
		info, err := fs.Stat(fsys, name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case info.Mode().IsRegular():
			return visit(name, info.Size())
		case !info.IsDir() || slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
			return nil // A pipe, or a link back up, has no contents of its own.
		}
		entries, err := fs.ReadDir(fsys, name)
		for i := 0; err == nil && i < len(entries); i++ {
			err = walk(path.Join(name, entries[i].Name()), append(above, info))
		}
		return err
	}
	top, err := fs.Stat(fsys, ".")
	for i := 0; err == nil && i < len(companionRoots); i++ {
		err = walk(companionRoots[i], []fs.FileInfo{top})
	}
	return err
}

// write copies the companions into a folder. Those that were not kept come from the model's own, if they are as they were.
func (c companions) write(folder op.Files, source fs.FS) error {
	if c.err != nil {
		return fmt.Errorf("one of the model's files couldn't be read when the model was loaded: %w", c.err)
	}
	for _, file := range c.files {
		if err := file.write(folder, source); err != nil {
			return err
		}
	}
	return nil
}

func (c companion) write(folder op.Files, source fs.FS) error {
	if c.contents != nil {
		return writeFile(folder, c.name, c.contents.Bytes())
	}
	file, err := folder.Create(c.name)
	if err != nil {
		return err
	}
	copied, err := copyFile(file, source, c.name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && copied != c.digest {
		err = changedSinceLoading("file", c.name)
	}
	return errors.Join(err, file.Close())
}

func changedSinceLoading(kind, name string) error {
	return errs.New(codes.FailedPrecondition, "%s %q has changed or gone in the folder that the model was loaded from: put it back, and save again", kind, name)
}
