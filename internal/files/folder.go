package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"syscall"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
)

// Folder returns the files under a root. No link leads out of it.
func Folder(root *os.Root) Writable { return Writable{folder{root}} }

type folder struct{ root *os.Root }

func (f folder) Open(name string) (fs.File, error) {
	file, err := f.root.FS().Open(name)
	return file, coded(err)
}

func (f folder) Create(name string) (io.WriteCloser, error) {
	if err := f.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return nil, coded(err)
	}
	file, err := f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, coded(err)
	}
	return &durable{file: file, folder: f, name: name}, nil
}

func (f folder) Rename(from, to string) error {
	if err := f.root.Rename(from, to); err != nil {
		return coded(err)
	}
	return f.syncFoldersOf(to)
}

func (f folder) Link(from, to string) error {
	if info, err := f.root.Lstat(from); err == nil && !info.Mode().IsRegular() { // A symbolic link may lead elsewhere from its new place.
		return errors.ErrUnsupported
	}
	return coded(f.root.Link(from, to))
}

func (f folder) Remove(name string) error { return coded(f.root.Remove(name)) }

// syncFoldersOf makes a name survive a crash, with those of the folders above it, which may be new too.
func (f folder) syncFoldersOf(name string) error {
	for name != "." {
		name = path.Dir(name)
		if err := syncFolder(f.root.Open(name)); err != nil {
			return err
		}
	}
	return nil
}

func syncFolder(dir *os.File, err error) error {
	if err != nil {
		return err
	}
	defer dir.Close()
	if runtime.GOOS == "windows" { // It has no such call.
		return nil
	}
	return coded(dir.Sync())
}

// durable is a new file, which is on the disk once it has been closed.
type durable struct {
	file     *os.File
	folder   folder
	name     string
	unsynced int
}

// maxUnsyncedBytes bounds the time of a sync, which an abort can't interrupt.
const maxUnsyncedBytes = 64 << 20

func (d *durable) Write(data []byte) (int, error) {
	n, err := d.file.Write(data)
	if d.unsynced += n; err == nil && d.unsynced >= maxUnsyncedBytes {
		d.unsynced, err = 0, d.file.Sync()
	}
	return n, coded(err)
}

func (d *durable) Close() error {
	if err := errors.Join(d.file.Sync(), d.file.Close()); err != nil {
		return coded(err)
	}
	return d.folder.syncFoldersOf(d.name)
}

// coded is [Coded] for the errors of an [os.Root].
func coded(err error) error {
	if _, isErrno := errors.AsType[syscall.Errno](err); !isErrno && errs.Code(err) == codes.Unknown { // The root itself refused, as it does a link that leads out.
		return errs.New(codes.PermissionDenied, "%w", err)
	}
	return Coded(err)
}

// Coded gives a full disk the code that TensorFlow gives it.
func Coded(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return errs.New(codes.ResourceExhausted, "%w", err)
	}
	return err
}

// ErrLocked is the error of a lock that another has, in this process or any other.
var ErrLocked = errors.New("the file is locked")

// Lock makes an empty file and locks it, until unlock removes it or the process ends.
// On a file system that has no locks it gives [errors.ErrUnsupported].
func (f folder) Lock(name string) (unlock func(), err error) {
	if err := f.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return nil, coded(err)
	}
	for {
		file, err := f.root.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return nil, coded(err)
		}
		unlock = func() { closeAndRemove(file, func() { _ = f.root.Remove(name) }) } // A file that stays does no harm.
		if err = lock(file); errors.Is(err, errors.ErrUnsupported) {
			unlock()
			return nil, err
		}
		if err == nil {
			if err = f.checkNames(name, file); err == nil {
				return unlock, nil
			}
		}
		if file.Close(); !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

// checkNames gives [fs.ErrNotExist] if a file has been removed since it was opened, as its last owner does.
func (f folder) checkNames(name string, file *os.File) error {
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	current, err := f.root.Stat(name)
	if err == nil && !os.SameFile(opened, current) {
		return fs.ErrNotExist
	}
	return err
}
