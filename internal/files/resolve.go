package files

import (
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
