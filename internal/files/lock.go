package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
)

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
