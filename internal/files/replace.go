package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
)

// Replacement is a new version of a folder.
type Replacement struct {
	// Check refuses a folder that must not be replaced.
	Check func(dir string) error
	// Fill writes the new folder, which is at a path.
	Fill func(path string, folder Writable) error
	// Stale lists the files of an earlier folder that the current one makes needless. All others move into the current one.
	Stale func(earlier, current fs.FS) []string
}

// A replacement of NAME works beside it, and fills the new folder as .NAME.saving-ID. Its other names add a suffix.
const (
	wholeSuffix   = ".swap" // the new folder or the earlier one, just before or after they are exchanged
	earlierSuffix = ".old"  // the earlier folder, where names can't be exchanged
	lockSuffix    = ".lock" // locked for as long as the replacement runs
)

// Replace fills a new folder beside dir, and then puts it in dir's place in one step. Until then
// dir is untouched, and a failure leaves nothing behind. It also clears up after replacements that were killed.
func (r Replacement) Replace(dir string) error {
	dir, err := RealPath(dir) // A link to a folder stays a link.
	if err != nil {
		return err
	}
	forEachKilled(dir, func(work string) {
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			r.clear(work, dir)
		} else {
			_ = os.Rename(work+earlierSuffix, dir) // If there is one, it is the only copy.
		}
	})
	if err := r.Check(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return coded(err)
	}
	work, unlock, err := newWork(dir)
	if err != nil {
		return err
	}
	defer unlock()
	var old string
	var stale map[string]bool
	if err = r.fill(work, dir); err == nil {
		stale = r.staleNames(dir, work) // Now, so that the files to keep are away for the shortest time.
		old, err = swap(work, dir)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(work), os.RemoveAll(work+wholeSuffix))
	}
	if old == "" {
		err = syncFolder(os.Open(filepath.Dir(dir)))
	} else if err = retire(old, dir, stale); err != nil {
		err = fmt.Errorf("the new files are in place, but some of the earlier ones are left in %s: %w", old, err)
	}
	if err != nil {
		return err
	}
	forEachKilled(dir, func(work string) { r.clear(work, dir) })
	return nil
}

func workPrefix(dir string) string { return "." + filepath.Base(dir) + ".saving-" }

// newWork returns a path beside dir that no other replacement will use or clear.
func newWork(dir string) (work string, unlock func(), err error) {
	for {
		work = filepath.Join(filepath.Dir(dir), workPrefix(dir)+rand.Text()[:8])
		switch unlock, err = lockWork(work); {
		case errors.Is(err, errors.ErrUnsupported): // Then nothing is cleared either.
			return work, func() {}, nil
		case !errors.Is(err, ErrLocked): // Another may have taken the new lock for a killed one's.
			return work, unlock, err
		}
	}
}

func lockWork(work string) (unlock func(), err error) {
	root, err := os.OpenRoot(filepath.Dir(work))
	if err != nil {
		return nil, err
	}
	release, err := Folder(root).Lock(filepath.Base(work) + lockSuffix)
	if err != nil {
		root.Close()
		return nil, err
	}
	return func() { release(); root.Close() }, nil
}

// forEachKilled visits the work of each replacement of dir that has left something and is not running.
func forEachKilled(dir string, visit func(work string)) {
	pattern, err := regexp.Compile(`^(` + regexp.QuoteMeta(workPrefix(dir)) + `\w{8})(\.swap|\.old|\.lock)?$`)
	if err != nil { // The name is not UTF-8.
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(dir)) // Clearing up is no reason to fail.
	for _, entry := range entries {
		if match := pattern.FindStringSubmatch(entry.Name()); match != nil {
			work := filepath.Join(filepath.Dir(dir), match[1])
			if unlock, err := lockWork(work); err == nil {
				visit(work)
				unlock()
			}
		}
	}
}

// clear removes what it can of a killed replacement's folders.
func (r Replacement) clear(work, dir string) {
	_ = os.RemoveAll(work)
	for _, old := range []string{work + earlierSuffix, work + wholeSuffix} {
		if info, err := os.Lstat(old); err == nil && info.IsDir() {
			_ = retire(old, dir, r.staleNames(old, dir))
		}
	}
}

func (r Replacement) fill(fresh, dir string) error {
	if err := os.Mkdir(fresh, 0o777); err != nil {
		return coded(err)
	}
	earlier, err := os.Stat(dir)
	if err == nil { // A private folder's successor is private from the start.
		err = os.Chmod(fresh, earlier.Mode()|0o700)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	root, err := os.OpenRoot(fresh)
	if err != nil {
		return err
	}
	if err := errors.Join(r.Fill(fresh, Folder(root)), root.Close()); err != nil {
		return err
	}
	return r.Check(dir) // Filling can take long.
}

// swap returns where the earlier folder is now, if there was one.
func swap(fresh, dir string) (old string, err error) {
	whole, earlier := fresh+wholeSuffix, fresh+earlierSuffix
	if _, err := os.Stat(dir); err != nil {
		return "", os.Rename(fresh, dir)
	}
	if err := os.Rename(fresh, whole); err != nil {
		return "", err
	}
	if err := exchange(whole, dir); !errors.Is(err, errors.ErrUnsupported) {
		return whole, err
	}
	return earlier, swapInTwoSteps(whole, dir, earlier)
}

// swapInTwoSteps serves file systems that can't exchange names. A crash between
// its steps leaves no dir, but both folders whole beside where it was.
func swapInTwoSteps(fresh, dir, old string) error {
	if err := os.Rename(dir, old); err != nil {
		return err
	}
	if err := os.Rename(fresh, dir); err != nil {
		return errors.Join(err, os.Rename(old, dir))
	}
	return nil
}

// staleNames includes the folders, or links to folders, that stale files are in.
func (r Replacement) staleNames(earlier, current string) map[string]bool {
	stale := map[string]bool{}
	for _, name := range r.Stale(os.DirFS(earlier), os.DirFS(current)) {
		for ; fs.ValidPath(name) && name != "."; name = path.Dir(name) {
			stale[name] = true
		}
	}
	return stale
}

// retire moves what is not stale from an earlier folder into dir, and then removes that folder.
func retire(old, dir string, stale map[string]bool) error {
	if err := moveEntries(old, dir, ".", stale); err != nil {
		return err
	}
	if err := syncFolder(os.Open(filepath.Dir(dir))); err != nil {
		return err
	}
	return os.RemoveAll(old)
}

// moveEntries moves those under one of old's folders. It follows no link, and overwrites nothing.
func moveEntries(old, dir, folder string, stale map[string]bool) error {
	entries, failures := os.ReadDir(filepath.Join(old, folder))
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		to := filepath.Join(dir, name)
		taken, err := os.Lstat(to)
		switch {
		case entry.IsDir() && (stale[name] || err == nil && taken.IsDir()):
			err = moveEntries(old, dir, name, stale)
		case stale[name]:
			err = nil
		case err == nil:
			err = &fs.PathError{Op: "keep", Path: to, Err: fs.ErrExist}
		default:
			if err = os.MkdirAll(filepath.Dir(to), 0o777); err == nil {
				err = os.Rename(filepath.Join(old, name), to)
			}
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
