package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Replace has fill write a new folder beside dir, and then puts it in dir's place in
// one step. Until then dir is untouched, and a failure leaves nothing behind. The
// old folder's entries then move into the new one, except those named as stale.
func Replace(dir string, stale []string, fill func(path string, folder Writable) error) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target // A link to a folder stays a link.
	}
	fresh := filepath.Join(filepath.Dir(dir), "."+filepath.Base(dir)+".saving-"+rand.Text()[:8])
	if err := os.MkdirAll(fresh, 0o777); err != nil {
		return coded(err)
	}
	old, err := fillAndSwap(fresh, dir, fill)
	if err != nil {
		return errors.Join(err, os.RemoveAll(fresh))
	}
	if err := syncFolder(os.Open(filepath.Dir(dir))); err != nil || old == "" {
		return err
	}
	if err := retire(old, dir, stale); err != nil {
		return fmt.Errorf("the new files are in place, but some of the earlier ones are left in %s: %w", old, err)
	}
	return nil
}

// fillAndSwap returns where the earlier folder is now, if there was one.
func fillAndSwap(fresh, dir string, fill func(string, Writable) error) (old string, err error) {
	earlier, err := os.Stat(dir)
	if err == nil { // A private folder's successor is private from the start.
		err = os.Chmod(fresh, earlier.Mode()|0o700)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	root, err := os.OpenRoot(fresh)
	if err != nil {
		return "", err
	}
	if err := errors.Join(fill(fresh, Folder(root)), root.Close()); err != nil {
		return "", err
	}
	if earlier == nil {
		return "", os.Rename(fresh, dir)
	}
	if err := exchange(fresh, dir); !errors.Is(err, errors.ErrUnsupported) {
		return fresh, err
	}
	return swapInTwoSteps(fresh, dir)
}

// swapInTwoSteps serves file systems that can't exchange names. A crash between
// its steps leaves no dir, but both folders whole beside where it was.
func swapInTwoSteps(fresh, dir string) (old string, err error) {
	old = fresh + ".old"
	if err := os.Rename(dir, old); err != nil {
		return "", err
	}
	if err := os.Rename(fresh, dir); err != nil {
		return "", errors.Join(err, os.Rename(old, dir))
	}
	return old, nil
}

func retire(old, dir string, stale []string) error {
	entries, err := os.ReadDir(old)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !slices.Contains(stale, entry.Name()) {
			if err := os.Rename(filepath.Join(old, entry.Name()), filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(old)
}
