package files

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Resolve returns what a path means in a file that lies in dir. That file may have been written on Windows.
func Resolve(dir, path string) string {
	path = filepath.FromSlash(strings.ReplaceAll(strings.TrimSpace(path), `\`, "/"))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// maxLinks is as many symbolic links as Linux follows in one path.
const maxLinks = 40

// RealPath returns the absolute path, free of symbolic links, at which a file is or would be made.
func RealPath(path string) (string, error) {
	const separator = string(filepath.Separator)
	missing := ""
	for links := 0; ; {
		existing, err := filepath.EvalSymlinks(path)
		if err == nil {
			return absolute(filepath.Join(existing, missing))
		}
		// Nothing is cleaned before it is resolved, since ".." after a link leads to the parent of its target.
		dir, name := filepath.Split(strings.TrimRight(path, separator))
		if target, err := os.Readlink(dir + name); err == nil && links < maxLinks {
			if path, links = target, links+1; !filepath.IsAbs(target) {
				path = dir + target
			}
		} else if name != "" && dir+name != "." {
			path, missing = cmp.Or(dir, "."), filepath.Join(name, missing)
		} else {
			return absolute(filepath.Join(path, missing))
		}
	}
}

// absolute differs from [filepath.Abs] in a working folder that was entered through a link.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return filepath.Join(dir, path), err
}
