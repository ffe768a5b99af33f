//go:build !unix || aix

package files

import (
	"errors"
	"os"
)

func lock(*os.File) error { return errors.ErrUnsupported }

// closeAndRemove closes a file first, as Windows needs.
func closeAndRemove(file *os.File, remove func()) {
	file.Close()
	remove()
}
