package savedmodel

import (
	"bytes"
	"context"
	"errors"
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

// companion is a file that a save copies, as it was when the model was loaded.
type companion struct {
	name     string
	digest   digest
	contents *bytes.Buffer // nil if it is too large to keep
}

// digest tells one version of a file from another.
type digest struct {
	size int64
	sum  uint32
}

// copyFile copies a file's contents to w, and returns their digest.
func copyFile(w io.Writer, fsys fs.FS, name string) (d digest, err error) {
	file, err := fsys.Open(name)
	if err != nil {
		return d, err
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	size, err := io.Copy(io.MultiWriter(w, sum), file)
	return digest{size, sum.Sum32()}, err
}

func digestOf(ctx context.Context, fsys fs.FS, name string) (digest, error) {
	return copyFile(files.PollingWriter{W: io.Discard, Poll: ctx.Err}, fsys, name)
}

func readCompanions(ctx context.Context, fsys fs.FS) (all []companion, err error) {
	var keptBytes int64
	err = walkCompanions(fsys, func(name string, size int64) (err error) {
		file, w := companion{name: name}, io.Discard
		if keptBytes+size <= maxKeptBytes {
			file.contents = bytes.NewBuffer(make([]byte, 0, size))
			w, keptBytes = file.contents, keptBytes+size
		}
		file.digest, err = copyFile(files.PollingWriter{W: w, Poll: ctx.Err}, fsys, name)
		all = append(all, file)
		return err
	})
	return all, err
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

// write copies the companion into a folder. One that was not kept comes from the model's own, if it is as it was.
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
